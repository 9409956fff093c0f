"""Every metric. Counters count work done, so a replay after a crash counts again; `stats` is exact."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from kafka.errors import KafkaError
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from crawlmill.runtime.stream.topics import Topics

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
# The recipe's sections that a stage runs, unless that is just the one of its name.
_SECTIONS = {
    "ingest": ["read", "rewrite", "filters"],
    "mixer": ["tokenizer"],
}


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, "crawlmill", registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, labels, "crawlmill", registry=REGISTRY)


def _histogram(name: str, meaning: str, *labels: str, buckets: tuple[float, ...] = _SECONDS) -> Histogram:
    return Histogram(name, meaning, labels, "crawlmill", registry=REGISTRY, buckets=buckets)


RECORDS = _counter("records", "Rows that left the stage, kept or dropped.", "stage")
DOCUMENTS = _counter("documents", "Kept rows that left the stage.", "stage")
TEXT_BYTES = _counter("text_bytes", "Bytes of their text.", "stage")
TOKENS = _counter("tokens", "Their tokens, from the stage that counts them.", "stage")
DOMAIN_TOKENS = _counter("domain_tokens", "Tokens written to the pool.", "topic", "format")
DROPS = _counter("drops", "Rows that the stage dropped.", "stage", "reason")
REPEATS = _counter("repeats", "Batches discarded because they were not the next one.", "stage")
RESTARTS = _counter("restarts", "Returns to the last checkpoint.", "stage", "cause")
BATCH_SECONDS = _histogram("batch_seconds", "Time for one batch.", "stage")
COMMIT_SECONDS = _histogram("commit_seconds", "Time for one checkpoint.", "stage")
QUALITY = _histogram(
    "quality", "Quality scores.", buckets=(0.01, 0.02, 0.05, *(n / 10 for n in range(1, 11)))
)
POOL_DELAY = _histogram("pool_delay_seconds", "From reading a commit's oldest batch to the commit.")
POOL_COMMITTED_AT = _gauge("pool_commit_timestamp_seconds", "This replica's last commit to the pool, or 0.")
PAUSED = _gauge("ingest_paused", "1 while ingest waits for a later stage to catch up.")
FILTER_BYTES = _gauge("filter_bytes", "Size of the dedup filter.", "shard")
FILTER_FILL = _gauge("filter_fill_ratio", "How full its newest generation is.", "shard")
FILTER_FORGOTTEN = _gauge("filter_forgotten_ngrams", "N-grams that it forgot at its memory limit.", "shard")
ANSWERS = _counter("annotator_answers", "Documents that the LLM has answered for.", "task")
LLM_TOKENS = _counter("annotator_tokens", "Their tokens: prompt or generated.", "task", "kind")
UNASKED = _counter("annotator_skipped", "Documents not sent to the annotator, because it lags too far.")
ORDER_DATASETS = _gauge("order_datasets", "Datasets that a standing order has had.", "order")
ORDER_FILLED = _gauge("order_fill_ratio", "The share of its next dataset that the pool can supply.", "order")
ORDER_FAILING = _gauge("order_failing", "1 while an error keeps it from being filled.", "order")


class Backlogs(Collector):
    """Asked of Kafka at each scrape, and for all stages, so that one with no replica still shows."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lag = GaugeMetricFamily(
            "crawlmill_lag", "Messages that the stage has not committed.", labels=["stage"]
        )
        dead = GaugeMetricFamily(
            "crawlmill_dead_letters", "Messages that wait for a retry.", labels=["stage"]
        )
        with suppress(KafkaError):
            for stage, backlog in self._topics.backlogs().items():
                lag.add_metric([stage], backlog.lag)
                dead.add_metric([stage], backlog.dead_letters)
        yield from (lag, dead)


def count_rows(stage: str, rows: pa.Table) -> None:
    RECORDS.labels(stage).inc(len(rows))
    DOCUMENTS.labels(stage).inc(rows["dropped_by"].null_count)
    TEXT_BYTES.labels(stage).inc(pc.sum(pc.binary_length(rows["text"])).as_py() or 0)
    ours = pc.is_in(rows["dropped_in"], pa.array(_SECTIONS.get(stage, [stage])))
    for drop in rows["dropped_by"].filter(ours).value_counts().to_pylist():
        DROPS.labels(stage, drop["values"]).inc(drop["counts"])
    if stage == "quality" and "quality" in rows.column_names:
        for score in rows["quality"].drop_null().to_pylist():
            QUALITY.observe(score)
    if stage == "mixer":
        TOKENS.labels(stage).inc(pc.sum(rows["tokens"]).as_py() or 0)
        if "topic" in rows.column_names:
            labels = rows.select(["topic", "format", "tokens"]).drop_null()
            for cell in (
                labels.group_by(["topic", "format"], False).aggregate([("tokens", "sum")]).to_pylist()
            ):
                DOMAIN_TOKENS.labels(cell["topic"], cell["format"]).inc(cell["tokens_sum"])
