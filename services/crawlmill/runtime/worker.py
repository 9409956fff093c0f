"""A worker process: it runs the stateless stages on what its parent sends, and holds only models."""

import logging
import mmap
import os
import socket
import sys
import traceback
from contextlib import suppress
from typing import Any

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.guard import Guard
from crawlmill.core.startup import start_lean
from crawlmill.runtime.channel import Channel


class _LogToParent(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send(("log", (record.levelno, record.getMessage())))


def serve(channel: Channel, current_record: memoryview) -> None:
    from crawlmill.runtime.tasks import Tasks

    logging.getLogger("crawlmill").addHandler(_LogToParent(channel))
    logging.getLogger("crawlmill").setLevel(logging.INFO)
    recent: dict[str, Tasks] = {}
    epoch: Any = None
    while True:
        other_epoch, name, arguments, blamed = channel.receive()
        epoch = other_epoch or epoch
        try:
            tasks = recent.pop(epoch.digest, None) or Tasks(epoch)
            # Two recipes alternate while one replaces the other. More would hold too many models.
            recent = dict([*recent.items()][-1:]) | {epoch.digest: tasks}
            reply = "result", getattr(tasks, name)(Guard(blamed, current_record), *arguments)
        except (CrawlmillError, OSError) as error:
            reply = "error", error
        except Exception:
            reply = "error", RuntimeError(f"a worker failed:\n{traceback.format_exc()}")
        channel.send(reply)


if __name__ == "__main__":
    start_lean()
    channel_descriptor, memory_descriptor = map(int, sys.argv[1:])
    with suppress(EOFError, ConnectionError):  # the parent is done, or dead
        serve(
            Channel(socket.socket(fileno=channel_descriptor)),
            memoryview(mmap.mmap(memory_descriptor, 8)).cast("q"),
        )
    os._exit(0)
