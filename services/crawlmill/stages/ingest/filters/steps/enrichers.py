"""DCLM's enrichers, by its names and with its arguments. Each leaves a value for later steps."""

from typing import Literal

import pyarrow.compute as pc

from crawlmill.models.load import load_classifier
from crawlmill.models.scorer import scorer_from
from crawlmill.stages.ingest.filters.settings import BUILT_IN_DETECTOR
from crawlmill.stages.ingest.filters.steps import parts
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.text.counts import count_occurrences
from crawlmill.text.segments import measure_segments


def word_counter_enricher(
    key: str = "word_count",
    ignore_punctuation: bool = True,
    model: parts.Splitter = "fasttext",
    ignore_whitespace: Literal[True] = True,
    overwrite: bool = False,
) -> Step:
    return lambda survivors: survivors.remember(
        key, parts.count_words(survivors.texts, model, ignore_punctuation).tolist()
    )


def line_counter_enricher(
    paragraph_end: Literal["\n", "\n\n"] = "\n",
    remove_empty: bool = True,
    key: str = "num_lines",
    overwrite: bool = False,
) -> Step:
    def apply(survivors: Survivors) -> None:
        texts = survivors.texts
        found = (
            measure_segments(texts, paragraph_end).total
            if remove_empty
            else count_occurrences(texts, paragraph_end) + 1
        )
        survivors.remember(key, found.tolist())

    return apply


def detect_lang_whole_page_enricher(
    model: Literal["fasttext", "langdetect"],
    model_filename: str | None = None,
    key_prefix: str = "language_id_whole_page",
    seed: int | None = None,
    overwrite: bool = False,
) -> Step:
    """Without a model's file, Resiliparse's detector stands in."""
    classifier = load_classifier(model_filename or BUILT_IN_DETECTOR)

    def apply(survivors: Survivors) -> None:
        texts = pc.replace_substring(survivors.texts, "\n", "") if model_filename else survivors.texts
        probabilities = classifier.predict(texts, survivors.urls)
        survivors.note(
            "language", names := [classifier.labels[best] for best in probabilities.argmax(axis=1)]
        )
        found = zip(names, probabilities.max(axis=1).tolist(), strict=True)
        survivors.remember(f"{key_prefix}_{model}", ({name: certainty} for name, certainty in found))

    return apply


def classify_fasttext_hq_prob_enricher(
    model_filename: str, key: str = "fasttext_hq_prob", overwrite: bool = False
) -> Step:
    scorer = scorer_from(load_classifier(model_filename, "quality"), model_filename, None)
    return lambda survivors: survivors.remember(key, scorer(survivors.texts, survivors.urls).tolist())
