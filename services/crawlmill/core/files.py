"""Writing files whole or not at all, and naming their content."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import orjson
import xxhash


@contextmanager
def write_whole(path: Path, replace: bool = True) -> Iterator[BinaryIO]:
    """A file that appears at `path`, safely on disk, only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        sync(partial)
        if replace:
            partial.replace(path)
        else:
            path.hardlink_to(partial)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def write_folder(path: Path) -> Iterator[Path]:
    """As `write_whole`. It takes the place of a folder that is there."""
    path = path.resolve()
    partial, old = (
        path.with_name(f".{path.name}.{secrets.token_hex(4)}.{end}") for end in ("partial", "old")
    )
    partial.mkdir(parents=True)
    try:
        yield partial
        for each in (*partial.rglob("*"), partial):
            sync(each)
        if path.exists():
            path.rename(old)
        partial.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        for each in (partial, old):
            shutil.rmtree(each, ignore_errors=True)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def content_digest(path: Path) -> str:
    """Tells versions of a file apart at disk speed. It is no defence against forgery."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def is_unicode(name: str) -> bool:
    """Python keeps the bytes of a name that is not UTF-8 as lone surrogates, which nothing can store."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def digest_of(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(orjson.dumps(parts))
