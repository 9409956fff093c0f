"""Builds a cascade: linear models learn a slow model's answers, and learn when to leave it to answer."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.files import write_folder
from crawlmill.core.reporting import Progress, counter
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import pick
from crawlmill.jobs.distill.domains import REPORT, named, save_linear
from crawlmill.jobs.distill.examples import Examples, Lessons, Teaching, read_pages, split
from crawlmill.jobs.distill.linear_student import train_linear
from crawlmill.models.card import Card, Teacher
from crawlmill.models.cascade import sureness
from crawlmill.models.classifier import Classifier
from crawlmill.models.fetch import digest, fetch_folder, folder_reference, model_files
from crawlmill.models.load import UNNAMED, choose_head, load_heads
from crawlmill.models.together import predict_together
from crawlmill.text.vectors import Floats

NEVER = 2.0  # a threshold that no sureness reaches
_CHARACTERS = 65_536  # as much as any encoder reads
_STEP = 1024


@dataclass(frozen=True)
class CascadeReport:
    """On hosts that neither taught the linear models nor set the threshold."""

    documents: int
    threshold: float
    deferred: float  # the share that goes to the slow model
    agreement: dict[str, float]  # with the slow model, by head


def distill_cascade(
    corpus: Corpus,
    models: Sequence[str],
    output: Path,
    agreement: float,
    count: int,
    seed: int,
    remote_code: bool,
    progress: Progress | None,
) -> CascadeReport:
    slow, teachers = _load(models, remote_code)
    pages = read_pages(corpus, pick(corpus, Mixture(), count, seed), _CHARACTERS)
    predict, advance, parts = predict_together(slow), counter(progress, "Labelling", len(pages.ids)), []
    for start in range(0, len(pages.ids) or 1, _STEP):
        parts.append(predict(pages.texts[start : start + _STEP], pages.urls[start : start + _STEP]))
        advance(_STEP)
    stage = {
        head: Teaching(each.labels, pages.ids, np.vstack([part[head] for part in parts]))
        for head, each in slow.items()
    }
    lessons = split(pages, [stage])
    quick = train_linear(lessons, None, seed)
    threshold = lowest_threshold(*_trial(quick, lessons, lessons.validation), agreement)
    sure, differs = _trial(quick, lessons, lessons.test)
    shares = 1 - (differs & (sure >= threshold)).mean(axis=1)
    report = CascadeReport(
        len(sure), threshold, float((sure < threshold).mean()), dict(zip(quick, shares.tolist(), strict=True))
    )
    with write_folder(output) as folder:
        save_linear(quick, folder)
        inside = {head: _take_in(teacher, folder) for head, teacher in teachers.items()}
        Card(kind="cascade", heads=lessons.heads, threshold=threshold, teachers=inside).save(folder)
        (folder / REPORT).write_bytes(orjson.dumps(report))
    return report


def lowest_threshold(sure: Floats, differs: NDArray[np.bool_], agreement: float) -> float:
    """At which every head agrees that often. One error is held in reserve, as in conformal risk control."""
    order = np.argsort(-sure, kind="stable")
    errors = differs[:, order].cumsum(axis=1).max(axis=0)
    is_allowed = (errors + 1) / (len(sure) + 1) <= 1 - agreement
    is_allowed[:-1] &= np.diff(sure[order]) < 0  # a threshold cannot part equals
    return float(sure[order][is_allowed].min(initial=NEVER))


def _trial(
    quick: Mapping[str, Classifier], lessons: Lessons, examples: Examples
) -> tuple[Floats, NDArray[np.bool_]]:
    """How sure the linear models are of each page, and where each head differs from the slow model."""
    found = predict_together(quick)(*lessons.pages.take(examples.places))
    truths = {head: examples.targets[head][examples.places].argmax(axis=1) for head in quick}
    return sureness(found), np.array([found[head].argmax(axis=1) != truths[head] for head in quick])


def _load(models: Sequence[str], remote_code: bool) -> tuple[dict[str, Classifier], dict[str, Teacher]]:
    slow, teachers = dict[str, Classifier](), {}
    for wanted, given in map(named, models):
        fetch_folder(reference := folder_reference(given))
        heads = load_heads(reference, remote_code)
        for head, classifier in heads.items():
            if wanted and classifier is not choose_head(heads, wanted, given):
                continue
            if len(classifier.labels) < 2:
                raise UsageError(
                    given, "it gives a score, not classes", "Use it with `crawlmill label` as it is."
                )
            if (name := wanted or head) in (UNNAMED, *slow):
                raise UsageError(given, "its head needs a name of its own", f"Write it like topic={given}.")
            slow[name], teachers[name] = (
                classifier,
                Teacher(reference=reference, digest=digest(reference), head=head),
            )
    return slow, teachers


def _take_in(teacher: Teacher, folder: Path) -> Teacher:
    """A local model is copied, so that the cascade's folder is whole by itself."""
    if "://" in teacher.reference:
        return teacher
    source = Path(teacher.reference)
    name = f"{source.name}-{teacher.digest[:8]}"
    for file in model_files(source):
        (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / name / file)
    return teacher.model_copy(update={"reference": name})
