"""FineWeb's filters as datatrove applies them, which measure otherwise than DCLM's of the same names."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import STRING
from crawlmill.stages.ingest.filters.heuristics import Heuristics, Rule, ngram_rules
from crawlmill.stages.ingest.filters.measures import Measures, share
from crawlmill.stages.ingest.filters.settings import HeuristicSettings, Share
from crawlmill.stages.ingest.filters.steps import parts
from crawlmill.stages.ingest.filters.survivors import Step, Survivors
from crawlmill.text.counts import count, count_occurrences
from crawlmill.text.later_repeats import measure_later_repeats
from crawlmill.text.lines import WHITESPACE, split_lines, sum_by_text

_GOPHER = HeuristicSettings()
_POLICIES = (
    "terms of use",
    "privacy policy",
    "cookie policy",
    "uses cookies",
    "use of cookies",
    "use cookies",
)
# Close to spaCy's English tokens, by which FineWeb's limits were set.
_TOKEN = re.compile(
    r"""(?:https?://|www\.)\S*[\w/] | ^[\w.+-]+@\w[\w.-]*\w
    | (?:[A-Za-z]\.){2,} | ^(?:Mrs?|Ms|Dr|St|Inc|vs|Jr|Co|Corp|Ltd|Prof|[A-Za-z])\.(?!\w)
    | ^[A-Za-z]+?(?=n['’]t\b) | n['’]t\b | (?<=\w)['’](?:s|re|ve|ll|d|m)\b
    | [@.]?\w+(?:(?:[.,:/]\d|\.[a-z]|&\w|['’](?!(?:s|re|ve|ll|d|m)\b)\w)\w*)* | \.{2,} | -{2,} | \S""",
    re.VERBOSE,
)
_split_chunk = lru_cache(1 << 15)(_TOKEN.findall)


def _tokens(text: str) -> list[str]:
    return [*chain.from_iterable(map(_split_chunk, text.split()))]


def _words(texts: pa.Array) -> Measures:
    lists = pa.array(map(_tokens, texts.to_pylist()), pa.large_list(STRING))
    coded, firsts = lists.values.dictionary_encode(), lists.offsets.to_numpy()
    ids, kinds = coded.indices.to_numpy().astype(np.int64), coded.dictionary
    lengths, characters = count(kinds).characters[ids], count(texts).characters
    is_word, total = parts.matches(kinds, r"[^\pP\pC$+<=>^`|~]")[ids], np.diff(firsts)
    words = sum_by_text(is_word, firsts)
    top, repeated = measure_later_repeats(ids, lengths, firsts, 10)
    stops = pc.index_in(pa.array(_GOPHER.stop_words, STRING), kinds).drop_null().to_pylist()
    ellipses = count_occurrences(texts, "...") + count_occurrences(texts, "…")
    return {
        "words": words,
        "mean word length": share(sum_by_text(lengths * is_word, firsts), words),
        "hashes or ellipses per word": share(np.maximum(count_occurrences(texts, "#"), ellipses), total),
        "share of words with a letter": share(
            sum_by_text(count(kinds).words_with_letter[ids], firsts), total
        ),
        "different stop words": sum(
            (sum_by_text(ids == stop, firsts) > 0 for stop in stops), np.zeros(len(texts))
        ),
        **{f"share of characters in the top {n}-gram": share(top[n], characters) for n in range(2, 5)},
        **{
            f"share of characters in repeated {n}-grams": share(repeated[n], characters) for n in range(5, 11)
        },
    }


def _by_text(measure: Callable[[str], dict[str, float]]) -> Callable[[pa.Array], Measures]:
    def measurer(texts: pa.Array) -> Measures:
        found = [*map(measure, texts.to_pylist())]
        return {title: np.array([each[title] for each in found]) for title in measure("")}

    return measurer


def _later_characters(pieces: list[str]) -> int:
    """Of every copy but the first."""
    return sum(map(len, pieces)) - sum(map(len, {*pieces}))


def _segments(text: str) -> dict[str, float]:
    found = {}
    for kind, pieces in (("paragraphs", re.split("\n\n+", text.strip())), ("lines", re.split("\n+", text))):
        found[f"share of {kind} repeated"] = (len(pieces) - len({*pieces})) / len(pieces)
        found[f"share of characters in repeated {kind}"] = _later_characters(pieces) / max(len(text), 1)
    lines = [*map(str.strip, text.splitlines())] or [""]
    found["share of lines with a bullet"] = sum(line.startswith(("•", "-")) for line in lines) / len(lines)
    found["share of lines ending in an ellipsis"] = sum(line.endswith(("...", "…")) for line in lines) / len(
        lines
    )
    return found


def _lines(text: str) -> dict[str, float]:
    lines, breaks = [line for line in text.split("\n") if line.strip()] or [" "], text.count("\n")
    return {
        "share of lines that end a sentence": sum(line[-1] in ".!?。！？‼⁇⁈⁉।؟۔" for line in lines)
        / len(lines),
        "share of short lines": sum(len(line) <= 30 for line in lines) / len(lines),
        "share of characters in repeated lines": _later_characters(lines) / max(len(text) - breaks, 1),
        "newlines per word": breaks / max(len(_tokens(text)), 1),
    }


def fineweb_gopher_filter(min_words_with_letter: Share = 0.8) -> Step:
    segments, s = _by_text(_segments), _GOPHER
    # fmt: off
    return Heuristics([
        Rule("repeated_paragraphs", segments, "share of paragraphs repeated", s.max_repeated_paragraphs),
        Rule("repeated_paragraphs", segments, "share of characters in repeated paragraphs",
             s.max_repeated_paragraph_characters),
        Rule("repeated_lines", segments, "share of lines repeated", s.max_repeated_lines),
        Rule("repeated_lines", segments, "share of characters in repeated lines", s.max_repeated_line_characters),
        *ngram_rules(s, _words),
        Rule("too_few_words", _words, "words", least=s.min_words),
        Rule("too_many_words", _words, "words", s.max_words),
        Rule("words_too_short", _words, "mean word length", least=s.min_mean_word_length),
        Rule("words_too_long", _words, "mean word length", s.max_mean_word_length),
        Rule("too_many_symbols", _words, "hashes or ellipses per word", s.max_symbols_per_word),
        Rule("too_many_bullet_lines", segments, "share of lines with a bullet", s.max_bullet_lines),
        Rule("too_many_ellipsis_lines", segments, "share of lines ending in an ellipsis", s.max_ellipsis_lines),
        Rule("too_many_non_words", _words, "share of words with a letter", least=min_words_with_letter),
        Rule("too_few_stop_words", _words, "different stop words", least=s.min_stop_words),
    ])
    # fmt: on


def fineweb_c4_filter(min_line_words: int = 3, min_sentences: int = 5) -> Step:
    """C4's rules without the one on a line's last character. Lines are stripped, and empty ones go."""

    def apply(survivors: Survivors) -> None:
        lines, firsts = split_lines(survivors.texts)
        lines = pc.utf8_trim(lines, WHITESPACE)
        is_read = (count(lines).words >= min_line_words) & parts.has_no_word_above(lines, 1000)
        lines = pc.replace_substring_regex(lines, parts.CITATION, "")
        is_filler = is_read & parts.matches(lines, "lorem ipsum", ignore_case=True)
        is_read &= ~parts.matches(lines, "javascript", ignore_case=True)
        is_banned = sum_by_text(is_filler | is_read & parts.matches(lines, r"\{"), firsts) > 0
        keeps = is_read & ~parts.matches(lines, parts.any_of(_POLICIES), ignore_case=True)
        sentences = sum_by_text(parts.count_sentences(lines) * keeps, firsts)
        kept = pa.LargeListArray.from_arrays(
            np.append(0, sum_by_text(keeps, firsts).cumsum()), lines.filter(keeps)
        )
        survivors.texts = pc.utf8_trim(pc.binary_join(kept, pa.scalar("\n", STRING)), WHITESPACE)
        sentences = sentences[
            survivors.drop_where("banned_substring", is_banned, lambda _: "lorem ipsum, or a brace")
        ]
        survivors.drop_where(
            "page_length", sentences < min_sentences, lambda place: f"sentences: {sentences[place]}"
        )

    return apply


def fineweb_quality_filter(
    min_punctuated_lines: Share = 0.12,
    max_short_lines: Share = 0.67,
    max_repeated_line_characters: Share = 0.01,
    max_newlines_per_word: float = 0.3,
) -> Step:
    lines = _by_text(_lines)
    return Heuristics(
        [
            Rule(
                "too_few_sentence_ends",
                lines,
                "share of lines that end a sentence",
                least=min_punctuated_lines,
            ),
            Rule("too_many_short_lines", lines, "share of short lines", max_short_lines),
            Rule(
                "repeated_lines", lines, "share of characters in repeated lines", max_repeated_line_characters
            ),
            Rule("too_many_newlines", lines, "newlines per word", max_newlines_per_word),
        ]
    )
