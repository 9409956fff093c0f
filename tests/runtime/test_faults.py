"""Kills, full disks and parsers that crash or hang, on the real command."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

from crawlmill.core.store import Store
from crawlmill.data.pool import LOCAL, Pool
from crawlmill.demo.crawl import warc_response
from crawlmill.runtime.bundles import FEWEST_FILES
from tests.samples import command, crawlmill, documents, prose, rows_in, write_jsonl
from tests.servers.process import wait_until

COMMIT_OFTEN = "from crawlmill.runtime import local; local.FIRST_COMMIT_SECONDS = 0"

# Dies just before the Nth step that touches the disk's names or durability.
DIE_AT_STEP = """
import itertools, os
steps = itertools.count(1)
def deadly(function):
    def call(*args, **kwargs):
        if next(steps) == {step}:
            os.kill(os.getpid(), 9)
        return function(*args, **kwargs)
    return call
os.fsync, os.rename, os.replace = map(deadly, (os.fsync, os.rename, os.replace))
"""

FAULTY_PARSER = """
import ctypes
from resiliparse.extract import html2text
real = html2text.extract_plain_text
def faulty(*args, **kwargs):
    text = real(*args, **kwargs)
    while text == "hang":
        pass
    return ctypes.string_at(0) if text == "crash" else text
html2text.extract_plain_text = faulty
"""

FAULTY_TOKENIZER = """
import ctypes, signal
from crawlmill.models.tokenizer import Tokenizer
real = Tokenizer.count
def faulty(self, texts):
    given = texts.to_pylist()
    if "hang" in given:
        assert signal.setitimer(signal.ITIMER_PROF, 0.05)[0], "no limit was set"
        while True:
            pass
    if "raise" in given:
        raise ValueError("no such luck")
    return ctypes.string_at(0) if "crash" in given else real(self, texts)
Tokenizer.count = faulty
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for seed in range(6):  # each file repeats some of the one before
        write_jsonl(folder / f"in/{seed}.jsonl", documents(seed + 1, 400) + documents(seed, 20))
    arguments = "run", folder / "in", "--tokens", "200k", "--workers", 1, "--store"
    crawlmill(*arguments, folder / "store")
    return arguments, outcome(folder / "store")


def outcome(store):
    dataset = {path.name: path.read_bytes() for path in store.glob("datasets/*/*")}
    return (
        rows_in(store),
        dataset,
        Pool(Store.open(store)).checkpoints[LOCAL].dedup["generations"][-1]["file"].split("-")[-1],
    )


def check_nothing_is_partial(store, expected):
    if (store / "store.json").exists():
        rows = rows_in(store)
        assert rows == expected[0][: len(rows)]
    if (store / "datasets/default").exists():
        assert outcome(store)[1] == expected[1]


def test_a_kill_at_each_step_of_a_commit_changes_nothing(job, tmp_path):
    arguments, expected = job
    for step in range(1, 200, 5):
        prelude = f"{COMMIT_OFTEN}\n{DIE_AT_STEP.format(step=step)}"
        status = subprocess.run(
            command(*arguments, tmp_path, prelude=prelude), capture_output=True
        ).returncode
        check_nothing_is_partial(tmp_path, expected)
        if status != -signal.SIGKILL:
            break
    assert (status, step > 15) == (0, True)
    assert outcome(tmp_path) == expected


def test_kills_at_random_moments_change_nothing(job, tmp_path):
    arguments, expected = job
    rng = random.Random(0)
    for _ in range(4):
        with subprocess.Popen(
            command(*arguments, tmp_path, "--workers", 2, prelude=COMMIT_OFTEN), stderr=subprocess.DEVNULL
        ) as run:
            time.sleep(rng.uniform(1, 3))
            workers = psutil.Process(run.pid).children()
            run.kill()
        check_nothing_is_partial(tmp_path, expected)
        wait_until(lambda workers=workers: not any(map(is_alive, workers)))
    crawlmill(*arguments, tmp_path)
    assert outcome(tmp_path) == expected


def test_a_killed_worker_is_replaced(job, tmp_path):
    arguments, expected = job
    with subprocess.Popen(
        command(*arguments, tmp_path, prelude=COMMIT_OFTEN), stderr=subprocess.DEVNULL
    ) as run:
        wait_until(lambda: any(tmp_path.glob("pool/*/*.parquet")))
        psutil.Process(run.pid).children()[0].kill()
    assert run.returncode == 0
    assert outcome(tmp_path) == expected


