"""The Python interface for filling a pool."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.reporting import Progress, counter, reporting_disk_errors
from crawlmill.core.sizes import parse_count
from crawlmill.core.source import Listed
from crawlmill.core.store import PathName, Store, as_list
from crawlmill.data.dataset import Dataset
from crawlmill.data.pool import Pool
from crawlmill.data.stats import Stats, pool_stats
from crawlmill.data.vocabulary import load_tokenizer
from crawlmill.mixing import mix
from crawlmill.recipe import Recipe, load_recipe, remembering_recipe
from crawlmill.runtime.local import fill_pool, total_work
from crawlmill.runtime.workers import Workers, usable_cores
from crawlmill.stages.ingest.sources import find_inputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    added: int  # records that this run read
    stats: Stats  # of the whole store
    dataset: Dataset | None
    # Inputs that were refused, unreadable or damaged; a dataset that was not cut.
    errors: list[CrawlmillError]


class IncompleteRunError(CrawlmillError):
    """Part of a run failed. All that could be read is in the pool, and `result` tells of both."""

    result: RunResult


def run(
    inputs: PathName | Sequence[PathName],
    store: PathName,
    *,
    recipe: PathName = "starter",
    settings: Mapping[str, Any] | None = None,
    against: PathName | Sequence[PathName] = (),
    workers: int | None = None,
    limit: int | str | None = None,
    tokens: int | str | None = None,
    allow_short: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Fill the pool of `store` from files, folders and globs. Run again, it goes on where it stopped.

    `settings` changes the recipe by dotted key, and `limit` stops at that many of the inputs' records.
    With `tokens`, the dataset `default` is then cut as by `mix`. Text that is in `against` counts as a duplicate.
    """
    chosen = load_recipe(recipe, settings)
    if chosen.annotator:
        log.warning("Only the services act on the recipe's annotator. Here, use `annotate` and `rewrite`.")
    worker_count = parse_count(usable_cores() if workers is None else workers, "workers")
    record_limit = None if limit is None else parse_count(limit, "limit")
    budget = None if tokens is None else parse_count(tokens, "tokens")
    with reporting_disk_errors(store), closing(Workers(worker_count)) as processes:
        processes.start_one()
        files = find_inputs(as_list(inputs), str(Store.at(store)))
        if not files:
            raise UsageError("inputs", "none was given", "Name a file, a folder or a glob.")
        known = find_inputs(as_list(against), str(Store.at(store)))
        if both := {file.path for file in known} & {file.path for file in files}:
            raise UsageError(min(both), "it is an input, and in --against too", "Name it once.")
        if known and not chosen.dedup:
            raise UsageError("--against", f"the recipe {recipe} has no dedup", "Add --set 'dedup={}'.")
        epoch = chosen.as_epoch(os.fspath(recipe))
        opened = Store.open_or_create(store)
        on_work = counter(progress, "Reading", total_work(files))
        if budget:  # while the worker starts; `mix` finds it loaded
            tokenizer = epoch.models["tokenizer"][0]
            load_tokenizer(tokenizer.reference, tokenizer.digest, chosen.tokenizer.end_of_text)
        if known:
            _remember(opened, known, chosen, processes, progress)
        outcome = fill_pool(opened, files, chosen, epoch, processes, record_limit, on_work)
        processes.close()
        dataset, errors = None, list[CrawlmillError](outcome.errors)
        if budget:
            try:
                dataset = mix(
                    store, tokens=budget, allow_short=allow_short, overwrite=overwrite, progress=progress
                )
            except CrawlmillError as error:
                errors.append(error)
        result = RunResult(outcome.records, pool_stats(Pool(opened)), dataset, errors)
    if errors:
        incomplete = IncompleteRunError(store, "the run is incomplete", " ".join(map(str, errors[:3])))
        incomplete.result = result
        raise incomplete
    return result


def _remember(
    store: Store, files: list[Listed], recipe: Recipe, workers: Workers, progress: Progress | None
) -> None:
    """Read an existing corpus into dedup's filter."""
    on_work, remembering = counter(progress, "Remembering", total_work(files)), remembering_recipe(recipe)
    earlier = {mark.source.path for mark in Pool(store).marks.values()} - {file.path for file in files}
    outcome = fill_pool(store, files, remembering, remembering.as_epoch("existing"), workers, None, on_work)
    if outcome.records and earlier:
        log.warning("The documents that were in the pool already are not compared with --against.")
    if outcome.errors:  # copies of what is missing would pass for good
        raise outcome.errors[0]
