"""A recipe names every rule, threshold and model of the stages."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.extras import require
from crawlmill.core.files import digest_of
from crawlmill.core.settings import Settings, merge, nest, read_yaml_file, unless_default
from crawlmill.core.store import PathName
from crawlmill.data.epochs import Epoch, Model
from crawlmill.dclm_recipe import from_dclm
from crawlmill.models import fetch
from crawlmill.stages.annotator.settings import AnnotatorSettings
from crawlmill.stages.dedup.settings import DedupSettings
from crawlmill.stages.domains.settings import DomainSettings
from crawlmill.stages.ingest.filters.settings import FILE_ARGUMENTS, FilterSettings
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.mixer.settings import TokenizerSettings
from crawlmill.stages.quality.settings import QualitySettings

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}


class Recipe(Settings):
    """The sections run in this order. A null one is switched off."""

    read: ReadSettings = ReadSettings()
    filters: FilterSettings | None = FilterSettings()
    dedup: DedupSettings | None = DedupSettings()
    quality: QualitySettings | None = QualitySettings()
    domains: DomainSettings | None = DomainSettings()
    tokenizer: TokenizerSettings = TokenizerSettings()
    annotator: AnnotatorSettings | None = unless_default(None)

    @model_validator(mode="after")
    def _languages_agree(self) -> Self:
        rule = self.filters and self.filters.language
        for name, section in (("quality", self.quality), ("domains", self.domains)):
            if rule and section and section.language != rule.keep:
                raise ValueError(
                    f"filters.language.keep is '{rule.keep}', but {name} is meant for '{section.language}'; "
                    f"give {name} a model for that language and set {name}.language, or set {name} to null"
                )
        return self

    def unchecked_language(self) -> str | None:
        """The one that its rules or models are meant for, if nothing keeps other languages out."""
        rules = self.filters
        sections = (rules.heuristics if rules else None, self.quality, self.domains)
        meant = next((each.language for each in sections if each), None)
        is_checked = rules and (
            rules.language or any(step.get("keep_languages") == [meant] for step in rules.steps)
        )
        return None if is_checked else meant

    def as_epoch(self, name: str) -> Epoch:
        """Not yet numbered. Fetches every model, so a missing one is an error before any work."""
        if self.read.extractor == "trafilatura":
            require("trafilatura", "read.extractor")
        if any(
            step["func"] == "ken_lm_perplexity_enricher"
            for step in (self.filters.steps if self.filters else ())
        ):
            require("kenlm", "ken_lm_perplexity_enricher")
        models = {
            title: [Model(fetch.placed(file), fetch.digest(file)) for file in section.files()]
            for title, section in self
            if hasattr(section, "files")
        }
        places = {
            file: fetch.placed(file) for _, section in self for file in getattr(section, "files", list)()
        }
        settings = _with_places(self.model_dump(mode="json"), places)
        contents = [model.digest for used in models.values() for model in used]
        return Epoch(0, name, digest_of(settings, contents), settings, models)


def check_models(epoch: Epoch, section: str) -> None:
    """Nothing is processed with another model than the one that its recipe was recorded with."""
    for model in epoch.models.get(section, []):
        if fetch.digest(model.reference) != model.digest:
            cause = f"it has changed since recipe {epoch.name} was recorded with it"
            raise CrawlmillError(model.reference, cause, "Restore it, or use the release that shipped it.")


def load_recipe(name: PathName, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe or a YAML file, with `changes` by dotted key."""
    tree, file = _read_tree(os.fspath(name))
    return changed_recipe(name, tree, changes, file)


def remembering_recipe(recipe: Recipe) -> Recipe:
    """As `existing`, with this recipe's reader, dedup and tokenizer."""
    dedup = recipe.dedup and recipe.dedup.model_copy(update={"remember_only": True})
    return recipe.model_copy(
        update={"dedup": dedup, **dict.fromkeys(("filters", "quality", "domains", "annotator"))}
    )


def changed_recipe(
    name: PathName, given: dict[str, Any], changes: Mapping[str, Any] | None, file: bytes = b"{}"
) -> Recipe:
    tree = merge(Recipe().model_dump(mode="json"), _with_text_keys(given))
    for dotted, value in (changes or {}).items():
        tree = merge(tree, nest(dotted.split("."), _with_text_keys(value)))
    return Recipe.checked(tree, f"recipe {name}", "docs/recipes.md lists the settings.", file)


def _with_text_keys(tree: Any) -> Any:
    """The 2 of a file and the "2" of a dotted key are one key."""
    return {str(key): _with_text_keys(each) for key, each in tree.items()} if isinstance(tree, dict) else tree


def _read_tree(name: str) -> tuple[dict[str, Any], bytes]:
    """And the file's content, for the lines of mistakes."""
    path, _, source = (name, "", "") if os.path.exists(name) else name.partition("#")  # noqa: PTH110
    tree, file = read_yaml_file(BUILT_IN.get(name, Path(path)), f"recipe {name}", BUILT_IN)
    if isinstance(tree, list):
        tree = from_dclm(tree, file, Path(path).expanduser(), source)
    if not isinstance(tree, dict):
        raise UsageError(f"recipe {name}", "it is not a mapping of sections", "See docs/recipes.md.")
    if (base := tree.pop("extends", None if _is_whole(tree) else "starter")) is None:
        return tree, file
    if str(base) not in BUILT_IN:
        raise UsageError(f"recipe {name}", f"it extends {base!r}", f"Name one of {', '.join(BUILT_IN)}.")
    return merge(_read_tree(base)[0], tree), file


def _is_whole(tree: dict[str, Any]) -> bool:
    """As an epoch's file is. It must not gain what `starter` has gained since it was written."""
    try:
        return Recipe.model_validate(tree).model_dump(mode="json") == tree
    except ValidationError:
        return False


def _with_places(tree: Any, places: dict[str, str], key: str = "") -> Any:
    if isinstance(tree, dict):
        return {n: _with_places(value, places, key if key == "others" else n) for n, value in tree.items()}
    if isinstance(tree, list):
        return [_with_places(value, places, key) for value in tree]
    return (
        places.get(tree, tree)
        if key in ("model", "files", "topic", "format", "others", *FILE_ARGUMENTS)
        else tree
    )
