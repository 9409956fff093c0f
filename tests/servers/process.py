"""A real server as a child process, on loopback."""

import itertools
import os
import random
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"


def program(name):
    path = shutil.which(
        name, path=os.pathsep.join([f"{TOOLS}/bin", f"{TOOLS}/debian/usr/bin", os.environ["PATH"]])
    )
    if not (path and (TOOLS / "installed").exists()):
        pytest.skip(f"{name} is not set up; `make test` does that if micromamba, mamba or conda is installed")
    return path


# A server binds its port seconds after it was chosen. So no port is given twice, and each process of
# pytest-xdist has its own range. All lie below those that clients take, and stay free over a restart.
_RANGE = 2500
_FIRST = 10_000 + _RANGE * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw7")[2:]) % 8)
_STARTS = itertools.count(random.SystemRandom().randrange(_RANGE))


def free_ports(count):
    """Consecutive ones."""
    while True:
        ports = [_FIRST + next(_STARTS) % _RANGE for _ in range(count)]
        with suppress(OSError), ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            if ports == sorted(ports):
                return ports


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


class Server:
    def __init__(self, command, log, is_ready, environment=None):
        self.command, self.log, self.is_ready = [*map(str, command)], log, is_ready
        self.environment = environment or {}
        self.process = None

    def start(self, wait=True):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=os.environ | self.environment
            )
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, self.log.read_text()[-3000:]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
