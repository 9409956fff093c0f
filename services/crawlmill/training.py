"""The Python interface for training and evaluating language models."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from threading import Event
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import xxhash

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.extras import require
from crawlmill.core.reporting import Progress, reporting_disk_errors
from crawlmill.core.settings import with_options
from crawlmill.core.sizes import parse_count
from crawlmill.core.store import PathName, Store, as_list, check_name
from crawlmill.data.runs import ModelCheckpoint, find_checkpoint
from crawlmill.jobs.evaluate.tasks import choose_tasks
from crawlmill.jobs.train.scales import Execution, Scale, checked_scale, named_scale
from crawlmill.jobs.train.sequences import TrainingData, dataset_data
from crawlmill.models.fetch import fetch_folder, folder_reference

if TYPE_CHECKING:
    from crawlmill.jobs.evaluate.suite import Evaluation, Suite
    from crawlmill.jobs.train.run import Trained

log = logging.getLogger(__name__)


class SuiteOptions(TypedDict, total=False):
    tasks: str | Sequence[str] | None  # core by default, if there is `data`
    data: PathName | None
    perplexity: PathName | Sequence[PathName] | None  # JSONL files, or the store's datasets
    limit: int | str | None
    shots: int | None


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # the standard one, between seeds
    values: list[float]


@dataclass(frozen=True)
class Comparison:
    tokens: int
    scores: dict[str, dict[str, Spread]]  # by measure, and then by dataset
    missing: list[str]


def train(
    store: PathName,
    dataset: str | None,
    *,
    name: str | None = None,
    scale: str | None = None,
    tokens: int | str | None = None,
    seed: int | None = None,
    cool_down: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    init: str | Sequence[str] = (),
    stopping: Event | None = None,
    progress: Progress | None = None,
    **execution: Any,
) -> "Trained":
    """Train into `STORE/runs/NAME`, or go on from its last checkpoint. Setting `stopping` ends it early.

    `init` names runs to begin from, each `RUN[@STEP][=WEIGHT]`. With no dataset, their average is the result.
    """
    require("neural", "train")
    from crawlmill.jobs.ranks import join_ranks
    from crawlmill.jobs.train import run

    settings = with_options(settings, tokens=tokens, seed=seed, cool_down=cool_down or None)
    how = Execution.checked(execution, "train", "docs/training.md lists the options.")
    if not (name := name or dataset) or not (dataset or init):
        raise UsageError("train", "it has no dataset", "Give --dataset, or --init and --name for an average.")
    if not dataset and {"cool_down", "tokens"} & {*settings}:
        raise UsageError("train", "it has no dataset to train on", "Give --dataset.")
    check_name(name, "a run", 200)
    with reporting_disk_errors(store), join_ranks() as ranks:
        opened = Store.open(store)
        starts, data = _starts(opened, init), dataset_data(opened, dataset) if dataset else None
        chosen = _scale(scale, settings, [each for each, _ in starts], data)
        if data is None:
            return run.trained(run.average(opened, f"runs/{name}", chosen, starts, ranks))
        job = run.Run(opened, f"runs/{name}", chosen, data, how, ranks, starts, stopping or Event(), progress)
        return run.trained(job.train())


def evaluate(
    model: PathName,
    *,
    store: PathName | None = None,
    bfloat16: bool = False,
    remote_code: bool = False,
    progress: Progress | None = None,
    **options: Unpack[SuiteOptions],
) -> "Evaluation":
    """Score a transformers model, or a run of `store` as `RUN[@STEP]`, where the result is then kept too."""
    require("neural", "evaluate")
    from crawlmill.models.neural.causal import CausalModel

    with reporting_disk_errors(store or model):
        opened, name = Store.open(store) if store else None, os.fspath(model)
        suite = _suite(opened, **options)
        if opened and "/" not in name and not Path(name, "config.json").exists():
            return _evaluate_run(find_checkpoint(opened, name), suite, bfloat16, progress)
        return suite.evaluate(
            CausalModel(fetch_folder(folder_reference(name)), bfloat16, remote_code), name, progress
        )


def compare(
    store: PathName,
    datasets: Sequence[str],
    *,
    scale: str,
    name: str = "compare",
    seeds: int = 3,
    tokens: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    execution: Mapping[str, Any] | None = None,
    stopping: Event | None = None,
    progress: Progress | None = None,
    **options: Unpack[SuiteOptions],
) -> Comparison | None:
    """Train alike on each dataset with each seed, as NAME-DATASET-SEED. Torchrun's later ranks get None."""
    require("neural", "compare")
    from crawlmill.jobs.ranks import join_ranks

    with reporting_disk_errors(store), join_ranks() as ranks:
        suite = _suite(opened := Store.open(store), **options)
        sizes = {each: sum(dataset_data(opened, each).sizes) for each in datasets}
        first = checked_scale(named_scale(scale) | with_options(settings, tokens=tokens))
        most = int(first.epochs * min(sizes.values()))
        if first.tokens and first.tokens > 1.001 * most:
            cause = f"it is too small for {first.tokens:,} tokens"
            raise UsageError(f"dataset {min(sizes, key=sizes.__getitem__)}", cause, "Lower --tokens.")
        tokens = min(first.tokens or most, most * first.context // (first.context + 1))
        found: dict[str, dict[str, list[float]]] = {}
        for seed, dataset in ((first.seed + number, each) for number in range(seeds) for each in sizes):
            alike, run = {**(settings or {}), "tokens": tokens, "seed": seed}, f"{name}-{dataset}-{seed}"
            given = {"stopping": stopping, "progress": progress, **(execution or {})}
            train(store, dataset, name=run, scale=scale, settings=alike, **given)
            if ranks.is_first:
                for measure, value in _measures(
                    _evaluate_run(find_checkpoint(opened, run), suite, False, progress)
                ):
                    found.setdefault(measure, {}).setdefault(dataset, []).append(value)
    scores = {
        measure: {
            each: Spread(fmean(v), stdev(v) if seeds > 1 else None, v) for each, v in by_dataset.items()
        }
        for measure, by_dataset in found.items()
    }
    return Comparison(tokens, scores, suite.missing) if ranks.is_first else None


def _starts(store: Store, init: str | Sequence[str]) -> list[tuple[ModelCheckpoint, float]]:
    pairs = [each.partition("=")[::2] for each in as_list(init)]
    try:
        weights = [float(weight or 1) for _, weight in pairs]
    except ValueError:
        weights = [0]
    if not all(0 < weight < float("inf") for weight in weights):
        raise UsageError("--init", "a weight is not a number above zero", "Write it like first=0.2.")
    return [
        (find_checkpoint(store, run), w / sum(weights)) for (run, _), w in zip(pairs, weights, strict=True)
    ]


def _scale(
    name: str | None, settings: Mapping[str, Any], starts: list[ModelCheckpoint], data: TrainingData | None
) -> Scale:
    """A run that begins from a checkpoint has its recipe, and takes the whole of the new dataset."""
    notes = [each.note for each in starts]
    if not (name or notes):
        raise UsageError("train", "it has no scale", "Give --scale, such as tiny or 1B-1x.")
    base = (
        named_scale(name) if name else notes[0]["scale"] | {"tokens": None, "epochs": 1, "cool_down": False}
    )
    if settings.get("cool_down"):
        if not notes:
            raise UsageError("--cool-down", "there is nothing to cool down", "Give --init RUN@STEP.")
        base = base | {"learning_rate": notes[0]["rate"], "final_learning_rate": 0}
    scale = checked_scale(base | dict(settings))
    for checkpoint, note in zip(starts, notes, strict=True):
        tokenizer = data.vocabulary.digest if data else notes[0]["vocabulary"]["digest"]
        if Scale(**note["scale"]).shape != scale.shape or note["vocabulary"]["digest"] != tokenizer:
            raise UsageError(
                checkpoint.path, "it has another shape or tokenizer", "Begin from one that fits."
            )
    return scale


def _suite(
    store: Store | None,
    tasks: str | Sequence[str] | None = None,
    data: PathName | None = None,
    perplexity: PathName | Sequence[PathName] | None = None,
    limit: int | str | None = None,
    shots: int | None = None,
) -> "Suite":
    from crawlmill.jobs.evaluate.suite import read_suite

    chosen = choose_tasks(as_list(tasks) or ["core"] * bool(data))
    chosen = [task if shots is None else task.model_copy(update={"shots": shots}) for task in chosen]
    most = None if limit is None else parse_count(limit, "limit")
    return read_suite(chosen, Path(data).expanduser() if data else None, as_list(perplexity), store, most)


def _evaluate_run(
    checkpoint: ModelCheckpoint, suite: "Suite", bfloat16: bool, progress: Progress | None
) -> "Evaluation":
    from crawlmill.data.runs import on_disk
    from crawlmill.models.neural.causal import CausalModel

    if not checkpoint.note["is_final"]:
        log.warning("%s is from before the end of its run.", checkpoint.path)
    with on_disk(checkpoint) as folder:
        found = suite.evaluate(CausalModel(folder, bfloat16), checkpoint.path, progress)
    scored = xxhash.xxh32_hexdigest(
        repr([[task for task, _ in suite.tasks], [*suite.texts], suite.limit, bfloat16]).encode()
    )
    try:
        checkpoint.keep_evaluation(scored, asdict(found))
    except (OSError, CrawlmillError) as error:  # it is no reason to lose them
        log.warning("The scores could not be kept in the store: %s", error)
    return found


def _measures(found: "Evaluation") -> list[tuple[str, float]]:
    measures = [(name, value) for name, value in found.aggregates.items() if value is not None]
    for name, score in found.tasks.items():
        measures += [(f"{name} accuracy", score.accuracy), (f"{name} bits per byte", score.bits_per_byte)]
    return measures + [(f"{name} bits per byte", score.bits_per_byte) for name, score in found.texts.items()]
