"""The commands that fill a pool."""

import shlex
import sys
from typing import Annotated

import typer
from typer import Option

from crawlmill.cli.options import (
    RECIPES,
    AllowShort,
    Changes,
    Inputs,
    Json,
    Overwrite,
    StoreOption,
    WorkerCount,
    parse_changes,
)
from crawlmill.cli.terminal import print_error, print_json, printable, progress_display
from crawlmill.core.errors import UsageError


def demo(store: Annotated[str, Option(help="Where the crawl and the results go.")] = "demo-store") -> None:
    """Do the whole job on a small built-in crawl."""
    from pathlib import Path

    from crawlmill.core.store import Store
    from crawlmill.demo.crawl import write_crawl

    if "://" in store:
        raise UsageError(store, "the demo needs a local folder", "Give a path.")
    crawl = write_crawl(Path(Store.open_or_create(store).files.locate("demo-crawl")))
    run([str(path) for path in crawl], store, tokens="20k")
    folder = shlex.quote(store)
    print(f"  crawlmill explain {folder} https://demo.example/page-3", file=sys.stderr)
    print(f"  crawlmill dump {folder} --dropped | head -3", file=sys.stderr)


def run(
    inputs: Inputs,
    store: StoreOption,
    recipe: Annotated[str, Option(help=RECIPES)] = "starter",
    changes: Changes = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="A corpus that you have already, whose text counts as seen."),
    ] = None,
    workers: WorkerCount = None,
    limit: Annotated[str | None, Option(metavar="N", help="Stop at the inputs' first N records.")] = None,
    tokens: Annotated[
        str | None, Option(metavar="N", help="Then cut the dataset `default` to this size, such as 2M.")
    ] = None,
    allow_short: AllowShort = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Extract, filter, deduplicate and label inputs into a pool.

    Run again, it resumes, adds new inputs and skips finished ones.
    """
    from crawlmill.runtime.spawning import spawn_early

    spawn_early()  # it does its imports while this process does the next ones
    from crawlmill import api
    from crawlmill.cli.mix_tables import describe_dataset
    from crawlmill.cli.tables import print_summary

    try:
        with progress_display() as progress:
            result = api.run(
                inputs,
                store,
                recipe=recipe,
                settings=parse_changes(changes),
                against=against or (),
                workers=workers,
                limit=limit,
                tokens=tokens,
                allow_short=allow_short,
                overwrite=overwrite,
                progress=progress,
            )
    except api.IncompleteRunError as error:
        result = error.result
    if json:
        dataset, errors = result.dataset and result.dataset.manifest, [*map(printable, result.errors)]
        print_json({"added": result.added, "stats": result.stats, "dataset": dataset, "errors": errors})
    print(f"Added {result.added:,} records to the pool.", file=sys.stderr)
    if result.stats.records:
        print_summary(result.stats, sys.stderr)
    if result.dataset:
        print(f"\n{describe_dataset(result.dataset)}", file=sys.stderr)
    if result.stats.records and not result.errors:
        print(f"\nNext, look inside:\n  crawlmill report {printable(shlex.quote(store))}", file=sys.stderr)
    for failure in result.errors:
        print_error(failure)
    if result.errors:
        raise typer.Exit(1)
