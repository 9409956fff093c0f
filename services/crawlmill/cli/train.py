"""The commands that train and evaluate language models."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crawlmill.cli.options import Json, RemoteCode, StoreArgument, given, parse_changes
from crawlmill.cli.terminal import (
    note_result,
    print_error,
    print_json,
    printable,
    progress_display,
    stop_on_signals,
)
from crawlmill.core.errors import CrawlmillError

SCALES = "tiny, proxy, 400M-1x, 1B-1x, 3B-1x, 7B-1x or 7B-2x."
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the scale, such as context."),
]
Tokens = Annotated[str | None, Option(metavar="N", help="To train on; the scale's by default.")]
MicroBatch = Annotated[int | None, Option(min=1, help="Sequences that a rank takes at once.")]
Parallel = Annotated[str, Option(help="ddp, fsdp, or auto: fsdp above 2B parameters.")]
Compile = Annotated[
    bool | None, Option("--compile/--no-compile", help="Use torch.compile; on a GPU by default.")
]
Minutes = Annotated[float, Option(min=0, help="Between checkpoints.")]
Tasks = Annotated[
    list[str] | None, Option(help="core (the default), extended, mmlu, tasks by name, or DCLM's task YAML.")
]
Data = Annotated[
    Path | None,
    Option(exists=True, file_okay=False, help="A folder with the tasks' JSONL files, at any depth."),
]
Perplexity = Annotated[
    list[str] | None, Option(metavar="FILE|DATASET", help="Held-out text: JSONL, or a dataset of the store.")
]
Limit = Annotated[str | None, Option(metavar="N", help="Score only so many items of each task.")]


def train(
    store: StoreArgument,
    dataset: Annotated[str | None, Option(help="Of the store; `default` unless there is an --init.")] = None,
    scale: Annotated[str | None, Option(help=SCALES)] = None,
    name: Annotated[
        str | None, Option(help="The run goes to STORE/runs/NAME; the dataset's by default.")
    ] = None,
    tokens: Tokens = None,
    seed: Annotated[
        int | None, Option(help="Decides the first weights and the order; 124 by default.")
    ] = None,
    changes: Changes = None,
    init: Annotated[
        list[str] | None,
        Option(metavar="RUN[@STEP][=WEIGHT]", help="Begin from it, or from the average of several."),
    ] = None,
    cool_down: Annotated[
        bool, Option("--cool-down", help="Take --init's learning rate down to zero.")
    ] = False,
    micro_batch: MicroBatch = None,
    parallel: Parallel = "auto",
    compile: Compile = None,
    checkpoint_minutes: Minutes = 15,
    keep_every: Annotated[
        int | None, Option(metavar="STEPS", min=1, help="Keep these checkpoints too.")
    ] = None,
    json: Json = False,
) -> None:
    """Train DCLM's decoder on a dataset, alone or under torchrun. Run again, it resumes exactly."""
    from crawlmill import training

    with progress_display() as progress:
        result = training.train(
            store,
            dataset or (None if init else "default"),
            name=name,
            scale=scale,
            tokens=tokens,
            seed=seed,
            cool_down=cool_down,
            settings=parse_changes(changes),
            init=init or (),
            stopping=stop_on_signals(),
            progress=progress,
            micro_batch=micro_batch,
            parallel=parallel,
            compile=compile,
            checkpoint_minutes=checkpoint_minutes,
            keep_every=keep_every,
        )
    if os.environ.get("RANK", "0") != "0":
        return
    if json:
        print_json(result)
    note_result(**{key: value for key, value in vars(result).items() if key != "curve"})
    if result.loss:
        print(
            f"{result.parameters:,} parameters, {result.tokens:,} tokens, loss {result.loss:.4f}.",
            file=sys.stderr,
        )
    if result.tokens_per_second:
        print(
            f"{result.tokens_per_second:,.0f} tokens/s, {result.utilisation:.0%} of the peak.",
            file=sys.stderr,
        )
    print(printable(f"The model is in {result.path}"), file=sys.stderr)


def evaluate(
    model: Annotated[str, Argument(help="A transformers folder or OWNER/NAME; with --store, RUN[@STEP].")],
    store: Annotated[str | None, Option(help="That has the run or the held-out dataset.")] = None,
    tasks: Tasks = None,
    data: Data = None,
    perplexity: Perplexity = None,
    limit: Limit = None,
    shots: Annotated[int | None, Option(min=0, help="In place of each task's own.")] = None,
    bfloat16: Annotated[bool, Option("--bfloat16", help="Faster; DCLM scores in float32.")] = False,
    remote_code: RemoteCode = False,
    json: Json = False,
) -> None:
    """Score a model on DCLM's tasks and on held-out text. A task without its file makes the status 1."""
    from crawlmill import training
    from crawlmill.cli.train_tables import print_evaluation

    with progress_display() as progress:
        found = training.evaluate(
            model,
            store=store,
            bfloat16=bfloat16,
            remote_code=remote_code,
            progress=progress,
            **given(tasks=tasks, data=data, perplexity=perplexity, limit=limit, shots=shots),
        )
    (print_json if json else print_evaluation)(found)
    accuracy = {name: round(each.accuracy, 4) for name, each in found.tasks.items()}
    perplexities = {name: each.perplexity for name, each in found.texts.items()}
    note_result(**found.aggregates, accuracy=accuracy, perplexity=perplexities)
    _tell_missing(found.missing)


def compare(
    store: StoreArgument,
    datasets: Annotated[list[str], Argument(help="Of the store.")],
    scale: Annotated[str, Option(help=SCALES)],
    seeds: Annotated[int, Option(min=1, help="How many runs each dataset gets.")] = 3,
    name: Annotated[str, Option(help="The runs are named NAME-DATASET-SEED.")] = "compare",
    tokens: Tokens = None,
    changes: Changes = None,
    tasks: Tasks = None,
    data: Data = None,
    perplexity: Perplexity = None,
    limit: Limit = None,
    micro_batch: MicroBatch = None,
    parallel: Parallel = "auto",
    compile: Compile = None,
    json: Json = False,
) -> None:
    """Train alike on several datasets and seeds, and tabulate the scores with their spread."""
    from crawlmill import training
    from crawlmill.cli.train_tables import print_comparison

    with progress_display() as progress:
        found = training.compare(
            store,
            datasets,
            scale=scale,
            name=name,
            seeds=seeds,
            tokens=tokens,
            settings=parse_changes(changes),
            execution={"micro_batch": micro_batch, "parallel": parallel, "compile": compile},
            stopping=stop_on_signals(),
            progress=progress,
            **given(tasks=tasks, data=data, perplexity=perplexity, limit=limit),
        )
    if found:
        (print_json if json else print_comparison)(found)
        _tell_missing(found.missing)


def _tell_missing(missing: list[str]) -> None:
    if missing:
        print_error(
            CrawlmillError("--data", f"it has no file for {', '.join(missing)}", "Add it, or name --tasks.")
        )
        raise typer.Exit(1)
