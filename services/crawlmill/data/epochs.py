"""The recipes that have filled a store. Each row names its epoch."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import yaml

from crawlmill.core.errors import SupersededError, UsageError
from crawlmill.core.store import Store

CURRENT = "epochs/current.json"
REWRITES_OF = "rewrites of "  # begins the name of a recipe that is derived for them


@dataclass(frozen=True)
class Model:
    reference: str
    digest: str  # of its content


@dataclass(frozen=True)
class Epoch:
    number: int
    name: str  # the recipe as the user named it
    digest: str  # covers every setting and the content of every model
    recipe: dict[str, Any]
    models: dict[str, list[Model]]  # by the recipe's section

    @property
    def recipe_file(self) -> str:
        return f"epochs/{self.number}.yaml"

    def measure(self, section: str) -> str:
        """Equal for two epochs whose scores or counts from this section mean the same."""
        label = (self.recipe[section] or {}).get("positive_label")
        return measure(label, [model.digest for model in self.models.get(section, [])])


def measure(positive_label: str | None, digests: list[str]) -> str:
    return " ".join(filter(None, [*digests, positive_label]))


def read_epoch(store: Store, number: int) -> Epoch:
    stored = store.read_json(f"epochs/{number}.json")
    models = {section: [Model(**model) for model in used] for section, used in stored["models"].items()}
    return Epoch(number, stored["name"], stored["digest"], stored["recipe"], models)


def read_epochs(store: Store) -> dict[int, Epoch]:
    return {number: read_epoch(store, number) for number in store.numbers("epochs")}


def current_epoch(store: Store) -> Epoch | None:
    """The one that was last named to the services, or else the newest that keeps raw text."""
    if store.files.exists(CURRENT):
        return read_epoch(store, store.read_json(CURRENT)["epoch"])
    newest_first = (read_epoch(store, number) for number in reversed(store.numbers("epochs")))
    raw = [epoch for epoch in newest_first if not epoch.name.startswith(REWRITES_OF)]
    return next((epoch for epoch in raw if not (epoch.recipe["dedup"] or {}).get("remember_only")), None)


def place_epoch(store: Store, epoch: Epoch) -> Epoch:
    """Number the epoch within this store, unless its recipe cannot follow what is there."""
    known = read_epochs(store).values()
    if len({each.recipe["dedup"]["ngram_tokens"] for each in (epoch, *known) if each.recipe["dedup"]}) > 1:
        cause = "its dedup filter holds n-grams of another size, so no earlier text would be recognised"
        raise UsageError(store, cause, "Leave dedup.ngram_tokens as it was, or use a new store.")
    new = replace(epoch, number=len(known) + 1)
    return next((earlier for earlier in known if earlier.digest == epoch.digest), new)


def record_epoch(store: Store, epoch: Epoch) -> None:
    store.create_json(f"epochs/{epoch.number}.json", asdict(epoch))
    if read_epoch(store, epoch.number).digest != epoch.digest:
        raise SupersededError(store, "another process has just added a recipe to it", "Run again.")
    store.files.write(epoch.recipe_file, yaml.safe_dump(epoch.recipe, encoding="utf-8", sort_keys=False))
