"""Builds and measures the three starter models. models/starter/README.md is their card."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import orjson
import pyarrow as pa

from crawlmill.core.errors import UsageError
from crawlmill.core.ranks import spearman
from crawlmill.jobs.distill.auc import auc
from crawlmill.jobs.distill.fit import Example, host_folds
from crawlmill.jobs.distill.starter_domains import Agreement, build_domain_models
from crawlmill.jobs.distill.starter_quality import (
    Separation,
    benchmark_kinds,
    scores,
    separation,
    train_quality,
)
from crawlmill.models.fetch import STARTER_MODELS

log = logging.getLogger(__name__)

LABELLED_FIELDS = ("url", "text", "topic_id", "topic_confidence", "format_id", "format_confidence")
CHOICE_FIELDS = ("query", "choices", "gold")
BENCHMARK_FIELDS = {
    **dict.fromkeys(("hellaswag", "piqa", "mmlu", "arc_challenge", "arc_easy", "boolq"), CHOICE_FIELDS),
    "squad": ("context",),
}
SOURCES = {"Dolly": "dolly", "ELI5": "eli5"}


@dataclass(frozen=True)
class StarterReport:
    agreement: dict[str, Agreement]  # by taxonomy
    separation: dict[str, Separation]  # by kind of text not trained on
    length_correlation: float  # Spearman's, between held-out pages' scores and lengths
    human_auc: float  # on DCLM's quality annotations


def distill_starter(data: Path, output: Path) -> StarterReport:
    labelled = read_records(data, "text/weborganizer-*", LABELLED_FIELDS)
    pages = labelled + read_records(data, "text/c4.*", ("url", "text"))
    answered = {
        name: [row["text"] for row in read_records(data, f"positives/{stem}.*", ("text",))]
        for name, stem in SOURCES.items()
    }
    kinds = benchmark_kinds(
        {name: read_records(data, f"evals/{name}.*", fields) for name, fields in BENCHMARK_FIELDS.items()}
    )
    judged = read_records(data, "labelled/dclm_human_quality.*", ("text", "label"))
    other_corpus = [row["text"] for row in read_records(data, "labelled/en_ginco.*", ("text",))]
    output.mkdir(parents=True, exist_ok=True)

    log.info("Training the quality model.")
    held_out = host_folds(pages, 5) == 0
    web = [page["text"] for page in compress(pages, held_out)]
    other_hosts = list(compress(pages, ~held_out))

    def answers_except(left_out: str | None) -> list[str]:
        return [text for name, texts in answered.items() if name != left_out for text in texts]

    trial = train_quality(answers_except(None), other_hosts)
    separations = {kind: separation(trial, texts, web, other_corpus) for kind, texts in kinds.items()}
    for name, texts in answered.items():
        separations[f"{name}, left out"] = separation(
            train_quality(answers_except(name), other_hosts), texts, web, other_corpus
        )
    quality = train_quality(answers_except(None), pages)
    good, bad = (
        scores(quality, [row["text"] for row in judged if row["label"] == label]) for label in (1, 0)
    )

    log.info("Training the topic and format models.")
    domains = build_domain_models(labelled)
    for name, model in {"quality": quality, **{axis: model for axis, (model, _) in domains.items()}}.items():
        model.save(output / STARTER_MODELS[f"starter/{name}"])
    return StarterReport(
        agreement={axis: agreement for axis, (_, agreement) in domains.items()},
        separation=separations,
        length_correlation=spearman(scores(trial, web), list(map(len, web))) or 0,
        human_auc=auc(good, bad),
    )


def read_records(data: Path, pattern: str, fields: Sequence[str]) -> list[Example]:
    remedy = "Lay the data out as the starter models' card describes."
    records: list[Example] = []
    for path in sorted(data.glob(pattern)):
        try:
            with pa.input_stream(path) as file:
                rows = map(orjson.loads, file.read().splitlines())
                records += ({field: row[field] for field in fields} for row in rows)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(
                path, f"it is not JSON lines with {', '.join(fields)} ({error})", remedy
            ) from error
    if not records:
        raise UsageError(data / pattern, "no record was found there", remedy)
    return records
