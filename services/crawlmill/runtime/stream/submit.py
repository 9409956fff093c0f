"""Sending sources into the stream."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from crawlmill.core.errors import SourceError
from crawlmill.core.source import Listed
from crawlmill.data.epochs import Epoch, read_epochs
from crawlmill.data.pool import Pool
from crawlmill.runtime.rewrites import rewrite_epoch, waiting_files
from crawlmill.runtime.stream.envelope import new_envelope
from crawlmill.runtime.stream.ledger import Entries, Entry
from crawlmill.runtime.stream.recipes import add_epoch
from crawlmill.runtime.stream.sender import Sender
from crawlmill.runtime.stream.stream import Stream
from crawlmill.stages.ingest.sources import is_capped, source_id
from crawlmill.v1.envelope_pb2 import Source

log = logging.getLogger(__name__)


@dataclass
class Submission:
    sent: list[str] = field(default_factory=list)  # source ids
    finished: list[str] = field(default_factory=list)  # before this submission
    errors: list[SourceError] = field(default_factory=list)


def submit(
    stream: Stream, files: Sequence[Listed], epoch: Epoch, downloads: int, revives: bool = True
) -> Submission:
    """A source that was sent before and is not finished is sent again. That is safe, and mends a lost send.

    One partition is read by one replica, a source at a time. So giving web sources to `downloads` partitions
    caps the connections of all replicas together. Unless it `revives`, a source that was given up counts as finished.
    """
    result, marks = Submission(), Pool(stream.store).marks
    by_id = _identify(files, stream.ledger.read(), result.errors)
    if not by_id:
        return result

    def pin(entries: Mapping[str, Entry]) -> Entries:
        earlier = {id_: marks.get(id_) or entries.get(id_) for id_ in by_id}
        given_up = set() if revives else {id_ for id_, entry in entries.items() if entry.given_up}
        return {
            id_: Entry(by_id[id_], begun.epoch if begun else epoch.number, id_ in given_up)
            for id_, begun in earlier.items()
        }

    pinned, epochs = stream.ledger.amend(pin), read_epochs(stream.store)
    if others := sum(entry.epoch != epoch.number for entry in pinned.values()):
        log.warning("%d input(s) were submitted under another recipe and stay so.", others)
    with closing(Sender(stream)) as sender:
        for id_, entry in pinned.items():
            if entry.given_up or (id_ in marks and marks[id_].finished):
                result.finished.append(id_)
                continue
            envelope = new_envelope(stream.layout, epochs[entry.epoch], Source(id=id_, path=entry.file.path))
            width = (
                min(downloads, stream.layout.partitions)
                if is_capped(entry.file.path)
                else stream.layout.partitions
            )
            sender.send("ingest", int(id_, 16) % width, envelope.SerializeToString())
            result.sent.append(id_)
        sender.flush()
    return result


def submit_rewrites(stream: Stream, sent: set[str]) -> set[str]:
    """Those that wait in the store, but for the paths already `sent`. Returns all that are on their way."""
    files = waiting_files(stream.store)
    if new := [file for file in files if file.path not in sent]:
        submission = submit(stream, new, add_epoch(stream.store, rewrite_epoch(stream.store)), 1)
        return {file.path for file in files} - {error.subject for error in submission.errors}
    return {file.path for file in files}


def _identify(files: Sequence[Listed], entries: Entries, errors: list[SourceError]) -> dict[str, Listed]:
    # Spares hashing them again.
    known = {entry.file: id_ for id_, entry in entries.items() if entry.file.stamp}
    by_id = {}
    for file in files:
        try:
            by_id[known.get(file) or source_id(file)] = file
        except SourceError as error:
            errors.append(error)
    return by_id
