"""Reading the dead letters, and sending them back."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from google.protobuf.message import DecodeError
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError

from crawlmill.core.batch import Mark
from crawlmill.data.pool import Pool
from crawlmill.runtime.stream.envelope import parse
from crawlmill.runtime.stream.layout import ANNOTATOR, DEAD_LETTERS, SERVICES
from crawlmill.runtime.stream.sender import Sender
from crawlmill.runtime.stream.stream import Stream
from crawlmill.v1.envelope_pb2 import DeadLetter, Envelope


@dataclass(frozen=True)
class Letter:
    stage: str
    fields: DeadLetter
    envelope: Envelope | None


def read_letters(stream: Stream, spans: list[range], marks: Mapping[str, Mark]) -> Iterator[Letter]:
    """Each failure once, without those whose rows have reached the pool since."""
    seen = set()
    for stage, value in _messages(stream, spans):
        try:
            fields = DeadLetter.FromString(value)
        except DecodeError:
            fields = DeadLetter(cause="another producer wrote this to the dead letters")
        envelope = parse(fields.message, stream.layout)
        if envelope and stage != ANNOTATOR:  # its documents are in the pool, answered or not
            mark, number = marks.get(envelope.source.id), envelope.batch.number
            is_mended = mark and (mark.holds(number) if number else mark.finished)
            # Copies with different blobs are all kept, since any one blob may be gone.
            key = stage, envelope.source.id, number, envelope.batch.reference
            if is_mended or key in seen:
                continue
            seen.add(key)
        yield Letter(stage, fields, envelope)


def retry(stream: Stream, give_up: bool) -> tuple[int, int]:
    """Send the dead letters back to their stages. Returns how many were sent, and how many given up.

    A batch is never given up, since its rows exist nowhere else. A source can be submitted again.
    """
    spans = stream.topics.spans(DEAD_LETTERS)[DEAD_LETTERS]
    sent, deleted, given_up = 0, 0, set()
    with closing(Sender(stream)) as sender:
        for letter in read_letters(stream, spans, Pool(stream.store).marks):
            if give_up and not (
                letter.envelope
                and letter.envelope.HasField("batch")
                and letter.stage not in ("ingest", ANNOTATOR)
            ):
                deleted += 1
                given_up.add(
                    letter.envelope.source.id if letter.envelope and letter.stage == "ingest" else ""
                )
            else:
                sender.send(letter.stage, letter.fields.partition, letter.fields.message)
                sent += 1
        sender.flush()
    stream.ledger.amend(
        lambda entries: {id_: replace(entries[id_], given_up=True) for id_ in given_up & {*entries}}
    )
    stream.topics.delete_before(DEAD_LETTERS, {partition: span.stop for partition, span in enumerate(spans)})
    return sent, deleted


def _messages(stream: Stream, spans: list[range]) -> Iterator[tuple[str, bytes]]:
    if not any(spans):
        return
    options = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "receive_message_max_bytes": 100_000_000 + stream.layout.message_bytes,
    }
    with closing(KafkaConsumer(**stream.broker.client_options(), **options)) as consumer:
        for partition, span in enumerate(spans):
            if not span:
                continue
            consumer.assign([place := TopicPartition(stream.layout.topic(DEAD_LETTERS), partition)])
            consumer.seek(place, span.start)
            heard_at = time.monotonic()
            while (consumer.position(place, 1000) or 0) < span.stop:
                if time.monotonic() - heard_at > stream.broker.request_timeout_ms / 1000:
                    raise KafkaTimeoutError("the dead letters did not arrive")
                for record in consumer.poll(500).get(place, []):
                    if record.offset < span.stop:
                        yield SERVICES[partition], record.value or b""
                    heard_at = time.monotonic()
