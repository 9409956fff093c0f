"""Ingest: a source in, its batches out. It goes on from what the pool holds, so it keeps no state."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from crawlmill.core.batch import Mark
from crawlmill.core.errors import PassingSourceError, SourceError
from crawlmill.core.store import MARKER
from crawlmill.data.pool import LOCAL, Pool, lane_of
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.runtime.reading import read_batches
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.driver import ATTEMPTS, Driver, Role
from crawlmill.runtime.stream.envelope import batch_envelope
from crawlmill.runtime.stream.layout import STAGES
from crawlmill.runtime.stream.roles.labelling import pass_on
from crawlmill.runtime.stream.stream import Stream
from crawlmill.runtime.workers import Workers
from crawlmill.stages.ingest.sources import open_source
from crawlmill.v1.envelope_pb2 import Envelope

log = logging.getLogger(__name__)

_FRESH_SECONDS = 5.0  # for which the lag and the pool's marks are taken as known


class Ingesting(Role):
    stage = "ingest"

    def __init__(self, stream: Stream, workers: Workers, allowed: Sequence[str]) -> None:
        self._stream, self._workers, self._allowed = stream, workers, tuple(allowed)
        self._room, self._room_known_at = 0, 0.0  # batches that may be sent before the lag is asked again
        self._sent: Mark | None = None
        self._marks: dict[str, dict[str, Mark]] = {}  # by lane
        self._marks_read_at = 0.0

    def handle(self, driver: Driver, partition: int, envelope: Envelope) -> None:
        driver.commit_soon()
        self._sent = self._in_pool(envelope.source.id)
        failures = 0
        while not (self._sent and self._sent.finished):
            before = self._sent
            try:
                self._read_on(driver, envelope)
            except _ReadError as failure:
                driver.wait(0)  # draining cuts a download short, which is no fault of the source
                failures = 1 if self._sent != before else failures + 1
                [error] = failure.args
                is_lasting = isinstance(error, SourceError) and not isinstance(error, PassingSourceError)
                if is_lasting or failures == ATTEMPTS:
                    self._stream.store.read_json(MARKER)  # an outage that takes the store too is waited out
                    driver.set_aside(error)
                    return
                log.warning("Reading failed, and will be tried again.", extra={"cause": str(error)})
                driver.wait(2 * failures)
        log.info("A source is read.", extra={"source": envelope.source.path, "records": self._sent.records})

    def _in_pool(self, source_id: str) -> Mark | None:
        """An old answer only repeats work, so a run of small files shares one look at the pool."""
        lane = lane_of(self._stream.layout.partition("mixer", source_id))
        if time.monotonic() - self._marks_read_at > _FRESH_SECONDS:
            self._marks, self._marks_read_at = {}, time.monotonic()
        if lane not in self._marks:
            self._marks[lane] = Pool(self._stream.store, [LOCAL, lane]).marks
        return self._marks[lane].get(source_id)

    def _read_on(self, driver: Driver, envelope: Envelope) -> None:
        errors: list[SourceError] = []
        with _as_read_error():
            epoch, mark = driver.epoch_of(envelope), self._open(envelope)
        with closing(read_batches([mark], epoch, self._workers, errors)) as batches:
            while True:
                self._await_room(driver)
                started = time.monotonic()
                with _as_read_error():
                    batch, _ = next(batches, (None, None))
                    if errors:
                        raise errors[0]
                if batch is None:
                    return
                pass_on(driver, batch_envelope(driver.layout, epoch, batch), batch.rows)
                self._sent = batch.mark
                metrics.BATCH_SECONDS.labels(self.stage).observe(time.monotonic() - started)
                driver.commit_what_is_due()

    def _open(self, envelope: Envelope) -> Mark:
        # Writing to the topic is not enough to have a file read. Only the store's writers may ask for that.
        entry = self._stream.ledger.find(envelope.source.id)
        if entry is None or entry.epoch != envelope.epoch:
            raise SourceError(envelope.source.id, "the store has no record of this source", "Submit it.")
        name = rewrite_file(entry.file.path)
        is_the_stores = name and entry.file.path == self._stream.store.files.locate(name)
        allowed = () if is_the_stores else self._allowed or entry.file.allowed
        source = open_source(replace(entry.file, allowed=allowed))
        if source.id != envelope.source.id:
            remedy = "Submit it again as a new source, and run `crawlmill retry --give-up` for this one."
            raise SourceError(source.path, "it has changed since it was submitted", remedy)
        return replace(self._sent or Mark(source, envelope.epoch), source=source)

    def _await_room(self, driver: Driver) -> None:
        """Topics never expire, so this is what bounds Kafka's disks."""
        driver.wait(0)
        while self._room <= 0 or time.monotonic() - self._room_known_at > _FRESH_SECONDS:
            driver.outlet.flush()
            backlogs = self._stream.topics.backlogs()
            self._room = driver.limits.max_lag - max(backlogs[stage].lag for stage in STAGES[1:])
            self._room_known_at = time.monotonic()
            metrics.PAUSED.set(self._room <= 0)
            driver.wait(1 if self._room <= 0 else 0)
        self._room -= 1


class _ReadError(Exception):
    """Wraps a failure of the source, as against one of the broker or the store."""


@contextmanager
def _as_read_error() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise _ReadError(error) from error
