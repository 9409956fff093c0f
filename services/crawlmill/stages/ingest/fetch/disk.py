"""Finds and opens local files."""

import glob
import io
import os
from collections.abc import Iterator
from pathlib import Path

from crawlmill.core.errors import SourceError, UsageError
from crawlmill.core.source import Listed, Source
from crawlmill.stages.ingest.fetch.addresses import OUTSIDE, absolute, is_allowed, is_under
from crawlmill.stages.ingest.fetch.failures import changed
from crawlmill.stages.ingest.readers.formats import SINGLE, format_of, is_listing


class LocalFile(io.BufferedReader):
    def __init__(self, source: Source) -> None:
        self._source = source
        check_allowed(source)
        super().__init__(io.FileIO(source.path))

    def expect(self, span: range) -> None:
        """The system reads ahead by itself."""

    hold = expect

    def check(self) -> None:
        """Call after reading, so that no batch mixes two versions of the file."""
        check_allowed(self._source)  # a link may have been swapped in since
        stat = Path(self._source.path).stat()
        is_same = (stat.st_size, str(stat.st_mtime_ns)) == (self._source.size, self._source.stamp)
        if not (is_same and os.path.samestat(stat, os.fstat(self.fileno()))):
            raise changed(self._source.path)


def check_allowed(file: Listed | Source) -> None:
    if not is_allowed(file.path, file.allowed):
        raise SourceError(file.path, *OUTSIDE)


def list_file(path: Path, allowed: tuple[str, ...] = ()) -> Listed:
    try:
        stat = path.stat()
    except OSError:  # opening it will report why
        return Listed(str(path), allowed=allowed)
    return Listed(str(path), stat.st_size, str(stat.st_mtime_ns), allowed)


def find(given: str, excluded: list[str], allowed: tuple[str, ...]) -> Iterator[tuple[Listed, bool]]:
    """The files that a path, folder or glob stands for, and whether each was named or only came upon."""
    if not given:
        return
    path = Path(absolute(given))
    if not is_allowed(str(path), allowed):
        raise UsageError(given, *OUTSIDE)
    for match in [resolve(path)] if os.path.lexists(path) else _glob(given, excluded, allowed):
        if not _is_folder(match):
            yield list_file(match, allowed), True
            continue
        for found in _walk(match, set(map(Path, excluded)), allowed):
            if not _is_folder(found):
                yield list_file(found, allowed), False


def resolve(path: Path, allowed: tuple[str, ...] = ()) -> Path:
    """A link to a file whose own name tells no format stays a link: download caches name files by hash."""
    if not is_allowed(str(path), allowed):
        raise UsageError(path, *OUTSIDE)
    target = Path(os.path.realpath(path))
    keeps_name = (
        (format_of(path) or is_listing(path))
        and format_of(target) in (None, *SINGLE)
        and not _is_folder(target)
    )
    return Path(os.path.realpath(path.parent), path.name) if keeps_name else target


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path's raises where permission is lacking


def _glob(given: str, excluded: list[str], allowed: tuple[str, ...]) -> list[Path]:
    """A name at a time, so that no link is followed before it is checked."""
    pattern = Path(os.path.expanduser(given))  # noqa: PTH111
    start, names = Path(pattern.anchor).absolute(), list(pattern.relative_to(pattern.anchor).parts)
    while names and not glob.has_magic(names[0]):
        start /= names.pop(0)
    paths = [resolve(start, allowed)] if names else []
    for name in names:
        folders = list(filter(_is_folder, paths))
        if name == "**":
            visited = set(map(Path, excluded))
            paths = folders + [path for folder in folders for path in _walk(folder, visited, allowed)]
        else:
            found = (folder / match for folder in folders for match in glob.glob(name, root_dir=folder))  # noqa: PTH207
            paths = [resolve(path, allowed) for path in found]
    return [path for path in paths if not is_under(str(path), excluded)]


def _walk(folder: Path, visited: set[Path], allowed: tuple[str, ...]) -> Iterator[Path]:
    visited.add(folder)
    try:
        entries = [resolve(entry, allowed) for entry in folder.iterdir() if not entry.name.startswith(".")]
    except FileNotFoundError:  # a writer has just moved it
        return
    except OSError as error:
        cause = f"it cannot be listed ({error.strerror})"
        raise UsageError(folder, cause, "Check its permissions.") from error
    for path in entries:
        if path not in visited:
            yield path
            if _is_folder(path):
                yield from _walk(path, visited, allowed)
