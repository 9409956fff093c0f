"""The mixer: counts tokens, and commits each partition's rows, marks and offset to the pool together."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crawlmill.data.pool import LOCAL, Checkpoint, Pool, lane_of
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.driver import Driver, Role
from crawlmill.runtime.stream.roles.handover import Handover
from crawlmill.runtime.stream.roles.labelling import labelled
from crawlmill.runtime.stream.roles.marks import Marks
from crawlmill.runtime.stream.stream import Stream
from crawlmill.runtime.workers import Workers
from crawlmill.stages.mixer.writer import PoolWriter
from crawlmill.v1.envelope_pb2 import Envelope


@dataclass
class _Lane:
    marks: Marks
    writer: PoolWriter
    oldest_read_at: float | None = None  # of the batches that are not committed


class Mixing(Role):
    stage = "mixer"

    def __init__(self, stream: Stream, workers: Workers) -> None:
        self._store, self._workers, self._handover = stream.store, workers, Handover(stream)
        self._lanes: dict[int, _Lane] = {}

    def has_first_partition(self) -> bool:
        return 0 in self._lanes

    def restore(self, partitions: Sequence[int]) -> dict[int, int]:
        self.close()
        self._pool = pool = Pool(self._store, [LOCAL, *map(lane_of, partitions)])
        for partition in partitions:
            marks = Marks(
                self.stage, pool.checkpoints[lane_of(partition)].marks, pool.checkpoints[LOCAL].marks
            )
            self._lanes[partition] = _Lane(marks, PoolWriter(pool, lane_of(partition)))
        return {partition: pool.checkpoints[lane_of(partition)].offset for partition in partitions}

    def handle(self, driver: Driver, partition: int, envelope: Envelope) -> None:
        lane = self._lanes[partition]
        if not lane.marks.wants(envelope):
            return
        with metrics.BATCH_SECONDS.labels(self.stage).time():
            rows = labelled(driver, self._workers, envelope, "tokenizer")
            if rows is not None:
                lane.writer.add(rows)
                metrics.count_rows(self.stage, rows)
                self._handover.send(driver, envelope, rows)
        lane.oldest_read_at = lane.oldest_read_at or envelope.batch.read_at
        if lane.marks.advance(envelope, has_rows=rows is not None).finished:
            driver.commit_soon()

    def checkpoint(self, offsets: Mapping[int, int]) -> None:
        lanes = {partition: self._lanes[partition] for partition in offsets}
        self._pool.commit(
            [lane.writer.finish(Checkpoint(lane.marks.own, offset=offsets[p])) for p, lane in lanes.items()]
        )
        metrics.POOL_COMMITTED_AT.set_to_current_time()
        for partition, lane in lanes.items():
            if lane.oldest_read_at:
                metrics.POOL_DELAY.observe(time.time() - lane.oldest_read_at)
            lane.writer.close()
            self._lanes[partition] = _Lane(lane.marks, PoolWriter(self._pool, lane_of(partition)))

    def close(self) -> None:
        while self._lanes:
            self._lanes.popitem()[1].writer.close()
