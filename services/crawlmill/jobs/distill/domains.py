"""Teaches a fast classifier an LLM's labels, and grades it on hosts that it has not seen."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from crawlmill.core.errors import UsageError
from crawlmill.core.files import write_folder
from crawlmill.core.reporting import Progress
from crawlmill.data.corpus import Corpus
from crawlmill.jobs.distill.examples import Lessons, Teaching, labelled_pages, read_teaching, split
from crawlmill.jobs.distill.grading import HeadReport, grade_all
from crawlmill.jobs.distill.linear_student import train_linear
from crawlmill.models.card import CARD, NAME_PATTERN, Card
from crawlmill.models.linear import LinearClassifier
from crawlmill.models.load import load_heads
from crawlmill.models.together import predict_together
from crawlmill.text.features import TEXT_BYTES

if TYPE_CHECKING:
    from crawlmill.jobs.distill.encoder_student import Tuning

REPORT = "report.json"


@dataclass(frozen=True)
class StudentReport:
    trained_on: list[int]  # documents, by stage
    heads: dict[str, HeadReport]


def check_output(output: Path, overwrite: bool) -> None:
    """Only a model is ever replaced, so that a slip cannot cost a folder of other things."""
    is_empty = not output.exists() or (output.is_dir() and not any(output.iterdir()))
    if not (is_empty or (overwrite and (output / CARD).is_file())):
        raise UsageError(
            output, "this exists already", "Name a new folder, or replace a model with --overwrite."
        )
    output.parent.mkdir(parents=True, exist_ok=True)


def read_lessons(corpus: Corpus, labels: Sequence[str], refine: Sequence[str], characters: int) -> Lessons:
    stages = [_read_stage(corpus, sources) for sources in (labels, refine) if sources]
    pages = labelled_pages(corpus, [each for stage in stages for each in stage.values()], characters)
    return split(pages, stages)


def distill_linear(
    corpus: Corpus, labels: Sequence[str], refine: Sequence[str], output: Path, epochs: int | None, seed: int
) -> StudentReport:
    lessons = read_lessons(corpus, labels, refine, TEXT_BYTES)
    models = train_linear(lessons, epochs, seed)
    with write_folder(output) as folder:
        save_linear(models, folder)
        Card(kind="linear", heads=lessons.heads).save(folder)
        return _grade_saved(folder, lessons, remote_code=False)


def distill_encoder(
    corpus: Corpus,
    labels: Sequence[str],
    refine: Sequence[str],
    output: Path,
    tuning: "Tuning",
    progress: Progress | None,
) -> StudentReport | None:
    """Under torchrun, the first rank saves the model and has the report."""
    from crawlmill.jobs.distill.encoder_student import EncoderStudent
    from crawlmill.jobs.ranks import join_ranks
    from crawlmill.models.neural.encoding import CHARACTERS_PER_TOKEN

    with join_ranks() as ranks:
        lessons = read_lessons(corpus, labels, refine, CHARACTERS_PER_TOKEN * tuning.max_tokens)
        student = EncoderStudent(lessons, tuning, ranks)
        student.train(progress if ranks.is_first else None)
    if not ranks.is_first:
        return None
    with write_folder(output) as folder:
        student.save(folder)
        Card(kind="encoder", heads=lessons.heads, max_tokens=student.reader.max_tokens).save(folder)
        return _grade_saved(folder, lessons, tuning.remote_code)


def save_linear(models: Mapping[str, LinearClassifier], folder: Path) -> None:
    for head, model in models.items():
        model.save(folder / f"{head}.npz")


def named(given: str) -> tuple[str | None, str]:
    """The parts of `[HEAD=]SOURCE`."""
    head, equals, source = given.partition("=")
    return (head, source) if equals and re.fullmatch(NAME_PATTERN, head) else (None, given)


def _read_stage(corpus: Corpus, sources: Sequence[str]) -> dict[str, Teaching]:
    stage = {}
    for given in sources:
        head, source = named(given)
        own, teaching = read_teaching(corpus, source)
        if (head := head or own) in stage or not re.fullmatch(NAME_PATTERN, head):
            remedy = f"Give it a name of its own in small letters, as in audience={source}."
            raise UsageError(given, f"{head} cannot name its head", remedy)
        stage[head] = teaching
    return stage


def _grade_saved(folder: Path, lessons: Lessons, remote_code: bool) -> StudentReport:
    """As a recipe will load it."""
    found = predict_together(load_heads(str(folder), remote_code))(*lessons.pages.take(lessons.test.places))
    sizes = [len(stage.places) for stage in lessons.stages]
    report = StudentReport(sizes, grade_all(lessons.heads, lessons.test, found))
    (folder / REPORT).write_bytes(orjson.dumps(report))
    return report
