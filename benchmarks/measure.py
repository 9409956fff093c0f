"""Timing, and the lines of the report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

WORK = (Path(__file__).parents[1] / ".bench").resolve()
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
CRAWLMILL = Path(sys.executable).with_name("crawlmill")
# The best counts, for peers too: other work on the machine only ever adds time.
REPEATS = int(os.environ.get("REPEATS", 2))


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, child processes included
    wall: float
    megabytes: float  # the peak of the largest process
    output: str


@dataclass(frozen=True)
class Line:
    work: str
    figures: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        goal, missed = "", False
        if self.at_least is not None:
            goal, missed = f"≥ {self.at_least}{self.unit}", self.value < self.at_least
        if self.at_most is not None:
            goal, missed = f"≤ {self.at_most}{self.unit}", self.value > self.at_most
        return f"| {self.work} | {self.value:.3g}{self.unit} | {goal}{', MISSED' if missed else ''} | {self.figures} |"


def run_command(*command: object, environment: Mapping[str, str] | None = None) -> Cost:
    # A child's peak memory starts from its parent's, so a small launcher stands between us and the command.
    launcher = Path(__file__).with_name("launcher.py")
    done = subprocess.run(
        [sys.executable, "-S", launcher, *map(str, command)],
        env={**os.environ, **QUIET, **(environment or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
    *output, figures = done.stdout.splitlines()
    cpu, wall, megabytes = map(float, figures.split())
    return Cost(cpu, wall, megabytes, "\n".join(output))


def run_into_new_store(*arguments: object) -> Cost:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        return run_command(CRAWLMILL, "run", *arguments, "--store", folder)


def best_of(*runs: Callable[[], Cost], by: str = "cpu") -> list[Cost]:
    """The runs take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[run() for run in runs] for _ in range(REPEATS)]
    return [min(costs, key=lambda cost: getattr(cost, by)) for costs in zip(*rounds, strict=True)]


def cpu_seconds(work: Callable[[], object]) -> float:
    """In this process. The first call loads kernels and is not counted."""
    times = []
    for _ in range(REPEATS + 1):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def faster(work: str, ours: float, theirs: float, goal: float) -> Line:
    """From two rates in MB/s."""
    return Line(work, f"{ours:.3g} against {theirs:.3g} MB/s", ours / theirs, "×", at_least=goal)
