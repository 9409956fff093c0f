"""A part is work to be done on a source, and a piece is its result."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from crawlmill.core.source import Cursor, Source

# A few tenths of a second of work.
HTML_BYTES = 12 << 20
TEXT_BYTES = 4 << 20
MAX_ROWS = 20_000
# How far a piece may exceed its size to end at a place where another worker can begin.
SLACK = 3


@dataclass(frozen=True)
class Taken:
    """Records that are cut from the file, but are no rows yet."""

    records: Any  # a table of Parquet; otherwise each record with the place after it
    end: Cursor
    last: bool
    position: int
    damage: str | None = None


@dataclass(frozen=True)
class Part:
    source: Source
    start: Cursor | None  # None: at the first record that a search finds in `within`
    within: range | None = None  # bytes of the file
    content: Taken | None = None  # read by the planner, where a worker could not get at it

    def is_behind(self, cursor: Cursor) -> bool:
        """Whether an earlier record ran over all of this part."""
        return self.within is not None and cursor >= (self.within.stop,)


@dataclass(frozen=True)
class Piece:
    rows: pa.Table
    start: Cursor | None  # None: the search found no record
    end: Cursor  # where reading goes on
    last: bool
    damage: str | None
    position: int  # bytes of the file done

    def follows(self, cursor: Cursor) -> bool:
        """False if the part began at a wrong guess. The piece must then be discarded."""
        return self.start == cursor


def summarise(damages: list[str]) -> str | None:
    more = [f"and {len(damages) - 3} more places"] if len(damages) > 3 else []
    return "; ".join(damages[:3] + more) or None
