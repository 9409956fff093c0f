"""The commands that learn a mixture."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crawlmill.cli import train as shared
from crawlmill.cli.options import Json, StoreArgument, Tokenizer, given, parse_changes
from crawlmill.cli.terminal import note_result, print_json, printable, progress_display, stop_on_signals
from crawlmill.core.extras import require

app = typer.Typer(
    help="Learn a mixture from small training runs.", no_args_is_help=True, rich_markup_mode=None
)

Name = Annotated[str, Argument(help="Of the search.")]
Regressor = Annotated[str, Option(help="gp, or the paper's lightgbm.")]
Candidates = Annotated[str, Option(metavar="N", help="For each round of the search for the best mixture.")]


@app.command()
def search(
    store: StoreArgument,
    name: Name,
    target: Annotated[
        list[str], Option(metavar="TASK|FILE", help="To do well on: a task, or JSONL of questions or text.")
    ],
    tokens: Annotated[str, Option(metavar="N", help="Of the final dataset, which the pool must supply.")],
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Its values are the domains; topic by default.")
    ] = None,
    data: shared.Data = None,
    mixture: Annotated[
        str, Option(metavar="NAME|FILE", help="Gives the quality rule, conditions and cleaning.")
    ] = "best",
    scale: Annotated[str, Option(help="Of the proxies: proxy, or tiny.")] = "proxy",
    proxy_tokens: shared.Tokens = None,
    changes: shared.Changes = None,
    tokenizer: Tokenizer = None,
    runs: Annotated[int, Option(min=8, help="At most.")] = 128,
    first: Annotated[int, Option(min=8, help="Runs that are drawn at random, before the fit chooses.")] = 32,
    regressor: Regressor = "gp",
    seed: Annotated[int, Option(help="Decides the mixtures and the proxies' data.")] = 42,
    candidates: Candidates = "500k",
    micro_batch: shared.MicroBatch = None,
    compile: shared.Compile = None,
    prepare: Annotated[
        bool, Option("--prepare", help="Only begin it, for `run` and `propose` elsewhere.")
    ] = False,
    json: Json = False,
) -> None:
    """Train proxies until the proposal settles, and write it as a mixture. Run again, it resumes."""
    from crawlmill import searching

    with progress_display() as progress:
        begun = searching.start_search(
            store,
            name,
            targets=target,
            tokens=tokens,
            by=by or "topic",
            data=data,
            mixture=mixture,
            scale=scale,
            proxy_tokens=proxy_tokens,
            settings=parse_changes(changes),
            tokenizer=tokenizer,
            runs=runs,
            first=first,
            regressor=regressor,
            seed=seed,
            progress=progress,
        )
        if not prepare:
            how = given(micro_batch=micro_batch, compile=compile)
            searching.run_search(store, name, stopping=stop_on_signals(), progress=progress, **how)
    if not prepare:
        propose(store, name, candidates, json)
    elif json:
        print_json(begun)


@app.command()
def run(
    store: StoreArgument,
    name: Name,
    index: Annotated[
        int | None, Option(envvar="JOB_COMPLETION_INDEX", help="From 0; all in turn by default.")
    ] = None,
    micro_batch: shared.MicroBatch = None,
    compile: shared.Compile = None,
    checkpoint_minutes: shared.Minutes = 15,
    json: Json = False,
) -> None:
    """Train and measure one proxy, unless it is done or the search has settled."""
    from crawlmill import searching

    how = given(micro_batch=micro_batch, compile=compile, checkpoint_minutes=checkpoint_minutes)
    with progress_display() as progress:
        searching.run_search(store, name, index, stopping=stop_on_signals(), progress=progress, **how)
    status(store, name, json)


@app.command()
def propose(store: StoreArgument, name: Name, candidates: Candidates = "500k", json: Json = False) -> None:
    """Fit the finished runs, and write the best mixture."""
    from crawlmill import searching
    from crawlmill.cli.train_tables import print_proposal
    from crawlmill.data.card import cell_name

    found = searching.propose_mixture(store, name, candidates=candidates)
    names = (cell_name(each)[:50] for each in found.domains)
    largest = sorted(zip(found.weights, names, strict=True), reverse=True)[:24]
    note_result(
        mixture=found.mixture,
        spearman=found.trust.spearman,
        better_than_noise=found.trust.is_better_than_noise,
        runs=found.trust.runs,
        failed_runs=len(found.failed),
        settled=found.is_settled,
        weights={name: round(weight, 4) for weight, name in largest},
    )
    if json:
        print_json(found)
    else:
        print_proposal(found, store, name)


@app.command()
def status(store: StoreArgument, name: Name, json: Json = False) -> None:
    """Show how many runs have finished, and why any failed."""
    from crawlmill import searching

    found = searching.search_status(store, name)
    if json:
        print_json(found)
        return
    print(
        f"{found.finished} of at most {found.runs} runs have finished."
        + " It has settled." * found.is_settled
    )
    for index, cause in found.failures.items():
        print(printable(f"Run {index} failed: {cause}"))


@app.command()
def fit(
    mixtures: Annotated[Path, Option(help="CSV: `index`, and a weight for each domain.")],
    metrics: Annotated[Path, Option(help="CSV: `index`, and what each run measured.")],
    target: Annotated[list[str], Option(metavar="COLUMN", help="Of --metrics. Of several, their mean.")],
    predict: Annotated[
        Path | None, Option(help="CSV as --mixtures. Without it, each run is predicted from the others.")
    ] = None,
    regressor: Regressor = "gp",
) -> None:
    """Fit runs that were made elsewhere, and print CSV with `index` and `prediction`."""
    require("regmix", "regmix fit")
    from crawlmill.jobs.regmix.tables import fit_tables

    found = fit_tables(mixtures, metrics, target, predict, regressor)
    rows = zip(found.index, found.prediction, strict=True)
    csv.writer(sys.stdout, lineterminator="\n").writerows([("index", "prediction"), *rows])
