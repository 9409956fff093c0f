"""The texts of any inputs that `run` reads, unfiltered."""

import logging
from collections.abc import Iterator, Sequence

from crawlmill.core.errors import SourceError
from crawlmill.core.rows import kept
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import find_inputs, open_source

log = logging.getLogger(__name__)


def texts_of(inputs: Sequence[str]) -> Iterator[str]:
    for listed in find_inputs(inputs):
        unusable = 0
        for piece in read_source(open_source(listed), ReadSettings()):
            if piece.damage:
                raise SourceError(listed.path, piece.damage, "Mend the file, or leave it out.")
            texts = kept(piece.rows, "text").to_pylist()
            unusable += len(piece.rows) - len(texts)
            yield from texts
        if unusable:
            log.warning("%s: skipped %d record(s) with no usable text.", listed.path, unusable)
