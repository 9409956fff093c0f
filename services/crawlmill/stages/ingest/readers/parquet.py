"""Plans and reads Parquet files. A cursor is (row group, rows into it)."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from crawlmill.core.errors import SourceError
from crawlmill.core.source import Cursor, Source
from crawlmill.stages.ingest.fetch.addresses import is_capped
from crawlmill.stages.ingest.fetch.files import SourceFile, open_file
from crawlmill.stages.ingest.readers import parts
from crawlmill.stages.ingest.readers.columns import Names, check_header, names_among, wanted_names
from crawlmill.stages.ingest.readers.documents import document_row
from crawlmill.stages.ingest.readers.parts import Part, Piece, Taken
from crawlmill.stages.ingest.readers.rows import Flaw, Row, to_table, too_large
from crawlmill.stages.ingest.readers.settings import ReadSettings

_STEP_ROWS = 64  # few, because a file does not say how large its rows are once decoded
_MOST_DEPTH = 60  # Arrow cannot send much deeper columns to a worker
_UNCONVERTIBLE = (ValueError, OverflowError, KeyError, pa.ArrowException)


def plan(source: Source, cursor: Cursor, settings: ReadSettings) -> Iterator[Part]:
    """Workers read small row groups themselves. A large one can only be read from its start, so here.

    So is all of a file on a web server, to which there may be only one connection.
    """
    with open_file(source) as file:
        reader = _Reader(source, file, wanted_names(settings))
        while True:
            group, row = cursor or (0, 0)
            if row or reader.is_large(group) or is_capped(source.path):
                batch = reader.take(cursor)
                file.check()
                yield Part(source, cursor, content=batch)
                cursor = batch.end
            else:
                yield Part(source, cursor)
                cursor = (reader.stop_group(group), 0)
            if cursor[0] >= reader.groups:
                return


def read(part: Part, settings: ReadSettings) -> Piece:
    batch = part.content
    if batch is None:
        with open_file(part.source) as file:
            batch = _Reader(part.source, file, wanted_names(settings)).take(part.start or ())
    rows = to_table(list(_rows(batch.records, wanted_names(settings), settings.max_record_bytes)))
    return Piece(rows, part.start, batch.end, batch.last, batch.damage, batch.position)


class _Reader:
    def __init__(self, source: Source, file: SourceFile, wanted: Names) -> None:
        try:
            self.file = pq.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            self.schema = self.file.schema_arrow
            names = self.schema.names
        except (OSError, ValueError, pa.ArrowException) as error:
            raise SourceError(
                source.path,
                f"it is not a whole Parquet file ({_describe(error)})",
                "Download it again, or give it the name of its true format.",
            ) from error
        text = check_header(source.path, names, wanted).text
        kind = self.schema.field(text).type
        if pa.types.is_nested(kind) or (pa.types.is_primitive(kind) and not pa.types.is_null(kind)):
            raise SourceError(source.path, f"its {text!r} column holds {kind}", "Make it one of strings.")
        if max(map(_depth, self.schema.types)) > _MOST_DEPTH:
            raise SourceError(source.path, f"a column is nested more than {_MOST_DEPTH} deep", "Flatten it.")
        self.size, self.metadata, self._bytes = source.size, self.file.metadata, file
        self.groups: int = self.metadata.num_row_groups
        self._steps: Iterator[pa.RecordBatch] = iter(())
        self._place: Cursor | None = None  # of `_steps`

    def is_large(self, group: int) -> bool:
        if group >= self.groups:
            return False
        info = self.metadata.row_group(group)
        return bool(info.num_rows > parts.MAX_ROWS or info.total_byte_size > 2 * parts.TEXT_BYTES)

    def stop_group(self, group: int) -> int:
        """A piece takes whole groups for as long as they fit, and at least one."""
        rows = size = 0
        for stop in range(group, self.groups):
            info = self.metadata.row_group(stop)
            rows, size = rows + info.num_rows, size + info.total_byte_size
            if stop > group and (rows > parts.MAX_ROWS or size > parts.TEXT_BYTES):
                return stop
        return self.groups

    def take(self, cursor: Cursor) -> Taken:
        group, row = cursor or (0, 0)
        stop = self.stop_group(group)
        most = parts.TEXT_BYTES * (1 if self.is_large(group) else parts.SLACK)
        steps, damages, rows, size = [], [], 0, 0
        while group < stop and size < most and (rows < parts.MAX_ROWS or not self.is_large(group)):
            total = self.metadata.row_group(group).num_rows
            try:
                if row < total:
                    step = self._step(group, row)
                    steps.append(step)
                    row, rows, size = row + len(step), rows + len(step), size + step.get_total_buffer_size()
            except (OSError, ValueError, pa.ArrowException) as error:
                lost = f"{total - row:,} rows of row group {group}"
                damages.append(f"{lost} cannot be read ({_describe(error)})")
                row = total
            if row >= total:
                group, row = group + 1, 0
        last = group >= self.groups
        done = 1 if last else (group + row / max(self.metadata.row_group(group).num_rows, 1)) / self.groups
        table = pa.Table.from_batches(steps, self.schema)
        return Taken(table, (group, row), last, int(done * self.size), parts.summarise(damages))

    def _span(self, group: int) -> range:
        info = self.metadata.row_group(group)
        chunks = [info.column(number) for number in range(info.num_columns)]
        starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
        stops = [start + chunk.total_compressed_size for start, chunk in zip(starts, chunks, strict=True)]
        return range(min(starts), max(stops))

    def _step(self, group: int, row: int) -> pa.RecordBatch:
        if self._place != (group, row):
            self._bytes.hold(self._span(group))  # its columns are read in turns
            self._steps = self.file.iter_batches(_STEP_ROWS, [group], use_threads=False)
            skipped = 0
            while skipped < row:
                skipped += len(next(self._steps))
        step = next(self._steps, None)
        if not step:
            raise ValueError("the row group ends early")
        self._place = (group, row + len(step))
        return step


def _describe(error: Exception) -> str:
    """Arrow also reports corrupt data as OSError, but without a number. A real failure is raised again."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno is not None):
        raise error
    return " ".join(str(error).split())[:200].rstrip(".")


