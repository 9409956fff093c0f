"""A recipe names every rule, threshold and model of the stages."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import orjson
import xxhash
from pydantic import model_validator

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.settings import Settings, merge, nest, read_yaml_file, unless_default
from crawlmill.core.store import PathName
from crawlmill.data.epochs import Epoch, Model
from crawlmill.models import fetch
from crawlmill.stages.annotator.settings import AnnotatorSettings
from crawlmill.stages.dedup.settings import DedupSettings
from crawlmill.stages.domains.settings import DomainSettings
from crawlmill.stages.ingest.filters.settings import FilterSettings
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

    def as_epoch(self, name: str) -> Epoch:
        """Not yet numbered. Fetches every model, so a missing one is an error before any work."""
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
        return Epoch(0, name, xxhash.xxh3_64_hexdigest(orjson.dumps([settings, contents])), settings, models)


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


def changed_recipe(
    name: PathName, given: dict[str, Any], changes: Mapping[str, Any] | None, file: bytes = b"{}"
) -> Recipe:
    tree = merge(Recipe().model_dump(mode="json"), given)
    for dotted, value in (changes or {}).items():
        tree = merge(tree, nest(dotted.split("."), value))
    return Recipe.checked(tree, f"recipe {name}", "docs/recipes.md lists the settings.", file)


def _read_tree(name: str) -> tuple[dict[str, Any], bytes]:
    tree, file = read_yaml_file(BUILT_IN.get(name, Path(name)), f"recipe {name}", BUILT_IN)
    if not isinstance(tree, dict):
        raise UsageError(f"recipe {name}", "it is not a mapping of sections", "See docs/recipes.md.")
    base = str(tree.pop("extends", "starter"))
    if base not in BUILT_IN:
        raise UsageError(f"recipe {name}", f"it extends {base!r}", f"Name one of {', '.join(BUILT_IN)}.")
    return tree if base == "starter" else merge(_read_tree(base)[0], tree), file


def _with_places(tree: Any, places: dict[str, str], key: str = "") -> Any:
    if isinstance(tree, dict):
        return {n: _with_places(value, places, key if key == "others" else n) for n, value in tree.items()}
    if isinstance(tree, list):
        return [_with_places(value, places, key) for value in tree]
    return places.get(tree, tree) if key in ("model", "files", "topic", "format", "others") else tree
