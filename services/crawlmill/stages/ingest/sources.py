"""From the inputs that a user names to sources."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import xxhash

from crawlmill.core.errors import NothingFoundError, PassingSourceError, SourceError, UsageError
from crawlmill.core.files import content_digest, is_unicode
from crawlmill.core.source import Listed, Source
from crawlmill.data.rewrite_files import rewrite_file
from crawlmill.stages.ingest.fetch import addresses, disk, listings
from crawlmill.stages.ingest.fetch.addresses import HUB, is_capped, is_url
from crawlmill.stages.ingest.fetch.disk import list_file
from crawlmill.stages.ingest.fetch.failures import MissingError, reporting_io_errors
from crawlmill.stages.ingest.fetch.files import identify, open_file, service_of
from crawlmill.stages.ingest.readers.formats import KNOWN_NAMES, SINGLE, format_of, is_listing

__all__ = ["find_inputs", "is_capped", "list_file", "open_source", "source_id"]

log = logging.getLogger(__name__)

_FEW = 5


def find_inputs(
    inputs: Sequence[str | os.PathLike[str]], exclude: Path | str | None = None, allowed: Sequence[str] = ()
) -> list[Listed]:
    """The files that the inputs stand for, sorted and without repeats. No search enters `exclude`.

    If any prefixes are `allowed`, whatever lies outside them is refused untouched.
    Raises UsageError, or PassingSourceError if a server is in trouble.
    """
    prefixes = addresses.check_prefixes(allowed)
    excluded = [str(exclude) if is_url(str(exclude)) else os.path.realpath(exclude)] if exclude else []
    files: dict[str, Listed] = {}
    skipped: set[str] = set()
    for given in (os.fspath(each) for each in inputs):
        name = addresses.source_name(given) if is_url(given) and not given.startswith(HUB) else given
        matches = _expand(name, excluded, prefixes)
        # A few text or HTML files beside shards are their README, licence or index.
        kinds = Counter(kind in SINGLE for file, _ in matches if (kind := format_of(file.path)))
        unwanted = (None, *SINGLE * (kinds[False] > 0 and kinds[True] < kinds[False] + _FEW))
        found = {
            file.path: file for file, is_named in matches if is_named or format_of(file.path) not in unwanted
        }
        if not found:
            raise NothingFoundError(name, "no input file was found there", f"Check the path. {KNOWN_NAMES}")
        files |= {path: file for path, file in found.items() if file.stamp or path not in files}
        skipped.update(file.path for file, _ in matches)
    if names := sorted(skipped - files.keys()):
        shown = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        cause = "of no known format, or HTML and text beside other formats, which are read only if named"
        log.warning("Skipped %d file(s) %s: %s", len(names), cause, shown)
    return sorted(files.values(), key=lambda file: file.path.split("/"))


def _expand(name: str, excluded: list[str], allowed: tuple[str, ...]) -> list[tuple[Listed, bool]]:
    files: list[tuple[Listed, bool]] = []
    try:
        for file, is_named in _find(name, excluded, allowed):
            if is_named and is_listing(file.path):
                files += [(entry, False) for entry in listings.entries(file)]
            else:
                files.append((file, is_named))
    except PassingSourceError:
        raise
    except SourceError as error:
        kind = NothingFoundError if isinstance(error, MissingError) else UsageError
        raise kind(error.subject, error.cause, error.remedy) from None
    return files


def _find(name: str, excluded: list[str], allowed: tuple[str, ...]) -> Iterator[tuple[Listed, bool]]:
    if "\0" in name:
        raise UsageError(ascii(name), "a path cannot hold a null character", "Check the path.")
    if name.startswith(HUB):
        from crawlmill.stages.ingest.fetch import hub

        yield from hub.find(name, allowed)
        return
    if not is_url(name):
        yield from disk.find(name, excluded, allowed)
        return
    file = Listed(listings.crawl_file(name) if name.startswith("cc://") else name, allowed=allowed)
    service = service_of(file)
    if name.startswith("s3://"):
        from crawlmill.stages.ingest.fetch import s3

        yield from s3.find(name, excluded, allowed)
    elif is_listing(file.path) or name.startswith("cc://"):
        yield file, True
    elif format_of(name):
        with reporting_io_errors(name):
            file = service.describe(file)
        yield file, True
    else:
        remedy = f"Name a file or a .paths listing: a web server cannot be searched. {KNOWN_NAMES}"
        raise UsageError(name, "its name shows no format that can be read", remedy)


def source_id(listed: Listed) -> str:
    """The id that `open_source` gives if the file is unchanged, with no request where that can be done."""
    if listed.path.startswith("cc://") or (is_url(listed.path) and listed.stamp and listed.size is not None):
        return _remote_id(listed.path, listed.size, listed.stamp)
    return open_source(listed).id


def open_source(listed: Listed) -> Source:
    """The file as it is now."""
    size, stamp = identify(listed)
    if is_url(listed.path):
        return Source(_remote_id(listed.path, size, stamp), listed.path, size, stamp, listed.allowed)
    path = str(disk.resolve(Path(listed.path)))
    if not is_unicode(path):
        raise SourceError(ascii(path), "its name is not UTF-8, so no row could name it", "Rename it.")
    with open_file(Source("", path, size, stamp, listed.allowed)):
        return Source(_id(path, content_digest(Path(path))), path, size, stamp, listed.allowed)


def _remote_id(path: str, size: int | None, stamp: str | None) -> str:
    return _id(path, "" if path.startswith("cc://") else f"{size} {stamp}")  # a published crawl never changes


def _id(path: str, version: str) -> str:
    if name := rewrite_file(path):  # it must not enter twice, even if `forget` changes it or its store moves
        path, version = name, ""
    return xxhash.xxh3_64_hexdigest(os.fsencode(path) + b"\0" + version.encode())
