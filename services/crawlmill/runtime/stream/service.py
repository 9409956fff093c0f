"""Keeps a role running: any passing trouble sends it back to its last checkpoint."""

import logging
import random
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event

from kafka.errors import KafkaError

from crawlmill.core.errors import CrawlmillError, SupersededError
from crawlmill.data.pool import Pool
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.dead_letters import read_letters
from crawlmill.runtime.stream.driver import Driver, Limits, ReassignedError, Role
from crawlmill.runtime.stream.inbox import Inbox, MissingOffsetError
from crawlmill.runtime.stream.layout import DEAD_LETTERS, SERVICES
from crawlmill.runtime.stream.sender import Sender
from crawlmill.runtime.stream.stream import Stream

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 900.0  # with a broker or a store that keeps failing
_STEADY_SECONDS = 120.0  # without trouble, after which earlier trouble is forgotten


def keep_running(
    role: Role, stream: Stream, limits: Limits, stopping: Event, on_health: Callable[[bool], None]
) -> None:
    troubled_since = time.monotonic()
    failures, missing = 0, None
    while not stopping.is_set():
        started = time.monotonic()
        try:
            _run_connected(role, stream, limits, stopping, on_health)
        except MissingOffsetError as error:
            # The previous owner may have just moved on. Then the next checkpoint names another offset.
            if str(error) == missing:
                raise
            missing = str(error)
        except (KafkaError, OSError) as error:
            on_health(False)
            if not failures or time.monotonic() - started > _STEADY_SECONDS:
                troubled_since, failures = time.monotonic(), 0
            part = "broker" if isinstance(error, KafkaError) else "store"
            if time.monotonic() - troubled_since > PATIENCE_SECONDS:
                cause = f"its {part} has failed for {PATIENCE_SECONDS / 60:g} minutes ({error})"
                raise CrawlmillError(
                    role.stage, cause, "Nothing is lost. Mend that, and start it again."
                ) from error
            metrics.RESTARTS.labels(role.stage, part).inc()
            log.warning(
                "The %s failed. Going back to the last checkpoint.", part, extra={"cause": str(error)}
            )
            failures += 1
            stopping.wait(min(2**failures, 30) * random.uniform(0.25, 0.5))


def _run_connected(
    role: Role, stream: Stream, limits: Limits, stopping: Event, on_health: Callable[[bool], None]
) -> None:
    def count_dead_letters() -> int:
        """Near the limit, without repeats and mended ones, which takes reading them."""
        spans = stream.topics.spans(DEAD_LETTERS)[DEAD_LETTERS]
        own = [span if stage == role.stage else range(0) for stage, span in zip(SERVICES, spans, strict=True)]
        if (count := sum(map(len, own))) < limits.max_dead_letters:
            return count
        return sum(1 for _ in read_letters(stream, own, Pool(stream.store).marks))

    with closing(Sender(stream)) as sender, closing(Inbox(stream, role.stage)) as inbox:
        while not stopping.is_set():
            if (partitions := inbox.join()) is None:
                continue
            log.info("Working on %d partition(s).", len(partitions), extra={"partitions": partitions})
            on_health(True)
            driver = Driver(
                role, stream.store, stream.layout, limits, inbox, sender, count_dead_letters, stopping
            )
            try:
                with closing(role):
                    driver.run(partitions)
            except (ReassignedError, SupersededError) as error:
                cause = "rebalance" if isinstance(error, ReassignedError) else "superseded"
                metrics.RESTARTS.labels(role.stage, cause).inc()
                log.info("Going back to the last checkpoint.", extra={"cause": cause})
                stopping.wait(0.2)
