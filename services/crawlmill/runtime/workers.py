"""Supervised worker processes. One that dies is replaced, and its task runs again."""

import logging
import os
import signal
import subprocess
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Any, cast

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.guard import CRASHED, NO_RECORD, TIMED_OUT
from crawlmill.data.epochs import Epoch
from crawlmill.runtime.channel import Channel
from crawlmill.runtime.spawning import spawn

log = logging.getLogger(__name__)

ATTEMPTS = 3  # for a death that no one record explains
SILENT_SECONDS = 900.0  # after which a worker is taken to be stuck. The guard only counts CPU time.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerDiedError(CrawlmillError):
    """A task killed each process that tried it."""


class Workers:
    """Runs the methods of `runtime.tasks.Tasks`. A process starts only when there is work for it."""

    def __init__(self, count: int, is_patient: bool = False) -> None:
        """A patient one waits for a task however long it is silent."""
        self.count = count
        self._workers = [_Worker(is_patient) for _ in range(count)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def start_one(self) -> None:
        """Before the first task, so that it does its imports while the caller prepares."""
        self._workers[-1].start()

    def submit(self, epoch: Epoch, task: str, *arguments: object) -> Future[Any]:
        return self._threads.submit(self._run, epoch, task, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()
        self._threads.shutdown()
        for worker in self._workers:
            worker.reap()

    def _run(self, epoch: Epoch, task: str, arguments: tuple[object, ...]) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(epoch, task, arguments)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, is_patient: bool) -> None:
        self._is_patient = is_patient
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False
        self._last_digest = ""

    def run(self, epoch: Epoch, task: str, arguments: tuple[object, ...]) -> Any:
        blamed: dict[int, str] = {}
        deaths: Counter[int] = Counter()
        while not self._retired:
            try:
                kind, value = self._exchange(epoch, task, arguments, blamed)
            except (EOFError, ConnectionError, TimeoutError):
                if self._process:
                    self._process.kill()
                status, record = self.reap(), self._current_record[0]
            else:
                if kind == "error":
                    raise value
                return value
            deaths[record] += 1
            if record == NO_RECORD:
                if deaths[record] == ATTEMPTS:
                    break
            elif status == -signal.SIGPROF:
                blamed[record] = TIMED_OUT
            elif deaths[record] == 2:  # a single death may have come from outside
                blamed[record] = CRASHED
        cause = f"a worker died {ATTEMPTS} times on one batch"
        raise WorkerDiedError(task, cause, "If memory is short, run again with fewer --workers.")

    def retire(self) -> None:
        """End the process now, and start no other."""
        self._retired = True
        if process := self._process:
            process.kill()

    def reap(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError):
            self._channel.close()
        return process.wait()

    def _exchange(self, epoch: Epoch, task: str, *details: object) -> tuple[str, Any]:
        if self._process is None:
            self.start()
        self._channel.set_timeout(None if self._is_patient else SILENT_SECONDS)
        # Sending the recipe again would take longer than a small task does.
        self._channel.send((None if epoch.digest == self._last_digest else epoch, task, *details))
        self._last_digest = epoch.digest
        while (reply := self._channel.receive())[0] == "log":
            log.log(*reply[1])
        return cast(tuple[str, Any], reply)

    def start(self) -> None:
        spawned = spawn()
        self._process, self._current_record = spawned.process, spawned.current_record
        self._channel, self._last_digest = Channel(spawned.connection), ""
