"""Where every source and stage stands."""

import logging
import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from crawlmill.core.batch import Mark
from crawlmill.data.pool import Pool
from crawlmill.runtime.stream.dead_letters import read_letters
from crawlmill.runtime.stream.layout import ANNOTATOR, DEAD_LETTERS, SERVICES
from crawlmill.runtime.stream.ledger import Entry
from crawlmill.runtime.stream.stream import Stream

log = logging.getLogger(__name__)

UNATTENDED_SECONDS = 60.0
_URGENCY = ("failed", "damaged", "reading", "waiting", "given up", "finished")


@dataclass(frozen=True)
class StageStatus:
    name: str
    replicas: int
    lag: int
    dead_letters: int


@dataclass(frozen=True)
class SourceStatus:
    id: str
    path: str
    state: str
    records: int
    share: float  # of its bytes
    detail: str


@dataclass(frozen=True)
class Failure:
    stage: str
    path: str
    batch: int
    cause: str


@dataclass(frozen=True)
class Status:
    stages: list[StageStatus]
    states: dict[str, int]
    sources: list[SourceStatus]
    dead_letters: list[Failure]

    def most_urgent(self, count: int | None) -> list[SourceStatus]:
        return sorted(self.sources, key=lambda source: _URGENCY.index(source.state))[:count]


def read_status(stream: Stream, ignoring: Sequence[range] = ()) -> Status:
    """`ignoring` is the offsets of dead letters to leave out, by partition."""
    spans = stream.topics.spans(DEAD_LETTERS)[DEAD_LETTERS]
    for partition, old in enumerate(ignoring):
        spans[partition] = range(max(old.stop, spans[partition].start), spans[partition].stop)
    marks = Pool(stream.store).marks
    failures, causes = [], {}
    for letter in read_letters(stream, spans, marks):
        cause, envelope = letter.fields.cause, letter.envelope
        path, batch = (envelope.source.path, envelope.batch.number) if envelope else ("", 0)
        failures.append(Failure(letter.stage, path, batch, cause))
        if envelope and letter.stage != ANNOTATOR:
            causes[envelope.source.id] = cause
    sources = [
        _source(id_, entry, marks.get(id_), causes.get(id_)) for id_, entry in stream.ledger.read().items()
    ]
    backlogs, replicas = stream.topics.backlogs(), stream.topics.replicas()
    dead = Counter(failure.stage for failure in failures)
    stages = [StageStatus(stage, replicas[stage], backlogs[stage].lag, dead[stage]) for stage in SERVICES]
    return Status(stages, dict(Counter(source.state for source in sources)), sources, failures)


def await_sources(
    stream: Stream, ids: Collection[str], ignoring: Sequence[range]
) -> Iterator[list[SourceStatus]]:
    """These sources' progress, again and again until each has reached its end or failed."""
    unattended = dict.fromkeys(SERVICES, time.monotonic())  # since when
    while True:
        started = time.monotonic()
        status = read_status(stream, ignoring)
        sources = [source for source in status.sources if source.id in ids]
        yield sources
        if not any(source.state in ("waiting", "reading") and source.share < 1 for source in sources):
            return
        for stage in status.stages:
            if stage.replicas or not stage.lag:
                unattended[stage.name] = started
            elif stage.name != ANNOTATOR and started - unattended[stage.name] > UNATTENDED_SECONDS:
                log.warning("Work waits for %s, but none is running. See its log, and start it.", stage.name)
                unattended[stage.name] = math.inf
        # A large ledger is read seldom, but one slow answer must not stall the wait.
        time.sleep(min(max(0.5, 10 * (time.monotonic() - started)), 15))


def _source(id_: str, entry: Entry, mark: Mark | None, failure: str | None) -> SourceStatus:
    detail = failure or ("; ".join(mark.damage[:3]) if mark else "")
    if mark and mark.is_complete:
        state = "damaged" if mark.damage else "finished"
    elif entry.given_up:
        state = "given up"
    else:
        state = "failed" if failure else "reading" if mark else "waiting"
    share = (
        0.0 if mark is None else 1.0 if mark.finished else min(mark.position / max(mark.source.size, 1), 0.99)
    )
    return SourceStatus(id_, entry.file.path, state, mark.records if mark else 0, share, detail)
