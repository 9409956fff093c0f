"""Drives one stage: it skips repeats, sets failures aside, and orders checkpoints. It knows no transport."""

import logging
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple, Protocol, TypeVar

from crawlmill.core.errors import CrawlmillError, StoppingError
from crawlmill.core.store import Store
from crawlmill.data.epochs import Epoch, read_epoch
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.envelope import FORMAT_VERSION, blob_of, parse
from crawlmill.runtime.stream.layout import DEAD_LETTERS, SERVICES, STAGES, Layout
from crawlmill.v1.envelope_pb2 import DeadLetter, Envelope

log = logging.getLogger(__name__)

ATTEMPTS = 3
IDLE_SECONDS = 1.0

Result = TypeVar("Result")


class ReassignedError(Exception):
    """The partitions were dealt out anew. The stage starts again from its last checkpoint."""


class Message(NamedTuple):
    partition: int
    offset: int
    value: bytes


class Inlet(Protocol):
    def start_at(self, own_offsets: Mapping[int, int] | None) -> None: ...
    def poll(self) -> list[Message]: ...
    def check(self) -> None: ...
    def commit(self, offsets: Mapping[int, int]) -> None: ...


class Outlet(Protocol):
    def send(self, reader: str, partition: int, message: bytes) -> None: ...
    def flush(self) -> None: ...


@dataclass(frozen=True)
class Limits:
    commit_seconds: float  # that a busy stage goes without a checkpoint
    max_lag: int  # batches that wait for one stage, before ingest pauses
    max_dead_letters: int  # of one stage, before it stops


class Role(ABC):
    """What one service does with its messages."""

    stage: str

    def restore(self, partitions: Sequence[int]) -> dict[int, int] | None:
        """Drop all state, and load the last checkpoints. Returns their offsets, if the role keeps any."""
        return None

    @abstractmethod
    def handle(self, driver: "Driver", partition: int, envelope: Envelope) -> None: ...

    def tend(self, driver: "Driver") -> None:  # noqa: B027
        """Called between messages, and while there are none."""

    def unfinished(self, partition: int) -> int | None:
        """The first offset whose work goes on in the background. Nothing from there on is committed."""
        return None

    def checkpoint(self, offsets: Mapping[int, int]) -> None:  # noqa: B027
        """Make these partitions' state last. Everything that they have sent is acknowledged by now."""

    def close(self) -> None:  # noqa: B027
        """Drop whatever no checkpoint holds."""


@dataclass
class _Uncommitted:
    since: float
    offset: int = 0
    messages: int = 0
    is_wanted_soon: bool = False
    blobs: dict[int, str] = field(default_factory=dict)  # by offset


