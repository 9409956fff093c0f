"""CSV and TSV, with a header."""

import csv
from collections import deque
from collections.abc import Iterator
from typing import TextIO

from crawlmill.core.errors import SourceError
from crawlmill.stages.ingest.readers.columns import Names, check_header, names_among
from crawlmill.stages.ingest.readers.counted import DamageError
from crawlmill.stages.ingest.readers.documents import parsed_row
from crawlmill.stages.ingest.readers.rows import DropError, Row, too_large, unread

_REREADINGS = 8  # times the limit, or the text so far: beyond that, broken quotes would take quadratic time


class _Lines:
    """For csv.reader. A quote that never closes swallows later lines, so they can be put back."""

    def __init__(self, text: TextIO, limit: int) -> None:
        self._text, self._limit, self._waiting = text, limit, deque[str]()
        self.record: list[str] = []
        self._size = self._fresh = self._again = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not (line := self._waiting.popleft() if self._waiting else self._read()):
            raise StopIteration
        self.record.append(line)
        self._size += len(line)
        if self._size > self._limit:
            raise DropError(*too_large(self._limit))
        return line

    def begin_record(self) -> None:
        self.record, self._size = [], 0

    def put_back(self) -> None:
        """All but the record's first line."""
        self._waiting.extendleft(self.record[:0:-1])
        self._again += self._size
        if self._again > _REREADINGS * (self._limit + self._fresh):
            raise DamageError("too many of its quotes never close, so the rest was not read")

    def _read(self) -> str:
        line = rest = self._text.readline(self._limit + 1)
        while rest and not rest.endswith("\n"):
            rest = self._text.readline(self._limit)
        self._fresh += len(line)
        return line


def rows_of(text: TextIO, path: str, wanted: Names, limit: int, delimiters: str) -> Iterator[Row]:
    """The delimiter is the one of `delimiters` that gives the header its text column, or else the most columns."""
    csv.field_size_limit(max(limit + 1, csv.field_size_limit()))
    first = next((line for line in iter(lambda: text.readline(limit), "") if line.strip()), None)
    if first is None:
        return
    if "\0" in first:
        raise SourceError(path, "it is not UTF-8 text", 'Save it as "CSV UTF-8".')
    headers = {each: next(csv.reader([first], delimiter=each, skipinitialspace=True)) for each in delimiters}

    def merit(delimiter: str) -> tuple[bool, int]:
        header = headers[delimiter]
        return names_among(tuple(header), wanted).text in header, len(header)

    delimiter = max(delimiters, key=merit)
    header = [name.strip() or f"column_{number}" for number, name in enumerate(headers[delimiter], 1)]
    check_header(path, header, wanted)
    lines, is_spaced = _Lines(text, limit), f"{delimiter} " in first
    records = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
    while True:
        lines.begin_record()
        try:
            if (cells := next(records, None)) is None:
                return
        except (csv.Error, DropError) as error:
            lines.put_back()
            cells = lines.record[0].removesuffix("\n").split("\t")  # much TSV has no quoting at all
            if len(lines.record[0]) > limit or delimiter != "\t" or len(cells) != len(header):
                yield unread(error.flaw if isinstance(error, DropError) else ("invalid_csv", str(error)))
                continue
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < len(header) or any(cells[len(header) :]):
            yield unread(("invalid_csv", f"{len(cells)} cells for {len(header)} columns"))
        else:
            yield parsed_row({name: cell for name, cell in zip(header, cells, strict=False) if cell}, wanted)
