"""A store together with its topics: what every service and command of the stream starts from."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient

from crawlmill.core.store import PathName, Store
from crawlmill.runtime.stream.broker import Broker
from crawlmill.runtime.stream.layout import Layout, read_layout, settle_layout
from crawlmill.runtime.stream.ledger import Ledger
from crawlmill.runtime.stream.topics import Topics, reaching


@dataclass(frozen=True)
class Stream:
    store: Store
    layout: Layout
    broker: Broker
    topics: Topics
    ledger: Ledger


@contextmanager
def open_stream(location: PathName, broker: Broker, wishes: dict[str, Any] | None = None) -> Iterator[Stream]:
    """With `wishes` for its layout, even none, the stream is started if it is new."""
    if wishes is None:
        layout = read_layout(store := Store.open(location))
    # The broker comes first, so that a wrong address leaves a new store untouched.
    with reaching(broker), closing(KafkaAdminClient(**broker.client_options())) as admin:
        if wishes is not None:
            layout = settle_layout(store := Store.open_or_create(location), wishes)
        topics = Topics(admin, layout, broker.min_brokers)
        topics.prepare(store)
        yield Stream(store, layout, broker, topics, Ledger(store))
