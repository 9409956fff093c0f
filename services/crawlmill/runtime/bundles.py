"""Reads many small files as one batch. Each by itself would cost more in passing than in work."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import groupby
from typing import Any

from crawlmill.core.batch import Batch, Mark
from crawlmill.core.errors import SourceError
from crawlmill.core.source import Listed
from crawlmill.data.epochs import Epoch
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.runtime.reading import read_batches, with_identity
from crawlmill.runtime.workers import WorkerDiedError, Workers
from crawlmill.stages.dedup.stage import Fingerprints
from crawlmill.stages.ingest.fetch.addresses import is_url

FEWEST_FILES = 16
MOST_FILES, MOST_BYTES = 256, 2 << 20  # of a bundle

Ingested = tuple[Batch, Fingerprints | None]


def are_mostly_small(files: Sequence[Listed]) -> bool:
    small = sum(not is_url(file.path) and (file.size or 0) < MOST_BYTES // 8 for file in files)
    return small >= max(FEWEST_FILES, len(files) / 2)


def read_in_bundles(
    marks: Iterable[Mark], epoch: Epoch, workers: Workers, errors: list[SourceError]
) -> Iterator[Ingested]:
    """The same rows as `read_batches` gives."""

    def singly(some: Iterable[Mark]) -> Iterator[Ingested]:
        return read_batches(some, epoch, workers, errors, for_dedup=True)

    def take(bundle: list[Mark], result: Future[Any]) -> Iterator[Ingested]:
        try:
            found = result.result()
        except (SourceError, WorkerDiedError, RuntimeError):
            found = None
        if found is None:  # this finds the file or the record that is to blame
            yield from singly(bundle)
            return
        rows, fingerprints, sizes, ends = found
        *earlier, last = done = [
            replace(mark, batches=1, records=size, cursor=end, position=mark.source.size, finished=True)
            for mark, size, end in zip(bundle, sizes, ends, strict=True)
        ]
        yield Batch(last, with_identity(rows, done, sizes), tuple(earlier)), fingerprints

    for fits, run in groupby((mark for mark in marks if not mark.finished), _fits_a_bundle):
        if not fits:
            yield from singly(run)
            continue
        ahead: deque[tuple[list[Mark], Future[Any]]] = deque()
        for bundle in _bundles(run):
            ahead.append((bundle, workers.submit(epoch, "ingest_whole", [mark.source for mark in bundle])))
            if len(ahead) > 2 * workers.count:
                yield from take(*ahead.popleft())
        while ahead:
            yield from take(*ahead.popleft())


def _fits_a_bundle(mark: Mark) -> bool:
    path = mark.source.path
    return not mark.batches and mark.source.size < MOST_BYTES and not (is_url(path) or rewrite_file(path))


def _bundles(marks: Iterable[Mark]) -> Iterator[list[Mark]]:
    bundle, size = [], 0
    for mark in marks:
        bundle.append(mark)
        if (size := size + mark.source.size) >= MOST_BYTES or len(bundle) == MOST_FILES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle
