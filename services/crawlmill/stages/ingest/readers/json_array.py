"""A JSON array of objects, an element at a time."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from crawlmill.stages.ingest.readers.columns import Names, lacking
from crawlmill.stages.ingest.readers.counted import DamageError
from crawlmill.stages.ingest.readers.documents import TOO_DEEP, parsed_row
from crawlmill.stages.ingest.readers.jsonl import LENIENT
from crawlmill.stages.ingest.readers.rows import DropError, Row, too_large, unread

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*(?:null\s*,\s*)*[{\]]")
_LINES_FOLLOW = re.compile(rb"[^\n]*\][ \t\r]*\n\s*\{")
_GAP = re.compile(r"[\s,]*")
_SAMPLE_OBJECTS = 1000  # of which one must have the text
_FIRST_SLICE = 16 << 10


def is_array(head: bytes) -> bool:
    """And not JSON Lines whose first line is a stray list."""
    return bool(_OPENING.match(head)) and not _LINES_FOLLOW.match(head)


def rows_of(text: TextIO, path: str, wanted: Names, limit: int) -> Iterator[Row]:
    columns, objects, error = dict[str, object](), 0, None
    for each in _elements(_Window(text, limit)):
        if isinstance(each, dict) and (error or not objects):
            columns |= each
            objects, error = objects + 1, lacking(path, columns, wanted)
            if error and objects == _SAMPLE_OBJECTS:
                break
        yield unread(each) if isinstance(each, tuple) else parsed_row(each, wanted)
    if error:
        raise error


class _Window:
    """The text from `at` on, of which any element within the limit is whole after `fill`."""

    def __init__(self, file: TextIO, limit: int) -> None:
        self._file, self.limit, self.text, self.at = file, limit, "", 0

    def fill(self) -> None:
        while len(self.text) - self.at <= self.limit and (more := self._file.read(self.limit)):
            self.text, self.at = self.text[self.at :] + more, 0

    def skip_to(self, mark: str) -> bool:
        self.fill()
        while (found := self.text.find(mark, self.at)) < 0 and len(self.text) - self.at > max(
            self.limit, len(mark)
        ):
            self.at = len(self.text) - len(mark)
            self.fill()
        self.at = max(found, self.at)
        return found >= 0

    def skip_gap(self) -> str:
        self.fill()
        gap = _GAP.match(self.text, self.at)
        assert gap
        self.at = gap.end()
        self.fill()
        return gap[0]

    def decode(self) -> object:
        """On slices that grow, since the parser's error takes as long to make as its text is."""
        size = _FIRST_SLICE
        while True:
            piece = self.text[self.at : self.at + min(size, self.limit)]
            try:
                element, end = LENIENT.raw_decode(piece)
                self.at += end
                return element
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(piece) - 16
                if is_cut and len(piece) == self.limit:
                    raise DropError(*too_large(self.limit)) from None
                if not is_cut or len(piece) < size:
                    raise DropError("invalid_json", error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise DropError(*TOO_DEEP) from None
            size *= 4


def _elements(window: _Window) -> Iterator[object]:
    """A broken one comes as its flaw. If it began a line, reading goes on at the next one of that indent."""
    window.skip_to("[")
    window.at += 1
    while True:
        _, newline, indent = window.skip_gap().rpartition("\n")
        if window.text.startswith("]", window.at):
            if window.text[window.at + 1 :].strip():
                raise DamageError("something follows its array, and was not read")
            return
        if window.at == len(window.text):
            raise DamageError("the file ends in the middle of its array")
        try:
            yield window.decode()
        except DropError as drop:
            yield drop.flaw
            if not (newline and window.skip_to(f"\n{indent}{{")):
                raise DamageError(
                    "an element of its array is broken, and no later one could be found"
                ) from None
