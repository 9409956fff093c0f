"""Reads lists that have one entry on each line."""

from collections.abc import Iterator
from pathlib import Path

from crawlmill.core.errors import UsageError
from crawlmill.models.fetch import fetch
from crawlmill.stages.ingest.filters.settings import BanList


def read_list(path: Path, keeps_case: bool = False) -> Iterator[str]:
    """Blank lines and lines that start with `#` are skipped."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for line in lines:
                if (entry := line.strip()) and entry[0] != "#":
                    yield entry if keeps_case else entry.lower()
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(
            path, f"the list cannot be read ({error})", "Give a plain UTF-8 file with one entry on each line."
        ) from error


def built_in_list(name: str) -> list[str]:
    return list(read_list(Path(__file__).with_name(name)))


def entries_of(ban_list: BanList) -> Iterator[str]:
    yield from ban_list.entries
    for reference in ban_list.files:
        yield from read_list(fetch(reference))
