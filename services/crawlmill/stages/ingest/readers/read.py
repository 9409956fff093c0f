"""Reading a source: one process plans its parts, and any process reads them."""

from collections.abc import Iterator

from crawlmill.core.errors import SourceError
from crawlmill.core.guard import Guard
from crawlmill.core.source import START, Cursor, Source
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.stages.ingest.readers import parquet, rewrites, sequential, single
from crawlmill.stages.ingest.readers.formats import KNOWN_NAMES, SINGLE, format_of
from crawlmill.stages.ingest.readers.parts import Part, Piece
from crawlmill.stages.ingest.readers.settings import ReadSettings

__all__ = ["Part", "Piece", "plan", "read", "read_source"]


def plan(source: Source, cursor: Cursor, settings: ReadSettings) -> Iterator[Part]:
    """The parts from `cursor` on. The first is exact and the rest may be guesses: see `read_source`."""
    if format_of(source.path) is None:
        raise SourceError(source.path, "its name shows no format that can be read", KNOWN_NAMES)
    if rewrite_file(source.path) or format_of(source.path) in SINGLE:
        yield Part(source, cursor)
    else:
        yield from (parquet.plan if _is_parquet(source) else sequential.plan)(source, cursor, settings)


def read(part: Part, settings: ReadSettings, guard: Guard) -> Piece:
    if rewrite_file(part.source.path):
        return rewrites.read(part)
    if _is_parquet(part.source):
        return parquet.read(part, settings)
    return (single.read if format_of(part.source.path) in SINGLE else sequential.read)(part, settings, guard)


def read_source(source: Source, settings: ReadSettings, cursor: Cursor = START) -> Iterator[Piece]:
    """Every piece in order, in this process and so with no guard against a parser that hangs."""
    while True:
        for part in plan(source, cursor, settings):
            if part.is_behind(cursor):
                continue
            piece = read(part, settings, Guard())
            if not piece.follows(cursor):
                break
            yield piece
            if piece.last:
                return
            cursor = piece.end


def _is_parquet(source: Source) -> bool:
    return format_of(source.path) == "parquet" and source.size > 0  # an empty file is read as no lines
