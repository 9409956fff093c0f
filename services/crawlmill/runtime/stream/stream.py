"""A store together with its topics: what every service and command of the stream starts from."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import InvalidReplicationFactorError, KafkaError

from crawlmill.core.store import PathName, Store
from crawlmill.runtime.stream.broker import Broker
from crawlmill.runtime.stream.decoders import compile_decoders_in_turn
from crawlmill.runtime.stream.layout import Layout, read_layout, settle_layout
from crawlmill.runtime.stream.ledger import Ledger
from crawlmill.runtime.stream.topics import Topics, reaching

_START_SECONDS = 120.0

compile_decoders_in_turn()  # every client of ours comes from a stream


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
        _prepare(topics, store)
        yield Stream(store, layout, broker, topics, Ledger(store))


def _prepare(topics: Topics, store: Store) -> None:
    """The broker has answered, so its address is right. If it is busy or starting, it is waited for."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            return topics.prepare(store)
        except KafkaError as error:
            # A broker that has missed its heartbeats is not counted for a moment.
            is_passing = error.retriable or isinstance(error, InvalidReplicationFactorError)
            if not is_passing or time.monotonic() > deadline:
                raise
            time.sleep(1)
