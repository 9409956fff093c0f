"""Students, encoders and cascades, on texts that WebOrganizer's classifiers have labelled."""

import json
import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import crawlmill
from benchmarks.inputs import TEXTS
from benchmarks.measure import WORK, Line, cpu_seconds
from crawlmill.core.rows import RECORD_SCHEMA
from crawlmill.core.store import Store
from crawlmill.data.corpus import Corpus
from crawlmill.jobs.distill.domains import REPORT, read_lessons
from crawlmill.jobs.distill.examples import Lessons
from crawlmill.jobs.distill.grading import CONFIDENT
from crawlmill.jobs.distill.starter_domains import train_domains
from crawlmill.models.fetch import MINILM, fetch_folder
from crawlmill.models.taxonomies import TAXONOMIES
from crawlmill.stages.domains.settings import DomainSettings
from crawlmill.stages.domains.stage import build_domains

FOLDER = WORK / "domains"
LABELS = ["input_topic", "input_format"]
TUNING = {"max_tokens": 128, "epochs": 3}  # less than the defaults, for a CPU: half an hour


@cache
def text_store() -> Path:
    crawlmill.run(TEXTS, FOLDER / "store", recipe="label-only")
    return FOLDER / "store"


@cache
def _lessons() -> Lessons:
    return read_lessons(Corpus.open(Store.open(text_store()), {}), LABELS, [], 10_000)


def _student(kind: str) -> Path:
    if not (FOLDER / kind).exists():
        tuning = TUNING if kind == "encoder" else {}
        crawlmill.distill_domains(text_store(), LABELS, FOLDER / kind, student=kind, **tuning)
    return FOLDER / kind


def _held_out(count: int | None = None) -> pa.Table:
    texts, urls = _lessons().pages.take(_lessons().test.places[:count])
    columns = {"text": texts, "url": urls}
    return pa.table([columns.get(f.name, pa.nulls(len(texts), f.type)) for f in RECORD_SCHEMA], RECORD_SCHEMA)


def _stage(model: Path):
    return build_domains(DomainSettings(topic=str(model), format=str(model)))


def students() -> Iterator[Line]:
    """The shipped starter models have seen every page, so they are built again without the held-out hosts."""
    lessons = _lessons()
    [stage], test = lessons.stages, lessons.test
    texts, urls = (each.to_pylist() for each in lessons.pages.take(stage.places))
    pages = [{"text": text, "url": url} for text, url in zip(texts, urls, strict=True)]
    for head, targets in stage.targets.items():
        for page, row in zip(pages, targets[stage.places], strict=True):
            page |= {f"{head}_id": row.argmax(), f"{head}_confidence": row.max()}
    reports = {
        kind: json.loads((_student(kind) / REPORT).read_text())["heads"] for kind in ("linear", "encoder")
    }
    for head, starter in train_domains(pages).items():
        targets, found = test.targets[head][test.places], starter.predict(*lessons.pages.take(test.places))
        agrees = np.take(starter.labels, found.argmax(axis=1)) == np.take(
            TAXONOMIES[head], targets.argmax(axis=1)
        )
        is_confident = targets.max(axis=1) >= CONFIDENT
        shares = {kind: report[head]["confident"]["accuracy"] for kind, report in reports.items()}
        figures = ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items())
        figures += f", starter {agrees[is_confident].mean():.1%}, on {is_confident.sum()} confident labels"
        yield Line(f"Best student's agreement, {head}", figures, 100 * max(shares.values()), "%")


def encoder() -> Iterator[Line]:
    from transformers import pipeline

    rows, options = _held_out(128), {"truncation": True, "max_length": TUNING["max_tokens"]}
    pages = [f"{row['url']}\n\n{row['text']}" for row in rows.to_pylist()]
    both = [
        pipeline("text-classification", fetch_folder(MINILM), model_kwargs={"num_labels": 24}) for _ in LABELS
    ]
    theirs = cpu_seconds(lambda: [each(pages, **options) for each in both])
    for precision, setting in (("the default precision", ""), ("float32", "1")):
        os.environ["CRAWLMILL_FLOAT32"] = setting
        ours = cpu_seconds(partial(_stage(_student("encoder")), rows))
        figures = f"{len(rows) / ours:.1f} against {len(rows) / theirs:.1f} pages/s"
        yield Line(
            f"Encoder stage in {precision}, against two pipelines", figures, theirs / ours, "×", at_least=2
        )
    del os.environ["CRAWLMILL_FLOAT32"]


def cascade() -> Iterator[Line]:
    if not (FOLDER / "cascade").exists():
        crawlmill.distill_cascade(text_store(), _student("encoder"), FOLDER / "cascade", agreement=0.98)
    report, rows = json.loads((FOLDER / "cascade" / REPORT).read_text()), _held_out(400)
    slow, quick = (cpu_seconds(partial(_stage(FOLDER / name), rows)) for name in ("encoder", "cascade"))
    shares = ", ".join(f"{head} {share:.1%}" for head, share in report["agreement"].items())
    figures = f"{report['deferred']:.0%} deferred; agreement {shares}"
    yield Line("Cascade set to 98% agreement, against its encoder", figures, slow / quick, "×", at_least=2)


def relabelling() -> Iterator[Line]:
    store, model, names = text_store(), _student("linear"), iter(range(100))

    def label() -> None:
        crawlmill.label(store, model, name=(name := f"run{os.getpid()}_{next(names)}"), workers=1)
        crawlmill.remove_label(store, name)

    pages = Corpus.open(Store.open(store), {}).rows
    rate = pages / 1000 / cpu_seconds(label)
    yield Line(
        "`label` with a linear student of two heads", f"{pages:,} pages, loading included", rate, "k pages/s"
    )
