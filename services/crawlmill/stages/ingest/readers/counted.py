"""Plans the formats that can only be read from their start: CSV and JSON arrays. A cursor counts the rows."""

import io
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TextIO

from crawlmill.core.source import Cursor, Source
from crawlmill.stages.ingest.readers import parts
from crawlmill.stages.ingest.readers.parts import Part, Taken
from crawlmill.stages.ingest.readers.rows import Row, to_table, unread
from crawlmill.stages.ingest.readers.stream import Stream


class DamageError(Exception):
    """Nothing more can be made out of the file."""


def plan(
    source: Source, stream: Stream, cursor: Cursor, parse: Callable[[TextIO], Iterator[Row]]
) -> Iterator[Part]:
    """`stream` is at the start of the file."""
    damages: list[str] = []
    done = cursor[0] if cursor else 0
    rows, size, batch = islice(_rows(stream, parse, damages), done, None), 0, list[Row]()

    def part(is_last: bool) -> Part:
        stream.file.check()
        damage = parts.summarise(damages) if is_last else None
        taken = Taken(to_table(batch), (done + len(batch),), is_last, stream.file.tell(), damage)
        return Part(source, cursor, content=taken)

    for row in rows:
        if size >= parts.TEXT_BYTES or len(batch) >= parts.MAX_ROWS:
            yield part(False)
            done += len(batch)
            cursor, size, batch = (done,), 0, []
        batch.append(row)
        size += len(row[3] or "") + len(row[-1] or "")
    yield part(True)


def _rows(stream: Stream, parse: Callable[[TextIO], Iterator[Row]], damages: list[str]) -> Iterator[Row]:
    """Each is held back until the next, since the last one before damage may look whole and be cut."""
    held = None
    try:
        for row in parse(io.TextIOWrapper(_Bytes(stream), "utf-8-sig", "surrogateescape")):
            yield from filter(None, [held])
            held = row
    except DamageError as error:
        damages.append(str(error))
    if stream.is_stuck():
        damages.append(
            f"{stream.where()}, the compressed data is cut or corrupt, and nothing after it was read"
        )
        held = held and unread(("damaged_record", stream.where()))
    yield from filter(None, [held])


class _Bytes(io.BytesIO):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def read1(self, size: Any = -1) -> bytes:
        return self._stream.take(max(size, 1 << 16))
