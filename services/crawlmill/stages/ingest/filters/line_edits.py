"""Steps 18 to 26: remove lines and phrases of boilerplate, and drop a document that loses too much."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.rows import STRING
from crawlmill.stages.ingest.filters.measures import share
from crawlmill.stages.ingest.filters.settings import LineEditSettings
from crawlmill.stages.ingest.filters.survivors import Survivors
from crawlmill.text.buffers import Integers
from crawlmill.text.counts import Counts, count, count_occurrences
from crawlmill.text.lines import WHITESPACE, join_lines, split_lines, sum_by_text

_NEVER = r"\b\B"


class LineEdits:
    def __init__(self, settings: LineEditSettings, dclm_defects: bool) -> None:
        self._settings = settings
        counted = _any_of(map(re.escape, settings.counter_words))
        self._counter = re.compile(rf"\W*+\d[\d,.]*+[kmb]?\s++{counted}\W*+")
        anywhere, at_end, at_start = (
            _any_of(_phrase_pattern(phrase, dclm_defects) for phrase in phrases)
            for phrases in (settings.phrases_anywhere, settings.phrases_at_end, settings.phrases_at_start)
        )
        self._any_phrase = _any_of([anywhere, at_end, at_start])
        self._phrase_edits = [
            re.compile(edit, re.IGNORECASE)
            for edit in (rf"\s?{anywhere}", rf"\s?{at_end}$", rf"^{at_start}\s?")
        ]

    def __call__(self, survivors: Survivors) -> None:
        lines, firsts = split_lines(survivors.texts)
        counts = count(lines)
        keeps = self._lines_to_keep(lines, counts)
        texts = pc.utf8_trim(join_lines(lines, firsts, keeps), WHITESPACE)

        is_short = keeps & (counts.words > 0) & (counts.words <= self._settings.max_phrase_line_words)
        has_phrase = np.zeros(len(lines), np.bool_)
        has_phrase[is_short] = pc.match_substring_regex(
            lines.filter(is_short), self._any_phrase, ignore_case=True
        ).to_numpy(False)
        to_edit = sum_by_text(has_phrase, firsts) > 0
        if to_edit.any():
            edited = [self._remove_phrases(text) for text in texts.filter(to_edit).to_pylist()]
            texts = pc.replace_with_mask(texts, to_edit, pa.array(edited, STRING))

        survivors.texts = texts
        self._drop_losers(survivors, sum_by_text(counts.plain_words, firsts))

    def _lines_to_keep(self, lines: pa.Array, counts: Counts) -> NDArray[np.bool_]:
        """Steps 19 to 22. DCLM strips the text between them, which changes none of their decisions."""
        lengths = counts.characters - count_occurrences(lines, "\n")
        keeps: NDArray[np.bool_] = (lengths == 0) | (
            (share(counts.uppercase, lengths) <= self._settings.max_uppercase)
            & (share(counts.digits, lengths) <= self._settings.max_digits)
            & (counts.words >= self._settings.min_line_words)
        )
        # A counter has letters in two words at most, as in "2k likes".
        maybe_counter = keeps & (counts.digits > 0) & (counts.words_with_letter <= 2)
        candidates = lines.filter(maybe_counter).to_pylist()
        keeps[maybe_counter] = [not self._counter.fullmatch(line.lower()) for line in candidates]
        return keeps

    def _remove_phrases(self, text: str) -> str:
        """Steps 23 to 25. Each strips the text, which can bring a phrase to the edge of its line."""
        most = self._settings.max_phrase_line_words
        for pattern in self._phrase_edits:
            lines = []
            for line in text.split("\n"):
                if 0 < len(line.split(maxsplit=most)) <= most:
                    line = pattern.sub("", line)
                    if not line.strip():
                        continue
                lines.append(line)
            text = "\n".join(lines).strip()
        return text

    def _drop_losers(self, survivors: Survivors, words_before: Integers) -> None:
        after = count(survivors.texts)
        is_empty = (after.characters == 0) | (words_before == 0)
        stays = survivors.drop_where("empty_after_line_edits", is_empty, lambda _: "no word is left")
        before, removed = words_before[stays], (words_before - after.plain_words)[stays]
        survivors.drop_where(
            "too_much_boilerplate",
            removed / before > self._settings.max_removed_words,
            lambda place: f"line edits removed {removed[place]} of {before[place]} words",
        )


def _any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns) or _NEVER})"


def _phrase_pattern(phrase: str, dclm_defects: bool) -> str:
    """Means the same to Arrow as to Python, which alone takes the Turkish letters for cases of i."""
    pattern = re.escape(phrase).replace("i", "[iİı]")
    return pattern.replace(r"\.", ".") if dclm_defects else pattern  # DCLM forgets to escape its phrases
