"""DCLM's enrichers, by its names and with its arguments. Each leaves a value for later steps."""

from statistics import fmean
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import STRING
from crawlmill.models.classifier import Classifier, likeliest
from crawlmill.models.fetch import BUILT_IN_DETECTOR
from crawlmill.models.load import load_classifier
from crawlmill.models.ngram_model import load_perplexity
from crawlmill.models.scorer import scorer_from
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
        found = _languages(
            classifier, pc.replace_substring(survivors.texts, "\n", "") if model_filename else survivors.texts
        )
        survivors.note("language", (name for name, _ in found))
        survivors.remember(f"{key_prefix}_{model}", (dict([each]) for each in found))

    return apply


def detect_lang_paragraph_enricher(
    model: Literal["fasttext", "langdetect"],
    tokenizer: Literal["blingfire", "nltk"] = "blingfire",
    model_filename: str | None = None,
    key_prefix: str = "language_id_paragraph",
    overwrite: bool = False,
) -> Step:
    """Despite its name, it goes by sentences."""
    classifier = load_classifier(model_filename or BUILT_IN_DETECTOR)

    def apply(survivors: Survivors) -> None:
        lists = parts.split_sentences(survivors.texts)
        has_words = parts.matches(sentences := lists.flatten(), r"[^\s[:punct:]]")
        owners = pc.list_parent_indices(lists).filter(has_words).to_pylist()
        certainties: list[dict[str, list[float]]] = [{} for _ in range(len(survivors))]
        for owner, (name, certainty) in zip(
            owners, _languages(classifier, sentences.filter(has_words)), strict=True
        ):
            certainties[owner].setdefault(name, []).append(certainty)
        summaries = (
            {
                name: {"average_probability": fmean(each), "number_of_sentences": len(each)}
                for name, each in page.items()
            }
            for page in certainties
        )
        survivors.remember(f"{key_prefix}_{model}", summaries)

    return apply


def _languages(classifier: Classifier, texts: pa.Array) -> list[tuple[str, float]]:
    names, certainties = likeliest(classifier, texts, pa.nulls(len(texts), STRING))
    return list(zip(names, certainties.tolist(), strict=True))


def ken_lm_perplexity_enricher(
    model_filename: str, tokenizer_filename: str, key: str = "kenlm_perplexity", overwrite: bool = False
) -> Step:
    perplexity = load_perplexity(model_filename, tokenizer_filename)
    return lambda survivors: survivors.remember(key, perplexity(survivors.texts))


def classify_fasttext_hq_prob_enricher(
    model_filename: str, key: str = "fasttext_hq_prob", overwrite: bool = False
) -> Step:
    scorer = scorer_from(load_classifier(model_filename, "quality"), model_filename, None)
    return lambda survivors: survivors.remember(key, scorer(survivors.texts, survivors.urls).tolist())