@dataclass
class Driver:
    role: Role
    store: Store
    layout: Layout
    limits: Limits
    inlet: Inlet
    outlet: Outlet
    count_dead_letters: Callable[[], int]
    stopping: Event

    def __post_init__(self) -> None:
        self._epochs: dict[int, Epoch] = {}
        self._uncommitted: dict[int, _Uncommitted] = {}
        self._handled_at = self._committed_at = self._commit_took = 0.0
        self.message = Message(0, 0, b"")
        self._is_set_aside = self._is_wanted_soon = False

    def run(self, partitions: Sequence[int]) -> None:
        """Until it is asked to stop. After any error, a new driver starts from the last checkpoint."""
        self.inlet.start_at(self.role.restore(partitions))
        try:
            while True:
                self.commit_what_is_due()
                for message in self.inlet.poll():
                    self.wait(0)
                    self._take(message)
                    self.commit_what_is_due()
                self.wait(0)
        except StoppingError:
            self._commit(list(self._uncommitted))

    def wait(self, seconds: float) -> None:
        """Long work calls this now and then, to learn whether it should go on."""
        if self.stopping.wait(seconds):
            raise StoppingError
        self.inlet.check()

    def epoch_of(self, envelope: Envelope) -> Epoch:
        """A worker has no recipe of its own: it takes the one that each message is pinned to."""
        if envelope.epoch not in self._epochs and envelope.epoch in self.store.numbers("epochs"):
            self._epochs[envelope.epoch] = read_epoch(self.store, envelope.epoch)
        epoch = self._epochs.get(envelope.epoch)
        if epoch is None or epoch.digest != envelope.recipe_digest:
            raise self.store.damaged(f"epochs/{envelope.epoch}.json", "it is not the message's recipe")
        return epoch

    def forward(self, envelope: Envelope) -> None:
        following = STAGES[STAGES.index(self.role.stage) + 1]
        partition = self.layout.partition(following, envelope.source.id)
        self.outlet.send(following, partition, envelope.SerializeToString())

    def attempt(self, work: Callable[[], Result]) -> Result | None:
        """The result of work that has no side effects. None if it failed, and the message was set aside."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return work()
            except OSError:  # the store's or the machine's fault, not the message's
                raise
            except Exception as error:
                if attempt == ATTEMPTS:
                    self.set_aside(error)
                else:
                    self.wait(attempt / 2)
        return None

    def set_aside(self, error: Exception, other: Message | None = None) -> None:
        """Send the present message, or another, to the dead letters, unless there are too many."""
        stage, message = self.role.stage, other or self.message
        cause = str(error) if isinstance(error, CrawlmillError) else traceback.format_exception_only(error)[0]
        cause = cause.strip()[-2000:]
        if (count := self.count_dead_letters()) >= self.limits.max_dead_letters:
            remedy = "See `crawlmill status`, mend the cause, run `crawlmill retry`, and start it again."
            raise CrawlmillError(
                stage, f"it stops with {count} dead letters. The next would be: {cause}", remedy
            )
        letter = DeadLetter(
            format_version=FORMAT_VERSION,
            cause=cause,
            failed_at=time.time(),
            partition=message.partition,
            message=message.value[: self.layout.message_bytes - 10_000],  # no envelope is so long
        )
        self.outlet.send(DEAD_LETTERS, SERVICES.index(stage), letter.SerializeToString())
        self.outlet.flush()
        self._is_set_aside |= other is None
        log.error(
            "A message went to the dead letters.", extra={"cause": cause, "partition": message.partition}
        )

    def commit_soon(self) -> None:
        self._is_wanted_soon = True

    def commit_what_is_due(self) -> None:
        self.role.tend(self)
        now = time.monotonic()
        is_idle = now - self._handled_at >= IDLE_SECONDS
        # Checkpoints may be large, and should stay a small share of the time.
        if now - self._committed_at < max((2 if is_idle else 10) * self._commit_took, 1):
            return
        is_full = sum(each.messages for each in self._uncommitted.values()) >= self.limits.max_lag // 2
        self._commit(
            [
                partition
                for partition, each in self._uncommitted.items()
                if is_idle or is_full or each.is_wanted_soon or now - each.since >= self.limits.commit_seconds
            ]
        )

    def _take(self, message: Message) -> None:
        self.message, self._is_set_aside, self._is_wanted_soon = message, False, False
        envelope, stage = parse(message.value, self.layout), self.role.stage
        if (
            envelope is None
            or envelope.HasField("batch") == (stage == "ingest")
            or (stage != "ingest" and self.layout.partition(stage, envelope.source.id) != message.partition)
        ):
            subject = f"offset {message.offset} of partition {message.partition}"
            remedy = "Keep other producers off the topic, and run `crawlmill retry --give-up`."
            self.set_aside(CrawlmillError(subject, "it is no envelope for this topic and store", remedy))
            blob = None
        else:
            blob = blob_of(envelope)
            self.role.handle(self, message.partition, envelope)
        self._handled_at = time.monotonic()
        state = self._uncommitted.setdefault(message.partition, _Uncommitted(self._handled_at))
        state.offset, state.messages = message.offset + 1, state.messages + 1
        state.is_wanted_soon |= self._is_wanted_soon
        if blob and not self._is_set_aside:
            state.blobs[message.offset] = blob

    def _commit(self, partitions: list[int]) -> None:
        """Outputs, then state, then offsets. A crash between any two only repeats work."""
        if not partitions:
            return
        self.outlet.flush()
        started = time.monotonic()
        done = {partition: self._uncommitted.pop(partition) for partition in partitions}
        offsets = {partition: state.offset for partition, state in done.items()}
        for partition, state in done.items():
            if (unfinished := self.role.unfinished(partition)) is not None:
                offsets[partition], self._uncommitted[partition] = unfinished, state
        self.inlet.check()
        self.role.checkpoint(offsets)
        self._commit_took = min(time.monotonic() - started, self.limits.commit_seconds)
        self.inlet.commit(offsets)
        for partition, state in done.items():
            for offset in [each for each in state.blobs if each < offsets[partition]]:
                self.store.files.delete(state.blobs.pop(offset))
        self._committed_at = time.monotonic()
        metrics.COMMIT_SECONDS.labels(self.role.stage).observe(self._committed_at - started)
