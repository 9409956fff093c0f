"""Makes a record that crashes or hangs the parser or a stage cost one row.

Such a record takes its process with it. The guard notes the record in memory that the supervising process
shares, so that the supervisor can read the same bytes again with that record blamed.
"""

import logging
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

NO_RECORD = -1
CRASHED = "parser_crash"
TIMED_OUT = "parser_timeout"

_heartbeat = logging.getLogger("crawlmill.heartbeat")
_heartbeat.setLevel(1)


def note_progress() -> None:
    """Slow work calls this after each step, to restart the CPU timer and tell the supervisor that it is not stuck."""
    if limit := signal.getitimer(signal.ITIMER_PROF)[1]:
        signal.setitimer(signal.ITIMER_PROF, limit, limit)
        _heartbeat.log(1, "")


@contextmanager
def untimed() -> Iterator[None]:
    """For work that is done once, such as compiling. It must not count against the record that comes first."""
    left = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *left)


@dataclass(frozen=True)
class Guard:
    blamed: Mapping[int, str] = field(default_factory=dict)  # record number -> the reason to drop it unread
    current: memoryview | None = None  # one shared integer; None where no supervisor is watching

    @contextmanager
    def watch(self, record: int, cpu_seconds: float) -> Iterator[None]:
        """Have the kernel end this process if the block takes too long.

        The limit is on CPU time, so a busy or suspended machine does not change the result.
        """
        if self.current is None:
            yield
            return
        self.current[0] = record
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds, cpu_seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.current[0] = NO_RECORD
