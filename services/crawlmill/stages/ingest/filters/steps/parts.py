"""What steps are made of. The first three are for users' own steps too, as `crawlmill.steps`."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.rows import STRING
from crawlmill.models.fetch import fetch
from crawlmill.stages.ingest.filters.heuristics import Heuristics, Rule
from crawlmill.stages.ingest.filters.lists import read_list
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.text.buffers import Integers
from crawlmill.text.counts import count, count_occurrences
from crawlmill.text.lines import WHITESPACE, join_lines, split_lines
from crawlmill.text.repetition import count_unicode_words

Splitter = Literal["fasttext", "uniseg", "split"]
Location = Literal["any", "prefix", "suffix"]
Mask = NDArray[np.bool_]

CITATION = r"\[(?:\d*|edit|citation needed)\]"
# The end of one sentence and the start of the next. An initial ends none.
_BETWEEN_SENTENCES = r"""((?:[^\s.]{3}|[a-z\d]|\S[!?])[.!?]*[.!?]["'”’)\]]*)\s+([^\sa-z])"""


def keep_if(reason: str, test: Callable[[str, str | None], object]) -> Step:
    """Drops a document for this reason unless `test` of its text and URL is true."""

    def apply(survivors: Survivors) -> None:
        survivors.drop(
            reason, {n: "it failed that test" for n, each in enumerate(_pages(survivors)) if not test(*each)}
        )

    return apply


def edit(change: Callable[[str, str | None], str]) -> Step:
    """Replaces each text by `change` of it and its URL."""
    return lambda survivors: set_texts(
        survivors, pa.array([change(*each) for each in _pages(survivors)], STRING)
    )


def score(column: str, measure: Callable[[str, str | None], float]) -> Step:
    """Keeps `measure` of each text and URL as a column."""
    return lambda survivors: survivors.remember(column, (float(measure(*each)) for each in _pages(survivors)))


def within(
    reason: str,
    title: str,
    measure: Callable[[pa.Array], Any],
    least: float = -math.inf,
    most: float | None = None,
) -> Step:
    rule = Rule(
        reason,
        lambda texts: {title: np.asarray(measure(texts))},
        title,
        math.inf if most is None else most,
        least,
    )
    return Heuristics([rule])


def lines_where(keeps: Callable[[pa.Array], Mask]) -> Step:
    """`keeps` gets the lines without their newlines. Empty ones always stay, and the text is stripped."""

    def apply(survivors: Survivors) -> None:
        lines, firsts = split_lines(survivors.texts)
        bare = pc.ascii_rtrim(lines, "\n")
        stays = keeps(bare) | (pc.binary_length(bare).to_numpy() == 0)
        set_texts(survivors, pc.utf8_trim(join_lines(lines, firsts, stays), WHITESPACE))

    return apply


def set_texts(survivors: Survivors, texts: pa.Array) -> None:
    survivors.texts = pc.fill_null(texts, "")
    survivors.drop_where("empty_after_edits", count(survivors.texts).words == 0, lambda _: "no text is left")


def matches(texts: pa.Array, pattern: str, ignore_case: bool = False) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern, ignore_case=ignore_case).to_numpy(False))


def has_no_word_above(lines: pa.Array, length: int) -> Mask:
    found: Mask = pc.binary_length(lines).to_numpy() <= length
    found[~found] = [
        max(map(len, line.split()), default=0) <= length for line in lines.filter(~found).to_pylist()
    ]
    return found


def banned(banlist: str | list[str] | None, file: str | None, keeps_case: bool) -> list[str]:
    given = filter(None, [banlist] if isinstance(banlist, str) else banlist or [])
    return [
        *(given if keeps_case else map(str.lower, given)),
        *(read_list(fetch(file), keeps_case) if file else ()),
    ]


def any_of(terms: Iterable[str], location: Location = "any", whole_words: bool = False) -> str:
    """A pattern for Arrow, in which the terms are literal."""
    choices = "|".join(map(re.escape, terms)) or r"\b\B"
    before = "^" if location == "prefix" else r"(?:^|[^\pL\pN_])" * whole_words  # Arrow's \b knows only ASCII
    after = "$" if location == "suffix" else r"(?:$|[^\pL\pN_])" * whole_words
    return f"{before}(?:{choices}){after}"


def count_words(texts: pa.Array, model: Splitter, ignore_punctuation: bool) -> Integers:
    if model == "uniseg":
        return count_unicode_words(texts, ignore_punctuation)
    if ignore_punctuation:
        return count(texts).plain_words
    # fastText adds a token for each newline.
    return count(texts).words + count_occurrences(texts, "\n") * (model == "fasttext")


def count_sentences(texts: pa.Array) -> Integers:
    return np.asarray(pc.count_substring_regex(texts, _BETWEEN_SENTENCES).to_numpy() + 1)


def split_sentences(texts: pa.Array) -> pa.Array:
    """A list for each text."""
    return pc.split_pattern(pc.replace_substring_regex(texts, _BETWEEN_SENTENCES, "\\1\x1e\\2"), "\x1e")


def _pages(survivors: Survivors) -> Iterable[tuple[str, str | None]]:
    return zip(survivors.texts.to_pylist(), survivors.urls.to_pylist(), strict=True)
