"""Consecutive records of one source, and how far that source has come."""

from dataclasses import dataclass

import pyarrow as pa

from crawlmill.core.source import START, Cursor, Source


@dataclass(frozen=True)
class Mark:
    """A source's progress. It is committed with the rows that it counts."""

    source: Source
    epoch: int
    batches: int = 0
    records: int = 0
    cursor: Cursor = START  # where reading goes on
    skip: int = 0  # records past the cursor that are already taken, where a limit ended a batch early
    position: int = 0  # bytes of the file that are done
    finished: bool = False
    damage: tuple[str, ...] = ()
    missing: tuple[int, ...] = ()  # the numbers of batches that wait among the dead letters

    @property
    def is_complete(self) -> bool:
        return self.finished and not self.missing

    def holds(self, batch: int) -> bool:
        return batch <= self.batches and batch not in self.missing


@dataclass(frozen=True)
class Batch:
    mark: Mark  # as it stands once this batch is counted
    rows: pa.Table
    earlier: tuple[Mark, ...] = ()  # of small sources whose rows all come first in it. Only `run` has any.
