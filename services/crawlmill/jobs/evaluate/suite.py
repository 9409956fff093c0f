"""A whole evaluation: its tasks and texts, and DCLM's aggregates over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from crawlmill.core.errors import UsageError
from crawlmill.core.reporting import Progress, counter
from crawlmill.core.store import Store
from crawlmill.data.dataset import read_manifest
from crawlmill.data.evaluation_sets import read_lines, text_in
from crawlmill.data.pool import Pool
from crawlmill.data.rows import dataset_rows
from crawlmill.jobs.evaluate.prompts import Item, read_items
from crawlmill.jobs.evaluate.scoring import TaskScore, TextScore, score_task, score_texts
from crawlmill.jobs.evaluate.tasks import Task, dclm_tasks
from crawlmill.models.neural.causal import CausalModel


@dataclass(frozen=True)
class Evaluation:
    model: str
    limit: int | None  # of items and texts. With one, the scores are not comparable with published ones.
    tasks: dict[str, TaskScore]
    missing: list[str]  # tasks that were asked for, and have no file
    texts: dict[str, TextScore]
    aggregates: dict[str, float | None]  # core and extended by the baselines v1 and v2, and mmlu


@dataclass(frozen=True)
class Suite:
    """Read before any model is loaded or trained, so that a bad file is found first."""

    tasks: list[tuple[Task, list[Item]]]
    missing: list[str]
    texts: dict[str, list[str]]
    limit: int | None

    def evaluate(self, model: CausalModel, name: str, progress: Progress | None) -> Evaluation:
        advance = counter(progress, "Evaluating", sum(len(items) for _, items in self.tasks))
        scores = {task.name: score_task(model, task, items, advance) for task, items in self.tasks}
        texts = {title: score_texts(model, each) for title, each in self.texts.items()}
        as_defined = {task.name: scores[task.name] for task, _ in self.tasks if _is_dclms(task)}
        return Evaluation(name, self.limit, scores, self.missing, texts, aggregates(as_defined))


def read_suite(
    tasks: Sequence[Task], data: Path | None, texts: Sequence[str], store: Store | None, limit: int | None
) -> Suite:
    files = [(task, task.locate(data)) for task in tasks]
    if not (texts or any(file for _, file in files)):
        cause = f"no task's file is in {data}" if data else "there is nothing to score"
        raise UsageError("evaluate", cause, "Give --data, a folder with the tasks' files, or --perplexity.")
    return Suite(
        [(task, read_items(task, file, limit)) for task, file in files if file],
        [task.name for task, file in files if not file],
        {name: read_texts(name, store)[:limit] for name in texts},
        limit,
    )


def read_texts(name: str, store: Store | None) -> list[str]:
    if store and not Path(name).exists() and read_manifest(store, name):
        return [row["text"] for row in dataset_rows(Pool(store), name) if row["text"]]
    return [text for _, text in read_lines(name, partial(text_in, field="text"))]


def aggregates(scores: Mapping[str, TaskScore]) -> dict[str, float | None]:
    """One that lacks a task is None, since a mean over the rest would be another measure."""

    def centred(task: Task, version: str) -> float:
        chance = (task.chance_v1 or task.chance if version == "v1" else task.chance) / 100
        return (scores[task.name].accuracy - chance) / (1 - chance)

    found: dict[str, float | None] = {}
    for group in ("core", "extended"):
        tasks = dclm_tasks()[group]
        for version in ("v2", "v1"):
            is_whole = tasks.keys() <= scores.keys()
            found[f"{group}_{version}"] = (
                fmean(centred(t, version) for t in tasks.values()) if is_whole else None
            )
    return found | {"mmlu": scores["mmlu_fewshot"].accuracy if "mmlu_fewshot" in scores else None}


def _is_dclms(task: Task) -> bool:
    theirs, ignored = dclm_tasks()["extended"].get(task.name), {"file", "stops"}
    return bool(theirs and theirs.model_dump(exclude=ignored) == task.model_dump(exclude=ignored))
