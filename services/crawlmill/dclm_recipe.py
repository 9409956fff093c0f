"""DCLM's own recipe files, as recipes of ours."""

import logging
from pathlib import Path
from typing import Any

from crawlmill.core.errors import UsageError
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
_REMEDY = "docs/steps.md tells which of DCLM's recipes run."


def from_dclm(sources: list[Any], file: Path, source: str) -> dict[str, Any]:
    """`source` chooses among several. Its steps are the only filters, and our scores and labels follow."""
    if not (
        sources and all(isinstance(each, dict) and isinstance(each.get("steps"), list) for each in sources)
    ):
        raise UsageError(
            f"recipe {file}", "it is neither a mapping of sections nor DCLM's list of sources", _REMEDY
        )
    chosen = [each for each in sources if source in ("", str(each.get("source")))]
    if len(chosen) != 1:
        names = ", ".join(str(each.get("source")) for each in sources)
        raise UsageError(f"recipe {file}", f"its sources are {names}", f"Name one, as in {file.name}#NAME.")
    off = dict.fromkeys(("urls", "explicit", "cleanup", "language", "heuristics", "line_edits"))
    steps, is_split = list[dict[str, Any]](), False
    recipe: dict[str, Any] = {"extends": None, "read": {"drop_http_errors": False}, "dedup": None}
    for given in (each for each in chosen[0]["steps"] if each != "commit"):
        step = (
            {k: v for k, v in given.items() if not str(k).startswith("_")}
            if isinstance(given, dict)
            else {"func": given}
        )
        match step.get("func"):
            case "move_url_modifier":  # the reader finds it there by itself
                pass
            case "key_name_modifier" if step.get("new_key", "text") in ("text", "url", "id"):
                role = step.get("new_key", "text")
                recipe["read"][f"{role}_column"] = f"{step.get('old_key', 'content')}|{role}"
            case "split_lines_modifier" | "join_lines_modifier" if step.get("delimiter", "\n") == "\n":
                is_split = step["func"] == "split_lines_modifier"
            case "exact_dedup" if (key := step.get("content_key", "text")) != "text":
                log.warning("Its exact_dedup by %s is left out: copies are found by their text.", key)
            case "exact_dedup":  # `mix` removes whole copies anyway
                recipe["dedup"] = _LINE_DEDUP if is_split else recipe["dedup"]
            case name:
                if name == "detect_lang_whole_page_enricher" and step.get("model") == "fasttext":
                    step.setdefault("model_filename", "lid.176.bin")
                steps.append(
                    step | {key: _found(str(step[key]), file) for key in FILE_ARGUMENTS if step.get(key)}
                )
    return recipe | {"filters": off | {"steps": steps}}


def _found(name: str, recipe: Path) -> str:
    """In DCLM's checkout, if the recipe or we are in one, and otherwise where DCLM publishes it."""
    places = (
        root / folder / name for root in (Path.cwd(), *recipe.absolute().parents) for folder in _MODEL_FOLDERS
    )
    if local := next((path for path in places if path.is_file()), None):
        return str(local)
    return _PUBLISHED.get(Path(name).name) or (_LISTS + name if name.startswith("baselines/") else name)