def _rows(table: pa.Table, wanted: Names, limit: int) -> Iterator[Row]:
    names = names_among(tuple(table.column_names), wanted)
    others = {
        name: _values(_as_strings(table[name]) if name in names else table[name])
        for name in table.column_names
        if name != names.text
    }
    if "metadata" in others and pa.types.is_map(table["metadata"].type):
        others["metadata"] = [
            pairs and {str(key): value for key, value in pairs} for pairs in others["metadata"]
        ]
    try:
        texts = table[names.text].cast(pa.large_binary()).to_pylist()
    except pa.ArrowNotImplementedError:
        texts = _values(table[names.text])
    for number, text in enumerate(texts):
        fields = {name: values[number] for name, values in others.items()}
        yield document_row(
            fields, names, *(_decode(text, limit) if isinstance(text, bytes) else (text, None))
        )


def _as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Some writers do not mark their strings as such."""
    if column.type in (pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.large_string())
    return column


def _decode(text: bytes, limit: int) -> tuple[str | None, Flaw | None]:
    try:
        return (text.decode(), None) if len(text) <= limit else (None, too_large(limit))
    except UnicodeDecodeError as error:
        return None, ("invalid_unicode", f"at byte {error.start:,} of the text")


def _values(column: pa.ChunkedArray) -> list[Any]:
    try:
        values: list[Any] = column.to_pylist()
    except _UNCONVERTIBLE:
        return [_value(scalar) for scalar in column]
    return values


def _value(scalar: pa.Scalar) -> Any:
    """What Python cannot hold, such as nanoseconds, the year 10000 or broken Unicode, becomes a string."""
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        if not pa.types.is_nested(scalar.type):
            return error.object.decode(errors="replace")
    except _UNCONVERTIBLE:
        if getattr(scalar.type, "tz", None) not in (None, "UTC"):  # the zone may be one that nobody knows
            return _value(scalar.cast(pa.timestamp(scalar.type.unit, "UTC")))
        if not pa.types.is_nested(scalar.type):
            return scalar.cast(pa.string()).as_py()
    if isinstance(scalar, pa.StructScalar):
        return {field.name: _value(scalar[index]) for index, field in enumerate(scalar.type)}
    return [_value(item) for item in scalar.values]


def _depth(kind: pa.DataType) -> int:
    return max((1 + _depth(kind.field(number).type) for number in range(kind.num_fields)), default=0)
