"""Brings the rewrites that wait in a store into its pool, under a recipe of their own."""

from contextlib import closing, suppress

from crawlmill.core.errors import CrawlmillError, NothingFoundError
from crawlmill.core.source import Listed
from crawlmill.core.store import Store
from crawlmill.data.epochs import REWRITES_OF, Epoch, current_epoch
from crawlmill.data.rewrite_files import sweep_rewrites
from crawlmill.recipe import Recipe
from crawlmill.runtime.local import fill_pool
from crawlmill.runtime.workers import Workers
from crawlmill.stages.ingest.sources import find_inputs
from crawlmill.stages.quality.settings import QualitySettings


def second_classifier(store: Store) -> QualitySettings | None:
    """The model that has last scored the store's rewrites."""
    if not (labels := store.read_json_if_there("labels/rewrite_quality.json")):
        return None
    return QualitySettings(**{k: v for k, v in labels["source"].items() if k in QualitySettings.model_fields})


def rewrite_recipe(store: Store) -> Recipe:
    """The sources have passed the filters. Dedup cannot tell a parent from a copy, so it is left to `mix`."""
    epoch = current_epoch(store)
    assert epoch, "the sources have one"
    recipe = Recipe.model_validate(epoch.recipe)
    quality = second_classifier(store) or recipe.quality
    return recipe.model_copy(update={"filters": None, "dedup": None, "annotator": None, "quality": quality})


def rewrite_epoch(store: Store) -> Epoch:
    epoch = current_epoch(store)
    return rewrite_recipe(store).as_epoch(f"{REWRITES_OF}{epoch and epoch.name}")


def waiting_files(store: Store) -> list[Listed]:
    files = []
    for name in sweep_rewrites(store):
        with suppress(NothingFoundError):  # another process has just seen it into the pool
            files += find_inputs([store.files.locate(name)])
    return files


def enter_locally(store: Store, worker_count: int) -> None:
    if not (files := waiting_files(store)):
        return
    with closing(Workers(min(worker_count, len(files)))) as workers:
        try:
            outcome = fill_pool(
                store, files, rewrite_recipe(store), rewrite_epoch(store), workers, None, lambda _: None
            )
            if outcome.errors:
                raise outcome.errors[0]
        except CrawlmillError as error:
            remedy = f"{error.remedy} The rewrites are kept, and the next `rewrite` adds them to the pool."
            raise CrawlmillError(error.subject, error.cause, remedy) from error
    sweep_rewrites(store)
