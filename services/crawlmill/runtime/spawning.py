"""Starts worker processes. It imports little, so that one can start before its parent's libraries are loaded."""

import mmap
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from crawlmill.core.cache import cache_folder
from crawlmill.core.guard import NO_RECORD

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
# Each batch reuses the last one's memory, in huge pages, instead of faulting in new pages. It saves 8%.
_KEEP_MEMORY = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{name}={value}"
        for name, value in (("hugetlb", 1), ("mmap_threshold", 32 << 20), ("trim_threshold", 64 << 20))
    ),
}


@dataclass(frozen=True)
class Spawned:
    process: "subprocess.Popen[bytes]"
    connection: socket.socket
    current_record: memoryview  # which its guard writes to


_early: list[Spawned] = []


def spawn_early() -> None:
    """For the next `spawn`. If none comes, it ends with this process."""
    _early.append(spawn())


def spawn() -> Spawned:
    with suppress(IndexError):
        return _early.pop()
    # A fresh interpreter, unlike multiprocessing, neither forks threads nor imports the caller's script.
    ours, theirs = socket.socketpair()
    with theirs, tempfile.TemporaryFile() as shared:
        shared.write(NO_RECORD.to_bytes(8, signed=True))
        shared.flush()
        descriptors = theirs.fileno(), shared.fileno()
        places = {"PYTHONPATH": os.pathsep.join(sys.path), "CRAWLMILL_CACHE": str(cache_folder())}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "crawlmill.runtime.worker", *map(str, descriptors)],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=_KEEP_MEMORY | dict(os.environ) | _ONE_THREAD | places,
            process_group=0,  # Ctrl-C goes to the parent alone
        )
        return Spawned(process, ours, memoryview(mmap.mmap(shared.fileno(), 8)).cast("q"))
