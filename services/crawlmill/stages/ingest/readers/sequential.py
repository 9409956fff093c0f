"""Plans and reads the formats that are one record after another: WARC, WET, ARC and JSONL.

Where a piece ends depends only on where it starts (see `_Reader.take`). So the result is the same whether
a worker finds that start by a guess, or the planner reads up to it and hands over the bytes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TextIO

from crawlmill.core.errors import SourceError
from crawlmill.core.guard import Guard
from crawlmill.core.source import START, Cursor, Source
from crawlmill.stages.ingest.fetch.addresses import is_capped
from crawlmill.stages.ingest.fetch.files import SourceFile, open_file
from crawlmill.stages.ingest.readers import counted, delimited, json_array, jsonl, parts
from crawlmill.stages.ingest.readers.archive import ARC, WARC
from crawlmill.stages.ingest.readers.columns import wanted_names
from crawlmill.stages.ingest.readers.compression import CODECS, detect_codec, find_member
from crawlmill.stages.ingest.readers.formats import compression_of, format_of
from crawlmill.stages.ingest.readers.parts import Part, Piece, Taken
from crawlmill.stages.ingest.readers.rows import Row, to_table
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.readers.stream import LONGEST_MATCH, Stream

_ARCHIVES = {"warc": WARC, "wet": WARC, "arc": ARC}
_DELIMITERS = {"csv": ",;\t", "tsv": "\t,;"}
_USUAL_RATIO = 4  # of compression
_SAMPLE_BYTES = 1 << 20
# After a wrong guess, this many pieces in a row must end where a guess would begin, before guessing resumes.
_PROOF_PIECES = 8


def plan(source: Source, cursor: Cursor, settings: ReadSettings) -> Iterator[Part]:
    with open_file(source) as file:
        is_streamed = is_capped(source.path)  # so no worker may enter it
        start = START if len(cursor) == 1 else cursor  # a cursor of one number counts rows
        if is_streamed:
            file.expect(range(start[0] if start else 0, source.size))
        reader = _Reader(source, file, start, settings)
        if start == START and (parse := reader.counted_parser()):
            file.expect(range(source.size))
            yield from counted.plan(source, reader.stream, cursor, parse)
            return
        proven = 0
        if cursor == START:
            reader.check_format()
            proven = _PROOF_PIECES if reader.has_small_members() else 0
        while is_streamed or proven < _PROOF_PIECES:
            stop = reader.cell_of(cursor).stop
            batch = reader.take()
            file.check()
            yield Part(source, cursor, content=batch)
            if batch.last:
                return
            cursor = batch.end
            proven = proven + 1 if cursor[0] >= stop and cursor[1] == 0 else 0
    yield Part(source, cursor)
    for offset in range(reader.cell_of(cursor).stop, source.size, reader.cell_bytes):
        yield Part(source, None, within=reader.cell_of((offset, 0)))


def read(part: Part, settings: ReadSettings, guard: Guard) -> Piece:
    start, batch = part.start, part.content
    if batch is None:
        with open_file(part.source) as file:
            reader = _Reader(part.source, file, start or START, settings)
            if part.within is not None and (start := reader.guess(part.within)) is None:
                return Piece(to_table([]), None, START, False, None, 0)
            batch = reader.take()

    records, end, last = batch.records, batch.end, batch.last
    if len(end) == 1:  # the planner has parsed them
        return Piece(records, start, end, last, batch.damage, batch.position)
    if archive := _ARCHIVES.get(format_of(part.source.path) or ""):
        from crawlmill.stages.ingest.readers import pages  # the planner has no use for numba or the parser

        numbers = [number for number, (record, _) in enumerate(records) if record.rows]
        rows = pages.rows_of((records[number][0] for number in numbers), archive.headers, settings, guard)
        if len(rows) < len(numbers):
            records = records[: numbers[len(rows) - 1] + 1]
            end, last = records[-1][1], False
    else:
        wanted = wanted_names(settings)
        rows = [row for record, _ in records for row in jsonl.rows_of(record, wanted)]
    damage = parts.summarise([record.damage for record, _ in records if record.damage])
    return Piece(to_table(rows), start, end, last, damage, batch.position)


class _Reader:
    def __init__(self, source: Source, file: SourceFile, cursor: Cursor, settings: ReadSettings) -> None:
        self.path, self.limit, self.wanted = source.path, settings.max_record_bytes, wanted_names(settings)
        self.format = format_of(source.path) or ""
        self.archive = _ARCHIVES.get(self.format)
        self.opening = self.archive.opening if self.archive else jsonl.OPENING
        self.entry = self.archive.entry if self.archive else jsonl.ENTRY
        codec = detect_codec(file)
        if codec is None and (named := compression_of(source.path)):
            # Either the name is wrong, or the first member is damaged.
            file.seek(0)
            head = file.read(LONGEST_MATCH).lstrip()
            is_plain = self.opening.match(head) or self.format in _DELIMITERS or json_array.is_array(head)
            codec = None if is_plain else CODECS[named]
        self.piece_bytes = parts.HTML_BYTES if self.format in ("warc", "arc") else parts.TEXT_BYTES
        self.cell_bytes = self.piece_bytes // _USUAL_RATIO if codec else self.piece_bytes
        if cursor:
            file.expect(range(cursor[0], self.cell_of(cursor).stop))
        self.stream = Stream(file, codec, cursor)

    def cell_of(self, place: Cursor) -> range:
        """The bytes of the file are divided on a fixed grid."""
        start = place[0] - place[0] % self.cell_bytes if place else 0
        return range(start, start + self.cell_bytes)

    def take(self) -> Taken:
        """Records up to the first that starts in a later cell, unless they are too many or too large."""
        stream, records, size, rows = self.stream, [], 0, 0
        place = stream.tell()
        stop = self.cell_of(place).stop
        stream.file.expect(range(place[0], stop))
        while place[0] < stop and rows < parts.MAX_ROWS and not stream.is_finished():
            if size >= self.piece_bytes * (1 if place[1] >= self.piece_bytes else parts.SLACK):
                break
            if stream.is_stuck():
                record = stream.recover()
            elif self.archive:
                record = self.archive.cut(stream, self.limit)
            else:
                record = jsonl.cut(stream, self.limit, jsonl.RUN_BYTES if stream.codec else stop - place[0])
            place = stream.tell()
            if record.rows or record.damage:
                records.append((record, place))
                size += len(record.head) + len(record.body)
                rows += record.rows or 1
        # Inside a member, the best measure of progress is how far the decoder has read.
        position = stream.file.tell() if place[1] else place[0]
        return Taken(records, place, stream.is_finished(), position)

    def guess(self, cell: range) -> Cursor | None:
        """Go to the first thing in `cell` that looks like the start of a record."""
        stream = self.stream
        stream.file.expect(range(cell.start - 1, cell.stop))
        if stream.codec:
            member = find_member(stream.file, stream.codec, cell, self.opening)
            stream.seek(member or stream.size)
            return None if member is None else stream.tell()
        stream.seek(cell.start - 1)  # at the newline, if a line starts with the cell
        return stream.tell() if stream.skip_to(self.entry, len(cell)) and stream.tell()[0] in cell else None

    def has_small_members(self) -> bool:
        stream, most = self.stream, min(_SAMPLE_BYTES, self.piece_bytes)
        # The first size suits most archives, and spares decompressing the second.
        return not stream.codec or any(stream.to_next_member(size) < size for size in (most // 64, most))

    def counted_parser(self) -> Callable[[TextIO], Iterator[Row]] | None:
        given: dict[str, Any] = {"path": self.path, "wanted": self.wanted, "limit": self.limit}
        if self.archive or jsonl.OPENING.match(head := self.stream.peek(jsonl.RUN_BYTES)):
            return None
        if self.format in _DELIMITERS:
            return partial(delimited.rows_of, delimiters=_DELIMITERS[self.format], **given)
        return partial(json_array.rows_of, **given) if json_array.is_array(head) else None

    def check_format(self) -> None:
        if self.archive is None:
            jsonl.check(self.path, self.stream, self.limit, self.wanted)
        elif not (self.stream.is_finished() or self._starts_near_a_record()):
            self.stream.file.seek(0)
            head = self.stream.file.read(40)
            self.stream.seek()
            raise SourceError(
                self.path,
                f"it is not in {self.format.upper()} format: it begins with {self.stream.peek(40) or head!r}",
                "Download it again, or give it the name of its true format.",
            )
        self.stream.seek()

    def _starts_near_a_record(self) -> bool:
        """Damage at the very start is no reason to refuse the rest."""
        stream = self.stream
        for _ in range(16):
            if self.opening.match(stream.peek(LONGEST_MATCH)) or stream.skip_to(self.entry, _SAMPLE_BYTES):
                return True
            if not stream.is_stuck():
                break
            stream.recover()
        return False