@pytest.mark.parametrize("kilobytes", [3, 100, 2000])  # the Delta log, the rows and the filter fail in turn
def test_a_disk_that_refuses_writes_publishes_nothing(kilobytes, job, tmp_path):
    arguments, expected = job
    failed = crawlmill(*arguments, tmp_path, status=1, preexec_fn=file_size_limit(kilobytes))
    assert "File too large" in failed.stderr
    assert "free space" in failed.stderr
    assert rows_in(tmp_path) == []
    assert not list(tmp_path.glob("pool/*/*.parquet"))
    crawlmill(*arguments, tmp_path)
    assert outcome(tmp_path) == expected
    crawlmill("mix", tmp_path, "--tokens", "300k", "--overwrite", status=1, preexec_fn=file_size_limit(100))
    assert outcome(tmp_path) == expected


def test_a_document_that_crashes_hangs_or_breaks_a_later_stage_costs_one_row(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_TOKENIZER)
    texts = ["one", "crash", "two", "hang", "raise", "three"]
    source = write_jsonl(tmp_path / "a.jsonl", [{"text": text} for text in texts])
    options = "--store", tmp_path / "store", "--recipe", "label-only"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    crawlmill("run", source, *options, env=environment)
    fates = [(row["dropped_by"], row["dropped_in"]) for row in rows_in(tmp_path / "store")]
    kept, crash, timeout = (None, None), ("stage_crash", "tokenizer"), ("stage_timeout", "tokenizer")
    assert fates == [kept, crash, kept, timeout, crash, kept]

    # Many failures are the stage's fault, and must not pass as dropped rows.
    source = write_jsonl(tmp_path / "b.jsonl", [{"text": "raise"}] * 6)
    assert "more than 5 documents" in crawlmill("run", source, *options, env=environment, status=1).stderr
    assert len(rows_in(tmp_path / "store")) == len(texts)


@pytest.mark.parametrize("is_bundled", [False, True])
def test_a_page_that_crashes_or_hangs_the_parser_costs_one_row(tmp_path, is_bundled):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_PARSER)
    rng = random.Random(0)
    texts = [prose(rng), "crash", prose(rng), "hang", prose(rng)]
    pages = [
        warc_response(f"http://a.example/{n}", f"<p>{text}</p>".encode()) for n, text in enumerate(texts)
    ]
    (folder := tmp_path / "in").mkdir()
    for number, content in enumerate(pages + [b""] * FEWEST_FILES if is_bundled else [b"".join(pages)]):
        (folder / f"{number:02}.warc.gz").write_bytes(content)
    options = (
        "--store",
        tmp_path / "store",
        "--set",
        "read.page_cpu_seconds=0.3",
        "--set",
        "read.extractor=dclm",
    )
    crawlmill(
        "run",
        folder,
        *options,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
    )
    rows = rows_in(tmp_path / "store")
    assert [row["dropped_by"] for row in rows] == [None, "parser_crash", None, "parser_timeout", None]
    assert rows[1]["url"] == "http://a.example/1"


@pytest.mark.parametrize("extractor", ["native", "trafilatura"])
def test_compiling_and_importing_do_not_count_against_the_first_page(tmp_path, extractor):
    (page := tmp_path / "a.html").write_text(f"<html><body><p>{(text := prose(random.Random(0)))}")
    script = f"""
from crawlmill.core.guard import Guard
from crawlmill.stages.ingest.readers.extractors import EXTRACTORS
with Guard(current=memoryview(bytearray(8)).cast("q")).watch(0, 0.2):
    print(EXTRACTORS[{extractor!r}](open({str(page)!r}, "rb").read()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"CRAWLMILL_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.split()) == (0, text.split())


def file_size_limit(kilobytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1000,) * 2)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_worker_that_stays_silent_is_replaced(job, tmp_path):
    arguments, expected = job
    prelude = f"{COMMIT_OFTEN}\nfrom crawlmill.runtime import workers; workers.SILENT_SECONDS = 10"
    with subprocess.Popen(command(*arguments, tmp_path, prelude=prelude), stderr=subprocess.DEVNULL) as run:
        wait_until(lambda: any(tmp_path.glob("pool/*/*.parquet")))
        psutil.Process(run.pid).children()[0].suspend()
    assert run.returncode == 0
    assert outcome(tmp_path) == expected
