"""Steps 10 to 17: Gopher's rules, as a table. The first rule that a document fails names its drop reason."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from crawlmill.stages.ingest.filters.measures import (
    Measurer,
    Measures,
    lines,
    ngrams,
    paragraphs,
    stop_words,
    words,
)
from crawlmill.stages.ingest.filters.settings import HeuristicSettings
from crawlmill.stages.ingest.filters.survivors import Survivors
from crawlmill.text.stop_words import StopWords


class Rule(NamedTuple):
    reason: str
    measurer: Measurer
    measure: str
    most: float = math.inf
    least: float = -math.inf

    def describe(self, value: float) -> str:
        limit = f"above {self.most:g}" if value > self.most else f"below {self.least:g}"
        return f"{self.measure}: {value:g}, {limit}"


def gopher_rules(s: HeuristicSettings) -> list[Rule]:
    stops = partial(stop_words, wanted=StopWords(s.stop_words), enough=s.min_stop_words)
    grams = partial(ngrams, max_n=max([2, *s.max_top_ngram_characters, *s.max_repeated_ngram_characters]))
    # fmt: off
    return [
        Rule("too_few_words", words, "words", least=s.min_words),
        Rule("too_many_words", words, "words", s.max_words),
        Rule("words_too_short", words, "mean word length", least=s.min_mean_word_length),
        Rule("words_too_long", words, "mean word length", s.max_mean_word_length),
        Rule("too_many_symbols", words, "symbols per word", s.max_symbols_per_word),
        Rule("too_many_bullet_lines", lines, "share of lines with a bullet", s.max_bullet_lines),
        Rule("too_many_ellipsis_lines", lines, "share of lines ending in an ellipsis", s.max_ellipsis_lines),
        Rule("too_many_non_words", words, "share of words without a letter", s.max_words_without_letter),
        Rule("too_few_stop_words", stops, "stop words", least=s.min_stop_words),
        Rule("repeated_lines", lines, "share of lines repeated", s.max_repeated_lines),
        Rule("repeated_paragraphs", paragraphs, "share of paragraphs repeated", s.max_repeated_paragraphs),
        Rule("repeated_lines", lines, "share of characters in repeated lines",
             s.max_repeated_line_characters),
        Rule("repeated_paragraphs", paragraphs, "share of characters in repeated paragraphs",
             s.max_repeated_paragraph_characters),
        *ngram_rules(s, grams),
    ]
    # fmt: on


def ngram_rules(s: HeuristicSettings, measurer: Measurer) -> Iterator[Rule]:
    for n, most in sorted(s.max_top_ngram_characters.items()):
        yield Rule("dominant_ngram", measurer, f"share of characters in the top {n}-gram", most)
    for n, most in sorted(s.max_repeated_ngram_characters.items()):
        yield Rule("repeated_ngrams", measurer, f"share of characters in repeated {n}-grams", most)


class Heuristics:
    """Runs a measurer when a rule first needs it, and so only on the documents that got that far."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def __call__(self, survivors: Survivors) -> None:
        known: Measures = {}
        for rule in self._rules:
            if rule.measure not in known:
                known |= rule.measurer(survivors.texts)
            values = known[rule.measure]
            if failing := np.flatnonzero((values < rule.least) | (values > rule.most)).tolist():
                stays = survivors.drop(
                    rule.reason, {place: rule.describe(values[place]) for place in failing}
                )
                known = {name: measured[stays] for name, measured in known.items()}
