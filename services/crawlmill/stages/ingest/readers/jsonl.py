"""Cuts a stream into runs of whole lines, and parses them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from crawlmill.core.errors import SourceError
from crawlmill.stages.ingest.readers.columns import Names, lacking, names_among
from crawlmill.stages.ingest.readers.documents import TOO_DEEP, document_row, parsed_row
from crawlmill.stages.ingest.readers.rows import Row, too_large, unread
from crawlmill.stages.ingest.readers.stream import Record, Stream

OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
ENTRY = re.compile(rb"\n()")
RUN_BYTES = 64 << 10
_SAMPLE_BYTES = 16 << 20
_BLANK = b" \t\r\n\xef\xbb\xbf\x1a"  # with the byte order mark, and the end-of-file mark of DOS
_RETURNS_ONLY = re.compile(rb"[^\n]*?\}[ \t]*\r+\{")
# Takes what orjson refuses: NaN, numbers of any size and broken Unicode.
LENIENT = json.JSONDecoder(
    parse_int=orjson.Fragment, parse_float=orjson.Fragment, parse_constant=lambda _: None
)


def cut(stream: Stream, limit: int, reach: int) -> Record:
    """Take the lines that end within `reach` bytes and within this member, or else a single line."""
    reach = stream.to_next_member(min(reach, RUN_BYTES, limit))
    size = stream.buffer.rfind(b"\n", 0, stream.fill(reach + 1) - 1) + 1
    if not size:
        return _cut_line(stream, limit)
    lines = stream.take(size)
    return Record(body=lines, rows=int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n"))))


def _cut_line(stream: Stream, limit: int) -> Record:
    where, size, searched = stream.where(), 0, 0
    while not size and searched < (held := stream.fill(min(searched + RUN_BYTES, limit + 1))):
        size, searched = stream.buffer.find(b"\n", searched, held) + 1, held
    if not size and searched > limit:
        stream.skip_to(ENTRY)
        return Record(rows=1, flaw=too_large(limit))
    suspect = stream.is_suspect(size or searched, 1)
    line = stream.take(size or searched)
    if line.strip(_BLANK) and (suspect or not (size or _is_json(line))):
        damage = None if stream.is_stuck() else f"{where}, the file ends in the middle of a line"
        return Record(rows=1, flaw=("damaged_record", where), damage=damage)
    return Record(body=line, rows=1)


def rows_of(record: Record, wanted: Names) -> Iterator[Row]:
    if record.flaw:
        yield unread(record.flaw)
    lines, start = record.body, 0
    while start < len(lines):
        end = lines.find(b"\n", start) + 1 or len(lines)  # several times faster than `split`
        line, start = lines[start:end], end
        if row := _quick_row(line, wanted) or _careful_row(line, wanted):
            yield row


def _quick_row(line: bytes, wanted: Names) -> Row | None:
    try:
        if not isinstance(fields := orjson.loads(line), dict):
            return None
        names = names_among(tuple(fields), wanted)
        row = document_row(fields, names, fields.pop(names.text, None))
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    # orjson rounds an integer of more than 64 bits to a float, which it writes with an exponent.
    return None if "e+" in (row[0] or "") or "e+" in (row[-1] or "") else row


def _careful_row(line: bytes, wanted: Names) -> Row | None:
    if not line.strip(_BLANK):
        return None
    try:
        return parsed_row(_parse_leniently(line), wanted)
    except json.JSONDecodeError as error:
        return unread(("invalid_json", f"{error.msg.removesuffix(' at')} at character {error.pos:,}"))
    except RecursionError:
        return unread(TOO_DEEP)


def _parse_leniently(line: bytes) -> Any:
    return LENIENT.decode(line.decode("utf-8-sig", "surrogateescape"))


def begins_with_document(content: bytes, wanted: Names) -> bool:
    row = _careful_row(content.partition(b"\n")[0], wanted) if OPENING.match(content) else None
    return bool(row and row[3])


def _is_json(line: bytes) -> bool:
    try:
        _parse_leniently(line)
    except (json.JSONDecodeError, RecursionError):
        return False
    return True


def check(path: str, stream: Stream, limit: int, wanted: Names) -> None:
    """Refuse a file unless a line near its start is an object with a text, or may have been one."""
    head, columns, seen = stream.peek(RUN_BYTES), dict[str, Any](), 0
    if OPENING.match(head) and _RETURNS_ONLY.match(head):
        remedy = "End them with line feeds: `tr '\\r' '\\n'` does that."
        raise SourceError(path, "its lines end in bare carriage returns", remedy)
    if head[257:262] == b"ustar" and b"\0" in head[:100]:
        raise SourceError(path, "it is a tar archive", "Unpack it.")
    if OPENING.match(head) and b"\n" not in head and _is_json(head[: head.find(b"}{") + 1]):
        raise SourceError(path, "its objects are not on lines of their own", "`jq -c .` puts them so.")
    while seen < _SAMPLE_BYTES and not stream.is_finished():
        record = stream.recover() if stream.is_stuck() else cut(stream, limit, RUN_BYTES)
        if (record.flaw or record.damage) and OPENING.match(head) and not (columns or seen):
            return
        for line in filter(OPENING.match, record.body.split(b"\n")):
            columns |= _parse_leniently(line) if _is_json(line) else {}
            text = columns.get(names_among(tuple(columns), wanted).text, 0)
            if isinstance(text, str | None) and not lacking(path, columns, wanted):
                return
        seen += len(record.body) if record.body else RUN_BYTES
    if columns and (error := lacking(path, columns, wanted)):
        raise error
    if columns:
        remedy = 'Make it one. From pandas, use to_json(orient="records", lines=True).'
        raise SourceError(path, f"its {wanted.text!r} is never a string", remedy)
    if head.strip(_BLANK) or (seen and not head):
        raise SourceError(
            path,
            f"it is not JSON Lines: it begins with {head[:40]!r}",
            "Write one JSON object on each line, or an array of them, in UTF-8.",
        )
