"""The five services as separate processes on a real broker, whose own CPU time is left out."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.inputs import Input, jsonl_files, warc_files
from benchmarks.measure import REPEATS, WORK, Line, best_of, run_into_new_store
from benchmarks.pipeline import COPIES, TINY
from crawlmill.core.store import Store
from crawlmill.data.pool import Pool
from crawlmill.data.stats import pool_stats
from crawlmill.runtime.stream.layout import STAGES
from tests.servers.kafka import kafka_server
from tests.stream.cluster import Cluster


@contextmanager
def broker() -> Iterator[str]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder, kafka_server(Path(folder)) as server:
        yield server.address


@contextmanager
def warm_services(address: str) -> Iterator[Cluster]:
    with (
        tempfile.TemporaryDirectory(dir=WORK) as name,
        Cluster(address, Path(name, "store"), Path(name)) as cluster,
    ):
        cluster.config.write_text(f"bootstrap_servers: {address}")  # the defaults, not the tests' timeouts
        for stage in STAGES:
            cluster.serve(stage)
        cluster.submit(*warc_files(1, TINY).files, "--wait")
        cluster.settle()
        yield cluster


def _processes(cluster: Cluster) -> list[list[psutil.Process]]:
    parents = [psutil.Process(service.process.pid) for service in cluster.services]
    return [[parent, *parent.children()] for parent in parents]


def _cpu_by_stage(address: str, source: Input) -> list[float]:
    def so_far() -> list[float]:
        return [sum(sum(each.cpu_times()[:4]) for each in family) for family in _processes(cluster)]

    with warm_services(address) as cluster:
        before = so_far()
        cluster.submit(*source.files)
        cluster.settle(900)
        return [after - then for after, then in zip(so_far(), before, strict=True)]


def services() -> Iterator[Line]:
    with broker() as address:
        for name, make, goal in (("WARC", warc_files, 1.3), ("JSONL", jsonl_files, None)):
            source = make(COPIES)
            runs = (
                partial(run_into_new_store, *each.files, "--workers", 1) for each in (source, make(1, TINY))
            )
            local, start = best_of(*runs)
            stages = min((_cpu_by_stage(address, source) for _ in range(REPEATS)), key=sum)
            shares = ", ".join(
                f"{stage} {seconds:.1f}" for stage, seconds in zip(STAGES, stages, strict=True)
            )
            figures = f"{shares} against {local.cpu - start.cpu:.1f} CPU s for {source.megabytes:,.0f} MB"
            yield Line(
                f"Services' CPU against `run`, {name}",
                figures,
                sum(stages) / (local.cpu - start.cpu),
                "×",
                at_most=goal,
            )
        with warm_services(address) as cluster:
            waits = [seconds_to_pool(cluster, warc_files(1, pages)) for pages in (100, 101, 102)]
        yield Line(
            "100 pages, from `submit` to the pool", "the slowest of three", max(waits), " s", at_most=10
        )


def seconds_to_pool(cluster: Cluster, source: Input) -> float:
    started = time.monotonic()
    cluster.submit(*source.files, "--wait")
    return time.monotonic() - started


def stream_memory() -> Iterator[Line]:
    source, peaks = warc_files(4 * COPIES), []
    with broker() as address, warm_services(address) as cluster:
        for files in (source.files[:4], source.files[4:]):
            cluster.submit(*files)
            cluster.settle(900)
            peaks.append([max(map(_peak_megabytes, family)) for family in _processes(cluster)])
        filter_bytes = cluster.services[1].metric("crawlmill_filter_bytes")
        text = {
            stage: service.metric("crawlmill_text_bytes_total") / 1e6
            for stage, service in zip(STAGES, cluster.services, strict=True)
        }
        pool = Pool(Store.open(cluster.store))
        stats, stored = pool_stats(pool), sum(file.size for file in pool.data_files())
    for stage, short, long in zip(STAGES, *peaks, strict=True):
        figures = f"{short:.0f} MB after a tenth" + f"; the filter is {filter_bytes / 1e6:.0f} MB" * (
            stage == "dedup"
        )
        yield Line(
            f"Largest process of {stage}, after {source.megabytes:,.0f} MB of WARC",
            figures,
            long,
            " MB",
            at_most=600,
        )
    figures = (
        f"{source.megabytes:,.0f} MB of HTML, {text['ingest']:.0f} MB of text into dedup, "
        f"{stats.tokens / 1e6:.1f}M tokens"
    )
    yield Line("That stream's pool", figures, stored / 1e6, " MB")


def _peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
