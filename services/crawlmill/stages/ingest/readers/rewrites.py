"""Reads a file of rewrites. It is one batch of finished rows, so it enters the pool whole or not at all."""

import pyarrow as pa
import pyarrow.parquet as pq

from crawlmill.core.errors import SourceError
from crawlmill.data.rewrite_files import SCHEMA
from crawlmill.stages.ingest.fetch.files import open_file
from crawlmill.stages.ingest.readers.parts import Part, Piece


def read(part: Part) -> Piece:
    with open_file(part.source) as file:
        try:
            rows = pq.read_table(pa.BufferReader(file.read()), use_threads=False).cast(SCHEMA)
        except (ValueError, pa.ArrowException) as error:
            cause = f"it is not a file of rewrites ({error})"
            raise SourceError(part.source.path, cause, "Restore it from a backup, or delete it.") from error
    return Piece(rows, part.start, (1,), True, None, part.source.size)
