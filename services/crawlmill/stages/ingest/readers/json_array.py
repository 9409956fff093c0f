"""A JSON array of objects, an element at a time."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from crawlmill.stages.ingest.readers.columns import Names, names_among, no_column
from crawlmill.stages.ingest.readers.counted import DamageError
from crawlmill.stages.ingest.readers.documents import parsed_row
from crawlmill.stages.ingest.readers.jsonl import LENIENT
from crawlmill.stages.ingest.readers.rows import Row, too_large, unread

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
_LINES_FOLLOW = re.compile(rb"[^\n]*\][ \t\r]*\n\s*\{")
_GAP = re.compile(r"[\s,]*")
_SAMPLE_ROWS = 1000  # of which one must have the text


def is_array(head: bytes) -> bool:
    """And not JSON Lines whose first line is a stray list."""
    return bool(_OPENING.match(head)) and not _LINES_FOLLOW.match(head)


def rows_of(text: TextIO, path: str, wanted: Names, limit: int) -> Iterator[Row]:
    columns, has_text = dict[str, None](), False
    for number, each in enumerate(_elements(text, limit), 1):
        if not has_text and isinstance(each, dict):
            columns |= dict.fromkeys(each)
            has_text = names_among(tuple(each), wanted).text in each
        if number == _SAMPLE_ROWS and not has_text:
            break
        yield unread(each) if isinstance(each, tuple) else parsed_row(each, wanted)
    if columns and not has_text:
        raise no_column(path, columns, wanted.text)


def _elements(text: TextIO, limit: int) -> Iterator[object]:
    """A broken one comes as its flaw. If it began a line, reading goes on at the next one of that indent."""
    window, at = "", 0

    def fill() -> None:
        """So that any element within the limit is whole."""
        nonlocal window, at
        while len(window) - at <= limit and (more := text.read(limit)):
            window, at = window[at:] + more, 0

    fill()
    at = window.index("[") + 1
    while True:
        fill()
        gap = _GAP.match(window, at)
        assert gap
        at, indent = gap.end(), "".join(gap[0].rpartition("\n")[1:])
        fill()
        if window.startswith("]", at):
            if window[at + 1 :].strip():
                raise DamageError("something follows its array, and was not read")
            return
        if at == len(window):
            raise DamageError("the file ends in the middle of its array")
        try:
            element, end = LENIENT.raw_decode(window, at)
            yield element if end - at <= limit else too_large(limit)
            at = end
        except (json.JSONDecodeError, RecursionError) as error:
            yield (
                "invalid_json",
                f"broken, or over {limit:,} bytes ({getattr(error, 'msg', 'nested too deep')})",
            )
            while (
                indent.startswith("\n")
                and (found := window.find(indent + "{", at)) < 0
                and len(window) - at > limit
            ):
                at = len(window) - len(indent) - 1
                fill()
            if not indent.startswith("\n") or found < 0:
                raise DamageError(
                    "an element of its array is broken, and no later one could be found"
                ) from None
            at = found
