"""A stream's topics: their settings, their offsets, and deleting what is done."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import InvalidPartitionsError, KafkaError, TopicAlreadyExistsError

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.store import Store
from crawlmill.runtime.stream.broker import Broker
from crawlmill.runtime.stream.layout import ANNOTATOR, DEAD_LETTERS, SERVICES, Layout

ENVELOPE_MARGIN = 100_000  # bytes of a message that its rows may not take
_NEVER_EXPIRE = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_IDS = "topics.json"


class BrokerError(CrawlmillError):
    """Kafka cannot be reached, or has refused."""


@contextmanager
def reaching(broker: Broker) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        remedy = "Check that it is running, and --kafka and --kafka-config."
        raise BrokerError(f"Kafka at {broker.bootstrap_servers}", str(error), remedy) from error


@dataclass(frozen=True)
class Backlog:
    lag: int
    dead_letters: int


class Topics:
    def __init__(self, admin: KafkaAdminClient, layout: Layout, min_brokers: int) -> None:
        self._admin, self._layout, self._min_brokers = admin, layout, min_brokers
        self._readers = {layout.topic(reader): reader for reader in (*SERVICES, DEAD_LETTERS)}

    def prepare(self, store: Store) -> None:
        """Create the topics for a new store. Refuse topics that are not the ones that it was filled from."""
        if not store.files.exists(_IDS):
            self._create()
            store.create_json(_IDS, self._ids())
        known = store.read_json(_IDS)
        if self._layout.topic(ANNOTATOR) not in known and known.items() <= self._ids().items():
            self._add_annotator()
            store.write_json(_IDS, known := self._ids())
        if known != self._ids():
            cause = "this broker does not have the topics that the store was started with"
            raise CrawlmillError(store, cause, "Name the right broker with --kafka, or use a new store.")
        resources = [ConfigResource("TOPIC", name, list(_NEVER_EXPIRE)) for name in self._readers]
        for name, settings in self._admin.describe_configs(resources, config_filter="all")["topic"].items():
            for key, safe in _NEVER_EXPIRE.items():
                if settings[key]["value"] != safe:
                    cause = f"its {key} is {settings[key]['value']}, so Kafka could delete unread messages"
                    raise CrawlmillError(f"topic {name}", cause, f"Set it to {safe}.")

    def spans(self, *readers: str) -> dict[str, list[range]]:
        """The offsets that each partition holds."""
        places = {reader: self._places(reader) for reader in readers}
        firsts, ends = (
            self._admin.list_partition_offsets({place: spec for each in places.values() for place in each})
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        return {r: [range(firsts[p].offset, ends[p].offset) for p in each] for r, each in places.items()}

    def committed(self, *stages: str) -> dict[str, dict[int, int]]:
        groups = self._admin.list_group_offsets({self._layout.group(s): self._places(s) for s in stages})
        return {
            stage: {
                place.partition: max(at.offset, 0) for place, at in groups[self._layout.group(stage)].items()
            }
            for stage in stages
        }

    def backlogs(self) -> dict[str, Backlog]:
        # What a topic holds is not the lag: a broker that is killed can bring deleted messages back.
        committed, spans = self.committed(*SERVICES), self.spans(*SERVICES, DEAD_LETTERS)
        return {
            stage: Backlog(
                sum(span.stop - committed[stage].get(n, 0) for n, span in enumerate(spans[stage])), len(dead)
            )
            for stage, dead in zip(SERVICES, spans[DEAD_LETTERS], strict=True)
        }

    def replicas(self) -> dict[str, int]:
        groups = self._admin.describe_groups([self._layout.group(stage) for stage in SERVICES])
        return {stage: len(groups[self._layout.group(stage)]["members"]) for stage in SERVICES}

    def delete_before(self, reader: str, offsets: Mapping[int, int]) -> None:
        topic = self._layout.topic(reader)
        self._admin.delete_records({TopicPartition(topic, number): at for number, at in offsets.items()})

    def _places(self, reader: str) -> list[TopicPartition]:
        return [TopicPartition(self._layout.topic(reader), n) for n in range(self._layout.width(reader))]

    def _add_annotator(self) -> None:
        """To a stream that release 0.1 began."""
        with suppress(InvalidPartitionsError):  # another process was quicker
            self._admin.create_partitions(
                {self._layout.topic(DEAD_LETTERS): self._layout.width(DEAD_LETTERS)}
            )
        self._create()

    def _create(self) -> None:
        if (brokers := len(self._admin.describe_cluster()["brokers"])) < self._min_brokers:
            cause = f"only {brokers} of its {self._min_brokers} brokers are up"
            raise BrokerError("Kafka", cause, "Wait for the others, or lower min_brokers.")
        copies = min(3, brokers)
        settings = _NEVER_EXPIRE | {
            "max.message.bytes": str(self._layout.message_bytes),
            "min.insync.replicas": str(min(copies, 2)),
            "unclean.leader.election.enable": "false",
            "segment.bytes": str(max(32 << 20, self._layout.message_bytes)),  # space is freed by the segment
            **({"flush.messages": "1"} if copies == 1 else {}),  # no other broker would survive a power cut
        }
        for name, reader in self._readers.items():
            topic = {
                "num_partitions": self._layout.width(reader),
                "replication_factor": copies,
                "configs": settings,
            }
            with suppress(TopicAlreadyExistsError):
                self._admin.create_topics({name: topic})
        self._admin.wait_for_topics(list(self._readers), timeout_ms=30_000)
        for topic in self._admin.describe_topics(list(self._readers)):
            if len(topic["partitions"]) < self._layout.width(self._readers[topic["name"]]):
                raise CrawlmillError(
                    topic["name"], "it exists with too few partitions", "Delete it, or add some."
                )

    def _ids(self) -> dict[str, str]:
        # Asking by name could make a broker create a missing topic, with settings of its own.
        present = [name for name in self._admin.list_topics() if name in self._readers]
        return (
            {t["name"]: str(t["topic_id"]) for t in self._admin.describe_topics(present)} if present else {}
        )
