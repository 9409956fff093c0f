"""DCLM's own recipe files, as recipes of ours."""

from pathlib import Path
from typing import Any

import yaml

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import suggestion
from crawlmill.core.yaml_text import line_of
from crawlmill.stages.ingest.filters.settings import FILE_ARGUMENTS

_BASELINE = Path(__file__).with_name("recipes") / "dclm-baseline.yaml"
_KENLM = "hf://edugp/kenlm/wikipedia/"
_DEFAULT_FILES = {
    "ken_lm_perplexity_enricher": {"model_filename": "en.arpa.bin", "tokenizer_filename": "en.sp.model"},
    "classify_fasttext_hq_prob_enricher": {"model_filename": "model.bin"},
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
_NORMALIZERS = {
    "ccnet_dedup_normalizer",
    "hash_text",
    "normalize_timestamps",
    "normalize_url",
    "normalize_whitespace_and_lowercase",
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
        step = _DEFAULT_FILES.get(name, {}) | step
        if name.startswith("detect_lang_") and step.get("model") == "fasttext":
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
    elif name == "exact_dedup":
        recipe["dedup"] = _with_dedup(recipe["dedup"], step, is_split)


def _with_dedup(dedup: dict[str, Any] | None, step: dict[str, Any], is_split: bool) -> dict[str, Any] | None:
    if (
        unknown := {str(step[key]) for key in ("normalize", "selection_normalize") if step.get(key)}
        - _NORMALIZERS
    ):
        raise ValueError(f"{min(unknown)} is no normalizer ({suggestion(min(unknown), _NORMALIZERS)})")
    if (key := step.get("content_key", "text")) == "text":
        return (dedup or {}) | _LINE_DEDUP if is_split else dedup  # whole copies go in `mix` anyway
    if key != "url" or step.get("normalize") not in (None, "normalize_url", "hash_text"):
        raise ValueError("exact_dedup can only go by the text, or by the URL as it is or under normalize_url")
    return (dedup or {"threshold": 1}) | {
        "urls": "normalized" if step.get("normalize") == "normalize_url" else "exact"
    }


def _found(name: str, recipe: Path) -> str:
    """In DCLM's checkout, if the recipe or we are in one, and otherwise where DCLM publishes it."""
    places = (
        root / folder / name for root in (Path.cwd(), *recipe.absolute().parents) for folder in _MODEL_FOLDERS
    )
    if local := next((path for path in places if path.is_file()), None):
        return str(local)
    baseline = yaml.safe_load(_BASELINE.read_bytes())
    urls, language = baseline["filters"]["urls"], baseline["filters"]["language"]
    published = {
        **{Path(each).name: each for each in (language["model"], *urls["domains"]["files"])},
        **{each: _KENLM + each for each in _DEFAULT_FILES["ken_lm_perplexity_enricher"].values()},
        "fasttext_oh_eli5.bin": baseline["quality"]["model"],
    }
    repository = urls["hard_terms"]["files"][0].partition("baselines/")[0]
    return published.get(Path(name).name) or (repository + name if name.startswith("baselines/") else name)
