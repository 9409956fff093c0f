"""What a store fixes about its stream, once and for all."""

import re
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from crawlmill.core.errors import SupersededError, UsageError
from crawlmill.core.store import Store
from crawlmill.data.pool import LOCAL, Addition, Checkpoint, Pool

DEAD_LETTERS = "dead-letters"
INPUTS = {
    "ingest": "sources",
    "dedup": "extracted",
    "quality": "deduped",
    "domains": "scored",
    "mixer": "labeled",
    "annotator": "annotate",
}
"""Each stage's topic, in the order of the flow."""
SERVICES = tuple(INPUTS)
# Every batch passes the stages; the annotator is a side branch.
STAGES, ANNOTATOR = SERVICES[:-1], SERVICES[-1]

_FILE = "stream.json"


@dataclass(frozen=True)
class Layout:
    id: str
    topic_prefix: str = "crawlmill"
    shards: int = 1  # of dedup. Copies in different shards survive until `mix`.
    partitions: int = 16  # of the other stages' topics, and so their most replicas
    message_bytes: int = 8_000_000

    def topic(self, reader: str) -> str:
        """The topic that a stage reads, or that of the dead letters."""
        return self.group(INPUTS.get(reader, reader))

    def group(self, stage: str) -> str:
        """With the id, no other store can take these messages for its own and delete them."""
        return f"{self.topic_prefix}.{self.id}.{stage}"

    def width(self, reader: str) -> int:
        return {"dedup": self.shards, DEAD_LETTERS: len(SERVICES)}.get(reader, self.partitions)

    def partition(self, stage: str, source_id: str) -> int:
        return int(source_id, 16) % self.width(stage)


def read_layout(store: Store) -> Layout:
    if not store.files.exists(_FILE):
        raise UsageError(store, "no service has used this store", "Start with `crawlmill serve` or `submit`.")
    return Layout(**store.read_json(_FILE))


def settle_layout(store: Store, wishes: dict[str, Any]) -> Layout:
    """The first service or `submit` decides it. Later ones may repeat their wishes, but not change them."""
    if not store.files.exists(_FILE):
        layout = Layout(secrets.token_hex(6), **wishes)
        if not re.fullmatch(r"\w[\w.-]{0,199}", layout.topic_prefix, re.ASCII):
            raise UsageError(
                layout.topic_prefix, "this cannot begin a topic", "Use letters, digits, . _ and -"
            )
        store.create_json(_FILE, asdict(layout))
    layout = read_layout(store)
    for name, wish in wishes.items():
        if wish != (fixed := getattr(layout, name)):
            option = f"--{name.replace('_', '-')}"
            raise UsageError(
                store, f"it has fixed {option} at {fixed}", f"Leave {option} out, or use a new store."
            )
    _take_over(store, layout)
    return layout


def _take_over(store: Store, layout: Layout) -> None:
    """Close the lane of `run`. The services start from its marks and its dedup filter."""
    while not (local := (pool := Pool(store, [LOCAL])).checkpoints[LOCAL]).partitions:
        pool.create()
        closed = Checkpoint(local.marks, local.dedup, layout.partitions)
        with suppress(SupersededError, FileNotFoundError):
            pool.commit([Addition(LOCAL, pool.version(LOCAL), [], closed)])
