"""Seeded faults while sources keep flowing. `make storm` runs the long version."""

import itertools
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from functools import partial

from kafka.errors import KafkaError

import crawlmill
from crawlmill.runtime.stream.layout import STAGES
from crawlmill.runtime.stream.recipes import choose_epoch
from crawlmill.runtime.stream.submit import submit
from crawlmill.stages.ingest.sources import find_inputs
from tests.samples import documents, rows_in, write_jsonl
from tests.servers.kafka import kafka_server
from tests.servers.process import wait_until
from tests.servers.s3 import BUCKET, s3_server
from tests.servers.web import CUT, WebServer
from tests.stream.cluster import Cluster, is_idle

FAULTS = int(os.environ.get("STORM_FAULTS", 0))  # at least, in whole rounds of every kind; or else these few:
SHORT = (
    "kill ingest",
    "kill dedup",
    "kill mixer",
    "zombie dedup",
    "broker restart",
    "submitted twice",
    "large batch",
)
SEED = int(os.environ.get("STORM_SEED", 0))
LAYOUT = {"shards": 3, "partitions": 3, "message_bytes": 200_000}
SMALL_BATCHES = "from crawlmill.stages.ingest.readers import parts\nparts.TEXT_BYTES = 100_000"


class Storm:
    def __init__(self, cluster, broker, s3, web, stream):
        self.cluster, self.broker, self.s3, self.web, self.stream = cluster, broker, s3, web, stream
        self.rng, self.seen = random.Random(SEED), Counter()
        self.epoch = choose_epoch(stream.store, None)
        self.inputs, self.unsent, self.numbers = [], [], itertools.count()
        (cluster.folder / "sitecustomize.py").write_text(SMALL_BATCHES)
        self.running = {stage: self.start(stage) for stage in STAGES}

    def start(self, stage):
        environment = {"PYTHONPATH": os.pathsep.join([str(self.cluster.folder), *sys.path])}
        return self.cluster.serve(
            stage, "--commit-seconds", 4, environment=environment if stage == "ingest" else None
        )

    def add_source(self, by_web=False, large=False):
        """Its copies are all within itself, so what dedup keeps does not depend on the order of sources."""
        number = next(self.numbers)
        rows = documents(number, random.Random(number).choice([0, 30, 150, 300]) + 100 * by_web)
        rows += [
            documents(number, 1)[0] | {"attachment": random.Random(number).randbytes(200_000).hex()}
        ] * large
        path = write_jsonl(self.web.folder / f"{number}.jsonl", rows)
        self.inputs.append(f"{self.web.url}/{path.name}" if by_web else str(path))
        self.unsent += find_inputs(self.inputs[-1:])

    def feed(self, calm):
        while not (calm.wait(0.7 if FAULTS else 1.5) and not self.unsent):
            if not calm.is_set() and len(self.unsent) < 3:
                self.add_source()
            files = self.unsent[:]
            try:
                assert submit(self.stream, files, self.epoch, downloads=2).errors == []
                del self.unsent[: len(files)]
            except (KafkaError, OSError):
                time.sleep(1)  # the user tries again

    def await_work(self, stage):
        """A fault should strike a stage that holds something uncommitted."""
        service = self.running[stage]
        before = service.metric("crawlmill_batch_seconds_count")
        wait_until(lambda: service.metric("crawlmill_batch_seconds_count") > before, 240, 0.3)
        time.sleep(self.rng.uniform(0, 0.5))
        return service

    def retire(self, service, end):
        self.seen["repeats discarded"] += service.metric("crawlmill_repeats_total")
        end()

    def kill(self, stage):
        service = self.await_work(stage)
        self.retire(service, service.kill)
        self.running[stage] = self.start(stage)

    def zombie(self, stage):
        sleeper = self.await_work(stage)
        sleeper.process.send_signal(signal.SIGSTOP)
        self.running[stage] = heir = self.start(stage)
        wait_until(lambda: heir.metric("crawlmill_commit_seconds_count"), 240, 0.3)
        sleeper.process.send_signal(signal.SIGCONT)
        wait_until(lambda: sleeper.metric("crawlmill_restarts_total"), 240, 0.3)
        time.sleep(2)
        self.retire(sleeper, sleeper.drain)

    def scale(self, stage):
        others = [self.start(stage) for _ in range(2)]
        wait_until(lambda: all(other.metric("crawlmill_batch_seconds_count") for other in others), 240, 0.3)
        for other in others:
            self.retire(other, other.drain)

    def outage(self, server, seconds):
        self.await_work("mixer")
        server.kill()
        time.sleep(self.rng.uniform(*seconds))
        server.start()

    def cut_download(self):
        self.add_source(by_web=True)
        self.web.fail(CUT, 503)
        wait_until(lambda: not self.web._faults, 240)

    def submit_twice(self):
        self.unsent += find_inputs(self.inputs[-3:])

    def large_batch(self):
        self.add_source(large=True)
        wait_until(lambda: self.stream.store.files.names("blobs"), 240, 0.2)

    def faults(self):
        while True:
            kinds = {
                **{f"kill {stage}": partial(self.kill, stage) for stage in STAGES},
                **{
                    f"zombie {stage}": partial(self.zombie, stage)
                    for stage in ("dedup", "mixer", self.rng.choice(STAGES))
                },
                "scale 1-3-1": partial(self.scale, self.rng.choice(STAGES)),
                "broker restart": partial(self.outage, self.broker, (0, 5)),
                "S3 outage": partial(self.outage, self.s3, (5, 15)),
                "cut download": self.cut_download,
                "submitted twice": self.submit_twice,
                "large batch": self.large_batch,
            }
            chosen = [(name, strike) for name, strike in kinds.items() if FAULTS or name in SHORT]
            yield self.rng.sample(chosen, len(chosen))


def test_a_storm_of_faults_loses_and_doubles_nothing(tmp_path, monkeypatch):
    for name in ("kafka", "s3", "web"):
        (tmp_path / name).mkdir()
    with (
        kafka_server(tmp_path / "kafka") as broker,
        s3_server(tmp_path / "s3") as s3,
        WebServer(tmp_path / "web") as web,
    ):
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        with (
            Cluster(broker.address, f"s3://{BUCKET}/storm", tmp_path) as cluster,
            cluster.stream(LAYOUT) as stream,
        ):
            storm, calm, struck = Storm(cluster, broker, s3, web, stream), threading.Event(), Counter()
            feeder = threading.Thread(target=storm.feed, args=[calm], daemon=True)
            feeder.start()
            try:
                for faults in storm.faults():
                    for name, strike in faults:
                        print(time.strftime("%X"), name, flush=True)
                        strike()
                        struck[name] += 1
                    if struck.total() >= FAULTS:
                        break
            finally:
                calm.set()
            feeder.join(240)
            cluster.wait_for(is_idle, 400)
            status = cluster.settle()
            for service in storm.running.values():
                storm.retire(service, service.drain)
            streamed = rows_in(cluster.store)
        crawlmill.run(storm.inputs, tmp_path / "local")
    print(
        f"{struck.total()} faults, {len(storm.inputs)} sources, {len(streamed)} rows",
        dict(struck),
        dict(storm.seen),
    )
    assert (status.states, status.dead_letters) == ({"finished": len(storm.inputs)}, [])
    expected = {row["id"]: row for row in rows_in(tmp_path / "local")}
    assert Counter(row["id"] for row in streamed) == Counter(list(expected))
    assert [row["id"] for row in streamed if row != expected[row["id"]]] == []
    assert storm.seen["repeats discarded"] > 0
