"""The folder or S3 prefix that holds a pool, its dedup state and its datasets. See docs/store.md."""

import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import orjson

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.files import is_unicode
from crawlmill.core.folder import Folder

if TYPE_CHECKING:
    from crawlmill.core.bucket import Bucket

FORMAT_VERSION = 1
MARKER = "store.json"

PathName = str | os.PathLike[str]

_S3_URL = re.compile(r"s3://[\w.-]+(/[\w.=+-]+)*", re.ASCII)
_NUMBERED = re.compile(r"\.?(\d{10})(-[0-9a-f]+)*\.(json|bits|parquet)(\.\w+\.partial)?")


@dataclass(frozen=True)
class Store:
    files: "Folder | Bucket"

    def __str__(self) -> str:
        return self.files.locate()

    @classmethod
    def at(cls, location: PathName) -> Self:
        """Whether or not a store is there."""
        if "://" not in str(location):
            if not is_unicode(str(folder := Path(location).expanduser().resolve())):
                raise UsageError(ascii(str(folder)), "its name is not UTF-8", "Put the store elsewhere.")
            return cls(Folder(folder))
        if not _S3_URL.fullmatch(url := str(location).rstrip("/")):
            remedy = "Give a folder, or s3://BUCKET/PREFIX in letters, digits and the signs . _ = + -"
            raise UsageError("store", "this is no place for one", remedy)
        from crawlmill.core.bucket import Bucket

        return cls(Bucket(url))

    @classmethod
    def open(cls, location: PathName) -> Self:
        store = cls.at(location)
        if not store.files.exists(MARKER):
            raise UsageError(location, "this is not a store", "Give what `run` or `submit` had as --store.")
        store.read_json(MARKER)
        return store

    @classmethod
    def open_or_create(cls, location: PathName) -> Self:
        store = cls.at(location)
        # A file is refused as a folder with other files is.
        names = ["itself"] if Path(str(store)).is_file() else store.files.names("")
        if not store.files.exists(MARKER):
            # A volume of its own starts with the file system's folder in it.
            if any(not name.startswith(".") and name != "lost+found" for name in names):
                raise UsageError(
                    location, "this holds other files", "Give a store, or a new or empty folder."
                )
            store.create_json(MARKER, {})
        return cls.open(location)

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            content: dict[str, Any] = orjson.loads(self.files.read(name))
            version = content.pop("format_version")
        except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
            raise self.damaged(name, "it is not the JSON that Crawlmill writes") from error
        if version != FORMAT_VERSION:
            cause = f"its format version is {version}, and this release reads {FORMAT_VERSION}"
            raise CrawlmillError(self.files.locate(name), cause, "Upgrade Crawlmill.")
        return content

    def read_json_if_there(self, name: str) -> dict[str, Any] | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.read_json(name)
        return None

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.files.write(name, versioned_json(content))

    def create_json(self, name: str, content: dict[str, Any]) -> bool:
        """False if the file was there already."""
        return self.files.create(name, versioned_json(content))

    def numbers(self, folder: str) -> list[int]:
        """Of the folder's files that are named NUMBER.json, in order."""
        found = (re.fullmatch(r"(\d+)\.json", name) for name in self.files.names(folder))
        return sorted(int(match[1]) for match in found if match)

    def sweep(self, folder: str, committed: int, keep: Container[str]) -> None:
        """Delete the files that were written for commits up to this one, and that it does not refer to.

        A file's name begins with the number of the commit that it is meant for. So no later commit can
        need a swept file, even if the process that sweeps has slept for hours.
        """
        for name in self.files.names(folder):
            match = _NUMBERED.fullmatch(name)
            if match and int(match[1]) <= committed and f"{folder}/{name}" not in keep:
                self.files.delete(f"{folder}/{name}")

    def damaged(self, name: str, cause: str) -> CrawlmillError:
        remedy = "Restore it from a backup, or run again into a new store."
        return CrawlmillError(self.files.locate(name), f"this part of the store is damaged: {cause}", remedy)


def as_list(given: PathName | Sequence[PathName] | None) -> list[str]:
    """For an argument that takes one name or several."""
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given or ())]


def numbered(folder: str, commit: int) -> str:
    """The start of the name of a file that is meant for this commit."""
    return f"{folder}/{commit:010}"


def versioned_json(content: dict[str, Any]) -> bytes:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps({"format_version": FORMAT_VERSION, **content}, option=options)


def check_name(name: str, what: str, longest: int) -> None:
    if not re.fullmatch(rf"\w[\w.-]{{0,{longest - 1}}}", name):
        remedy = f"Use up to {longest} letters, digits, dots, dashes and underscores."
        raise UsageError(repr(name), f"this cannot name {what}", remedy)
