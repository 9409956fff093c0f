"""A file of HTML or plain text, which is one document."""

from pathlib import PurePath

from crawlmill.core.errors import SourceError
from crawlmill.core.guard import Guard
from crawlmill.core.source import START
from crawlmill.stages.ingest.fetch.files import open_file
from crawlmill.stages.ingest.readers import jsonl
from crawlmill.stages.ingest.readers.columns import wanted_names
from crawlmill.stages.ingest.readers.compression import detect_codec
from crawlmill.stages.ingest.readers.formats import format_of
from crawlmill.stages.ingest.readers.parts import Part, Piece
from crawlmill.stages.ingest.readers.rows import to_table, too_large
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.readers.stream import Record, Stream


def read(part: Part, settings: ReadSettings, guard: Guard) -> Piece:
    from crawlmill.stages.ingest.readers import pages  # the planner has no use for numba or the parser

    path, limit = part.source.path, settings.max_record_bytes
    with open_file(part.source) as file:
        stream = Stream(file, detect_codec(file), START)
        body = stream.take(limit + 1)
        damage = "its compressed data is cut or corrupt" if stream.is_stuck() else None
    if format_of(path) == "txt" and jsonl.begins_with_document(body, wanted_names(settings)):
        raise SourceError(path, "it holds JSON lines", "Rename it to .jsonl.")
    flaw = ("damaged_record", damage) if damage else too_large(limit) if len(body) > limit else None
    kind = "text/html" if format_of(path) == "html" else "text/plain"
    fields = {"warc-record-id": PurePath(path).name, "content-type": kind}
    [row] = pages.rows_of([Record(body=body, flaw=flaw)], lambda _: fields, settings, guard)
    text = row[3] and row[3].replace("\r\n", "\n")
    return Piece(to_table([(*row[:3], text, *row[4:])]), part.start, (1,), True, damage, part.source.size)
