"""The mixer's sending of a share of the fresh documents to the annotator."""

import logging
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.rows import complete
from crawlmill.data.epochs import Epoch
from crawlmill.data.lots import draw
from crawlmill.runtime.stream import metrics
from crawlmill.runtime.stream.driver import Driver
from crawlmill.runtime.stream.envelope import put_rows
from crawlmill.runtime.stream.layout import ANNOTATOR
from crawlmill.runtime.stream.stream import Stream
from crawlmill.stages.annotator.rewriting import COLUMNS
from crawlmill.stages.annotator.settings import AnnotatorSettings, StreamedQuestion, StreamedRewriting
from crawlmill.v1.envelope_pb2 import Envelope

log = logging.getLogger(__name__)

Streamed = StreamedQuestion | StreamedRewriting

_COLUMNS = [*COLUMNS, "id", "text", "text_hash", "quality", "parent_id", "dropped_by"]
_FRESH_SECONDS = 5


def streamed_tasks(epoch: Epoch) -> list[Streamed]:
    return AnnotatorSettings.model_validate(epoch.recipe.get("annotator") or {}).tasks


def is_for(task: Streamed, rows: pa.Table) -> NDArray[np.bool_]:
    """By a hash of the text, so a replay chooses the same, and so do all questions with the same share."""
    is_rewriting = isinstance(task, StreamedRewriting)
    lots = draw(rows["text_hash"].to_numpy(), "rewrite" if is_rewriting else "annotate")
    chosen: NDArray[np.bool_] = lots / 2**64 <= task.share
    if isinstance(task, StreamedRewriting) and task.max_quality is not None:
        chosen &= rows["quality"].fill_null(0).to_numpy() <= task.max_quality
    return chosen


def with_rows(envelope: Envelope, rows: pa.Table, driver: Driver) -> bytes:
    """A message about the same batch, with only these of its rows."""
    copy = Envelope()
    copy.CopyFrom(envelope)
    copy.batch.records = len(rows)
    put_rows(copy, rows, driver.layout, driver.store)
    return copy.SerializeToString()


class Handover:
    def __init__(self, stream: Stream) -> None:
        self._topics, self._lag, self._lag_read_at = stream.topics, 0, -np.inf

    def send(self, driver: Driver, envelope: Envelope, rows: pa.Table) -> None:
        if not (tasks := streamed_tasks(driver.epoch_of(envelope))):
            return
        fresh = complete(rows).filter(pc.field("dropped_by").is_null() & (pc.field("origin") == "raw"))
        chosen = fresh.select(_COLUMNS).filter(np.any([is_for(task, fresh) for task in tasks], axis=0))
        if not len(chosen):
            return
        if time.monotonic() - self._lag_read_at > _FRESH_SECONDS:
            self._lag, self._lag_read_at = self._topics.backlogs()[ANNOTATOR].lag, time.monotonic()
        # The crawl must not wait for an LLM, nor fill Kafka's disks. The pool has the documents anyway.
        if self._lag >= driver.limits.max_lag:
            metrics.UNASKED.inc(len(chosen))
            log.warning(
                "The annotator lags too far, so these are left to `annotate` and `rewrite`.",
                extra={"documents": len(chosen), "source": envelope.source.path},
            )
            return
        partition = driver.layout.partition(ANNOTATOR, envelope.source.id)
        driver.outlet.send(ANNOTATOR, partition, with_rows(envelope, chosen, driver))
        self._lag += 1
