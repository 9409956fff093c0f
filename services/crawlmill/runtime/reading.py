"""Reads sources ahead on many workers, and hands their batches on in the order of the input."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.batch import Batch, Mark
from crawlmill.core.errors import CrawlmillError, SourceError
from crawlmill.core.rows import ROW_SCHEMA, STRING
from crawlmill.data.epochs import Epoch
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.runtime.workers import WorkerDiedError, Workers
from crawlmill.stages.dedup.stage import Fingerprints
from crawlmill.stages.ingest.readers.read import Part, Piece, plan
from crawlmill.stages.ingest.readers.settings import ReadSettings

Ingest = Callable[[Part], Future[tuple[Piece, Fingerprints | None]]]


class _Reading:
    """One source, and the parts of it that workers have in hand."""

    def __init__(self, mark: Mark, settings: ReadSettings, ingest: Ingest) -> None:
        self.mark = mark
        self.ahead: deque[tuple[Part, Future[tuple[Piece, Fingerprints | None]]]] = deque()
        self._settings, self._ingest = settings, ingest
        self._parts: Iterator[Part] = iter(())
        self._planning_error: SourceError | None = None
        if not mark.finished:
            self._plan_again()

    def send_next(self) -> bool:
        try:
            part = next(self._parts, None)
        except SourceError as error:  # it waits its turn, behind the parts that are already sent
            part, self._planning_error = None, error
        except (CrawlmillError, OSError):
            raise
        except Exception as error:
            part, self._planning_error = None, self._unexpected(repr(error))
        if part:
            self.ahead.append((part, self._ingest(part)))
        return part is not None

    def take(self) -> tuple[Piece, Fingerprints | None]:
        """The piece that starts at the mark."""
        while True:
            if not self.ahead and not self.send_next():
                if self._planning_error:
                    raise self._planning_error
                self._plan_again()
                continue
            part, result = self.ahead.popleft()
            if part.is_behind(self.mark.cursor):
                result.cancel()
                continue
            try:
                piece, fingerprints = result.result()
            except WorkerDiedError as error:
                raise SourceError(self.mark.source.path, error.cause, error.remedy) from error
            except RuntimeError as error:  # a worker's traceback
                raise self._unexpected(" ".join(map(str.strip, str(error).splitlines()[-4:]))) from error
            if piece.follows(self.mark.cursor):
                return piece, fingerprints
            self._plan_again()

    def cancel(self) -> None:
        while self.ahead:
            self.ahead.pop()[1].cancel()

    def _unexpected(self, fault: str) -> SourceError:
        """A fault that one file brings out must not cost the others."""
        cause = f"reading it failed unexpectedly: {fault[-500:]}"
        return SourceError(self.mark.source.path, cause, "Please report this as a bug.")

    def _plan_again(self) -> None:
        self.cancel()
        self._parts, self._planning_error = plan(self.mark.source, self.mark.cursor, self._settings), None


def read_batches(
    marks: Iterable[Mark],
    epoch: Epoch,
    workers: Workers,
    errors: list[SourceError],
    limit: int | None = None,
    for_dedup: bool = False,
) -> Generator[tuple[Batch, Fingerprints | None], None, None]:
    """What follows each mark, within the first `limit` records of all these sources.

    With `for_dedup`, the workers also do the part of dedup that needs no state.
    """

    def ingest(part: Part) -> Future[tuple[Piece, Fingerprints | None]]:
        return workers.submit(epoch, "ingest", part, for_dedup)

    settings = ReadSettings.model_validate(epoch.recipe["read"])
    waiting = (_Reading(mark, settings, ingest) for mark in marks)
    readings: deque[_Reading] = deque()
    window = 2 * workers.count  # one task at work and one queued for each worker
    allowed = 2**63 if limit is None else limit
    while _read_ahead(readings, waiting, window) and allowed > 0:
        reading = readings[0]
        if not reading.mark.finished and reading.mark.records < allowed:
            try:
                piece, fingerprints = reading.take()
            except SourceError as error:
                errors.append(error)
            else:
                batch = _as_batch(piece, reading.mark, allowed - reading.mark.records)
                reading.mark = batch.mark
                yield batch, fingerprints if len(batch.rows) == len(piece.rows) else None
                continue
        allowed -= reading.mark.records
        readings.popleft().cancel()


def _read_ahead(readings: deque[_Reading], waiting: Iterator[_Reading], window: int) -> bool:
    """Fill the window, earliest source first. False when no source is left."""
    sent = 0
    for reading in _extending(readings, waiting):
        while not reading.mark.finished and sent + len(reading.ahead) < window and reading.send_next():
            pass
        sent += len(reading.ahead) or 1
        if sent >= window:
            break
    return bool(readings)


def _extending(readings: deque[_Reading], waiting: Iterator[_Reading]) -> Iterator[_Reading]:
    yield from list(readings)
    for reading in waiting:
        readings.append(reading)
        yield reading


def _as_batch(piece: Piece, before: Mark, most_rows: int) -> Batch:
    rows = piece.rows.slice(before.skip, min(most_rows, len(piece.rows)))
    mark = replace(before, batches=before.batches + 1, records=before.records + len(rows))
    if before.skip + len(rows) < len(piece.rows):
        mark = replace(mark, skip=before.skip + len(rows))
    else:
        damage = (*mark.damage, piece.damage) if piece.damage else mark.damage
        position = mark.source.size if piece.last else piece.position
        mark = replace(mark, cursor=piece.end, skip=0, position=position, finished=piece.last, damage=damage)
    return Batch(mark, with_identity(rows, [mark], [len(rows)]))


def with_identity(rows: pa.Table, marks: Sequence[Mark], sizes: Sequence[int]) -> pa.Table:
    """The rows are the last so many that each mark counts."""
    owners = np.repeat(np.arange(len(marks)), sizes)
    numbers = pa.array(
        np.arange(len(rows)) + 1 + (np.array([m.records for m in marks]) - np.cumsum(sizes))[owners]
    )
    ids = pa.array([mark.source.id for mark in marks]).take(owners)
    is_rewrite = bool(rewrite_file(marks[0].source.path))
    identity = {
        "id": pc.binary_join_element_wise(ids, numbers.cast(pa.string()), "-").cast(STRING),
        "source": pa.array([mark.source.path for mark in marks], STRING).take(owners),
        "record": numbers,
        "epoch": pa.repeat(pa.scalar(marks[0].epoch, pa.int32()), len(rows)),
        "origin": pa.repeat(pa.scalar("rewrite" if is_rewrite else "raw", STRING), len(rows)),
        **({"parent_id": rows["source_record_id"]} if is_rewrite else {}),
    }
    for name, values in identity.items():
        rows = rows.append_column(ROW_SCHEMA.field(name), values)
    return rows
