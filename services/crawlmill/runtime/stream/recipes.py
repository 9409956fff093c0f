"""Which recipe new sources get. Those already submitted keep theirs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from crawlmill.core.errors import SupersededError
from crawlmill.core.store import Store
from crawlmill.data.epochs import CURRENT, Epoch, current_epoch, place_epoch, record_epoch
from crawlmill.recipe import changed_recipe, load_recipe


def named_epoch(location: str, name: str | None, changes: Mapping[str, Any]) -> Epoch | None:
    """Changes with no name apply to the recipe that the store has now."""
    if name is None and not changes:
        return None
    if name is None and (current := current_epoch(Store.at(location))):
        return changed_recipe(current.name, current.recipe, changes).as_epoch(current.name)
    return load_recipe(name or "starter", changes).as_epoch(name or "starter")


def choose_epoch(store: Store, named: Epoch | None) -> Epoch:
    """The recipe that is named, else the one that was last named to this store, else `starter`."""
    if named is None and (current := current_epoch(store)):
        return current
    placed = add_epoch(store, named or load_recipe("starter").as_epoch("starter"))
    if named:
        store.write_json(CURRENT, {"epoch": placed.number})
    return placed


def add_epoch(store: Store, epoch: Epoch) -> Epoch:
    while True:
        with suppress(SupersededError):
            record_epoch(store, placed := place_epoch(store, epoch))
            return placed
