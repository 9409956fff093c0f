"""Logs, errors and progress on stderr, JSON on stdout, and signals."""

import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Event, Thread

from crawlmill.core.errors import StoppedRunError, UsageError
from crawlmill.core.gauges import set_gauge

LOG_PROGRESS_SECONDS = 10


def printable(text: object) -> str:
    """Crawled text and file names must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def print_json(content: object) -> None:
    import orjson

    sys.stdout.buffer.write(orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def print_error(error: Exception) -> None:
    print(f"error: {printable(error)}", file=sys.stderr)
    kinds = {"is_usage": isinstance(error, UsageError), "is_stopped": isinstance(error, StoppedRunError)}
    note_result(error=printable(error)[:1500], **kinds)


def note_result(**facts: object) -> None:
    """For whatever started this process, in the file that CRAWLMILL_RESULT names. Kubernetes keeps 4 kB."""
    if file := os.environ.get("CRAWLMILL_RESULT"):
        Path(file).write_text(json.dumps(facts, ensure_ascii=False), "utf-8")


class _EachMessageOnce(logging.Handler):
    """Every worker has the same things to say."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + printable(message), file=sys.stderr)


def stop_on_signals() -> Event:
    """The first signal asks for a clean stop, and a second one ends the process."""
    stopping = Event()

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        Thread(target=stopping.set).start()  # the interrupted code may hold the event's lock

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return stopping


def show_logs() -> None:
    log = logging.getLogger("crawlmill")
    log.setLevel(logging.INFO)
    log.handlers = [_EachMessageOnce()]


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each phase on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        "{task.description}",
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        "ETA",
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def update(phase: str, done: int, total: int) -> None:
            if phase not in tasks:
                tasks[phase] = display.add_task(phase)
            display.update(tasks[phase], completed=done, total=total)

        yield update


def _progress_lines() -> Callable[[str, int, int], None]:
    latest: dict[str, tuple[float, int]] = {}

    def update(phase: str, done: int, total: int) -> None:
        set_gauge("job_done", done, phase=phase)
        set_gauge("job_work", total, phase=phase)
        now = time.monotonic()
        then, done_then = latest.setdefault(phase, (now, done))
        if now - then >= LOG_PROGRESS_SECONDS and done > done_then:
            remaining = timedelta(seconds=round((total - done) * (now - then) / (done - done_then)))
            print(f"{phase}: {done / total:.0%}, ETA {remaining}", file=sys.stderr)
            latest[phase] = now, done

    return update
