"""DCLM's modifiers, by its names and with its arguments."""

import re
from itertools import chain
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt

from crawlmill.stages.ingest.filters.cleanup import Cleanup
from crawlmill.stages.ingest.filters.line_edits import LineEdits
from crawlmill.stages.ingest.filters.settings import CleanupSettings, LineEditSettings, Share
from crawlmill.stages.ingest.filters.steps import parts
from crawlmill.stages.ingest.filters.steps.parts import Location, Mask, edit, lines_where, matches
from crawlmill.stages.ingest.filters.survivors import Step
from crawlmill.text.counts import count
from crawlmill.text.lines import WHITESPACE

_NO_EDITS = {"max_uppercase": 1, "max_digits": 1, "min_line_words": 0, "max_removed_words": 1}
_NO_WORDS = dict.fromkeys(["counter_words", "phrases_anywhere", "phrases_at_end", "phrases_at_start"], ())


def _line_edit(**settings: object) -> Step:
    return LineEdits(
        LineEditSettings().model_copy(update={**_NO_EDITS, **_NO_WORDS, **settings}), dclm_defects=True
    )


def uppercase_ratio_line_modifier(max_ratio: Share = 0.5) -> Step:
    return _line_edit(max_uppercase=max_ratio)


def numeric_ratio_line_modifier(max_ratio: Share = 1) -> Step:
    return _line_edit(max_digits=max_ratio)


def counter_line_modifier() -> Step:
    return _line_edit(counter_words=LineEditSettings().counter_words)


def line_length_modifier(min_length: int = 0, max_length: float = 1e9) -> Step:
    return lines_where(lambda lines: (min_length <= (words := count(lines).words)) & (words <= max_length))


def substring_line_modifier(
    banlist: str | list[str],
    case_sensitive: bool = False,
    location: Location = "any",
    max_length: int | None = None,
    remove_substring_only: bool = False,
) -> Step:
    phrases, most = parts.banned(banlist, None, case_sensitive), max_length or 2**31
    if remove_substring_only and not case_sensitive:
        setting = {"any": "phrases_anywhere", "prefix": "phrases_at_start", "suffix": "phrases_at_end"}[
            location
        ]
        return _line_edit(**{setting: phrases, "max_phrase_line_words": most})
    pattern = parts.any_of(phrases, location)
    if remove_substring_only:
        cut = re.compile(pattern).sub

        def left_of(line: str) -> list[str]:
            rest = cut("", line) if len(line.split()) <= most else line
            return [rest] if rest.strip() or rest == line else []

        return edit(lambda text, _: "\n".join(chain.from_iterable(map(left_of, text.split("\n")))).strip())
    return lines_where(
        lambda lines: ~matches(lines, pattern, not case_sensitive) | (count(lines).words > most)
    )


def punctuation_line_modifier(remove_ellipses: bool = False) -> Step:
    def keeps(lines: pa.Array) -> Mask:
        ends = pc.utf8_slice_codeunits(pc.utf8_rtrim(lines, WHITESPACE), -3)
        return matches(ends, '[.!?"…]$') & ~(matches(ends, r"\.\.\.|…$") & remove_ellipses)

    return lines_where(keeps)


def word_length_modifier(
    max_length: PositiveInt = 1000, model: Literal["split", "fasttext"] = "split"
) -> Step:
    return lines_where(lambda lines: parts.has_no_word_above(lines, max_length))


def newline_removal_modifier(max_consecutive: PositiveInt = 2) -> Step:
    return Cleanup(
        CleanupSettings.model_construct(remove_urls=False, max_newlines=max_consecutive), dclm_defects=True
    )


def url_removal_modifier(tlds_filepath: str | None = None) -> Step:
    """With our own copy of IANA's list."""
    return Cleanup(CleanupSettings(max_newlines=None), dclm_defects=True)


def citation_removal_modifier() -> Step:
    return lambda survivors: parts.set_texts(
        survivors, pc.replace_substring_regex(survivors.texts, parts.CITATION, "")
    )


def within_page_dedup(granularity: Literal["line", "paragraph"] = "line", normalize: bool = True) -> Step:
    separator = "\n" if granularity == "line" else "\n\n"

    def firsts(text: str, _url: str | None) -> str:
        seen: dict[str, str] = {}
        for piece in text.split(separator):
            seen.setdefault(piece.strip().lower() if normalize else piece, piece)
        return separator.join(seen.values())

    return edit(firsts)


def html_content_extraction_modifier() -> Step:
    """By Resiliparse, not jusText. Pages from archives are text already."""
    from resiliparse.extract.html2text import extract_plain_text

    markup = re.compile(r"<(?:html|body|div|p)[\s>]", re.IGNORECASE)
    return edit(lambda text, _: extract_plain_text(text, main_content=True) if markup.search(text) else text)
