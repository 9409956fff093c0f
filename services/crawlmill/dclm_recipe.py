"""DCLM's own recipe files, as recipes of ours."""

import logging
from pathlib import Path
from typing import Any

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import suggestion
from crawlmill.core.yaml_text import line_of
from crawlmill.stages.ingest.filters.settings import FILE_ARGUMENTS

log = logging.getLogger(__name__)

_LISTS = "https://raw.githubusercontent.com/mlfoundations/dclm/361714bdd60bb9b7f4b2d8354cebbf0dec0c329e/"
_PUBLISHED = {
    "lid.176.bin": "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin",
    "refinedweb_banned_domains_curated.txt": "hf://datasets/mlfoundations/refinedweb_banned_domains_curated/"
    "refinedweb_banned_domains_curated.txt",
    "fasttext_oh_eli5.bin": "hf://mlfoundations/fasttext-oh-eli5@cd8b714a90f2dbcd3b02cf5fc972e5d7c7f4f107/"
    "openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin",
}
_MODEL_FOLDERS = (
    "",
    "baselines/mappers/enrichers/quality_prediction_enrichment_models",
    "baselines/mappers/enrichers/language_id_enrichment_models",
)
_LINE_DEDUP = {"ngram_tokens": 5, "threshold": 0.999}
# Mappers that the reader or dedup stands for, with their arguments.
_NO_STEPS = {
    "commit": [],
    "move_url_modifier": [],
    "key_name_modifier": ["old_key", "new_key", "allow_overwrite"],
    "split_lines_modifier": ["delimiter"],
    "join_lines_modifier": ["delimiter"],
    "exact_dedup": ["content_key", "normalize", "selection_key", "selection_normalize", "selection_reverse"],
}
_UNLIMITED = (".inf", "inf")  # as their defaults are
_REMEDY = "docs/steps.md tells which of DCLM's recipes run."


def from_dclm(sources: list[Any], content: bytes, file: Path, source: str) -> dict[str, Any]:
    """`source` chooses among several. Its steps are the only filters, and our scores and labels follow."""
    subject = f"recipe {file}"
    if not (
        sources and all(isinstance(each, dict) and isinstance(each.get("steps"), list) for each in sources)
    ):
        raise UsageError(subject, "it is neither a mapping of sections nor DCLM's list of sources", _REMEDY)
    names = [str(each.get("source")) for each in sources]
    if len(chosen := [place for place, name in enumerate(names) if source in ("", name)]) != 1:
        raise UsageError(subject, f"its sources are {', '.join(names)}", f"Name one, as in {file.name}#NAME.")
    filters: dict[str, Any] = dict.fromkeys(
        ("urls", "explicit", "cleanup", "language", "heuristics", "line_edits")
    )
    recipe: dict[str, Any] = {
        "extends": None,
        "read": {"drop_http_errors": False},
        "filters": filters | {"steps": []},
        "dedup": None,
    }
    is_split = False
    for number, given in enumerate(sources[chosen[0]]["steps"]):
        step = given if isinstance(given, dict) else {"func": given}
        step = {
            key: value
            for key, value in step.items()
            if not str(key).startswith("_") and value not in _UNLIMITED
        }
        try:
            _add(recipe, step, file, is_split)
        except ValueError as error:
            raise UsageError(
                subject, f"line {line_of(content, [chosen[0], 'steps', number])}: {error}", _REMEDY
            ) from None
        is_split = {"split_lines_modifier": True, "join_lines_modifier": False}.get(
            str(step["func"]), is_split
        )
    return recipe


def _add(recipe: dict[str, Any], step: dict[str, Any], file: Path, is_split: bool) -> None:
    from crawlmill.stages.ingest.filters.steps.catalogue import arguments_of  # it brings numba with it

    if (name := str(step.get("func"))) not in _NO_STEPS:
        if name == "detect_lang_whole_page_enricher" and step.get("model") == "fasttext":
            step.setdefault("model_filename", "lid.176.bin")
        step |= {key: _found(str(step[key]), file) for key in FILE_ARGUMENTS if step.get(key)}
        if "en" not in arguments_of(step).get("keep_languages", ["en"]):  # our models know no other
            recipe |= {"quality": None, "domains": None}
        recipe["filters"]["steps"].append(step)
    elif unknown := step.keys() - {"func", *_NO_STEPS[name]}:
        raise ValueError(
            f"{name} takes no {(key := str(unknown.pop()))} ({suggestion(key, _NO_STEPS[name])})"
        )
    elif step.get("delimiter", "\n") != "\n" or step.get("new_key", "text") not in ("text", "url", "id"):
        raise ValueError(f"{name} can only split at newlines, or rename to text, url or id")
    elif name == "key_name_modifier":
        old, new = step.get("old_key", "content"), step.get("new_key", "text")
        recipe["read"][f"{new}_column"] = f"{old}|{new}" if step.get("allow_overwrite") else f"{new}|{old}"
    elif name == "exact_dedup" and (key := step.get("content_key", "text")) != "text":
        log.warning("Its exact_dedup by %s is left out: copies are found by their text.", key)
    elif name == "exact_dedup" and is_split:  # whole copies go in `mix` anyway
        recipe["dedup"] = _LINE_DEDUP


def _found(name: str, recipe: Path) -> str:
    """In DCLM's checkout, if the recipe or we are in one, and otherwise where DCLM publishes it."""
    places = (
        root / folder / name for root in (Path.cwd(), *recipe.absolute().parents) for folder in _MODEL_FOLDERS
    )
    if local := next((path for path in places if path.is_file()), None):
        return str(local)
    return _PUBLISHED.get(Path(name).name) or (_LISTS + name if name.startswith("baselines/") else name)
