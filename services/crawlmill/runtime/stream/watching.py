"""Submits files as they appear."""

import logging
from collections.abc import Callable, Iterator, Sequence
from threading import Event

from kafka.errors import KafkaError

from crawlmill.core.errors import NothingFoundError, PassingSourceError, UsageError
from crawlmill.core.source import Listed
from crawlmill.runtime.stream.submit import Submission
from crawlmill.stages.ingest.sources import find_inputs

log = logging.getLogger(__name__)


def watch_inputs(
    inputs: Sequence[str],
    store: str,
    send: Callable[[list[Listed]], Submission],
    seconds: float,
    stopping: Event,
    allowed: Sequence[str] = (),
) -> Iterator[Submission]:
    """Send each file once it is the same in two listings in a row, so that none is read half written."""
    previous: set[Listed] = set()
    done: set[Listed] = set()
    reported: set[str] = set()
    is_first = True
    while not stopping.is_set():
        listing = [file for given in inputs for file in _list(given, store, is_first, allowed)]
        submission = Submission()
        try:
            if ready := [file for file in listing if file in previous and file not in done]:
                submission = send(ready)
                # A listing may name a file before it is there.
                failed = {error.subject for error in submission.errors}
                done.update(file for file in ready if file.path not in failed)
                submission.errors = [error for error in submission.errors if str(error) not in reported]
                reported.update(map(str, submission.errors))
        except (KafkaError, OSError) as error:
            log.warning("That failed, and will be tried again: %s", error)
        yield submission
        previous, is_first = set(listing), False
        stopping.wait(seconds)


def _list(given: str, store: str, is_first: bool, allowed: Sequence[str]) -> list[Listed]:
    try:
        # Crawlers rename a file from ".open" when they are done with it.
        return [file for file in find_inputs([given], store, allowed) if not file.path.endswith(".open")]
    except NothingFoundError:
        return []
    except (UsageError, PassingSourceError, OSError) as error:
        if is_first and isinstance(error, UsageError):
            raise
        log.warning("That failed, and will be tried again: %s", error)
        return []
