"""A store's files on S3. `core.folder.Folder` says what each method promises."""

import errno
import os
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import quote

from aiohttp import ClientError as TransferError
from botocore.exceptions import BotoCoreError, ClientError
from fsspec.exceptions import FSTimeoutError

from crawlmill.core.s3 import s3_endpoint, s3_filesystem


class Bucket:
    """Every failure is an OSError, as on a disk."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.filesystem = s3_filesystem()

    def delta_options(self) -> dict[str, str]:
        """Delta has a client of its own."""
        endpoint = s3_endpoint()
        place = (
            {"aws_endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http://")).lower()}
            if endpoint
            else {}
        )
        return {"max_retries": "3", **place}

    def locate(self, name: str = "") -> str:
        return f"{self._url}/{name}".rstrip("/")

    def exists(self, name: str) -> bool:
        with self._reaching(name) as url, suppress(FileNotFoundError):
            return bool(self.filesystem.info(url))
        return False

    def names(self, folder: str) -> list[str]:
        with self._reaching(folder) as url, suppress(FileNotFoundError):
            paths = self.filesystem.ls(url, detail=False)
            return sorted({path.rpartition("/")[2] for path in paths} - {""})
        return []

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self._reaching(name) as url, self.filesystem.open(url, "rb") as file:
            yield file

    def read(self, name: str) -> bytes:
        with self._reaching(name) as url:
            return bytes(self.filesystem.cat_file(url))

    def write(self, name: str, content: bytes | memoryview) -> None:
        with self._reaching(name) as url:
            self.filesystem.pipe_file(url, bytes(content))

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        with tempfile.NamedTemporaryFile(prefix="crawlmill-") as file:
            yield cast(BinaryIO, file)
            file.flush()
            self._upload(Path(file.name), name)

    def create(self, name: str, content: bytes) -> bool:
        try:
            with self._reaching(name) as url:
                self.filesystem.pipe_file(url, content, mode="create")
        except OSError:
            # Servers word a refusal differently, and a retry is refused if its first attempt got through.
            if not self.exists(name):
                raise
            return False
        return True

    def delete(self, name: str) -> None:
        with self._reaching(name) as url, suppress(FileNotFoundError):
            self.filesystem.rm_file(url)

    def draft(self, name: str) -> Path:
        return Path(self._drafts.name, quote(name, safe=""))

    def publish(self, name: str) -> None:
        self._upload(self.draft(name), name)
        self.discard_draft(name)

    def discard_draft(self, name: str) -> None:
        self.draft(name).unlink(missing_ok=True)

    def scratch(self) -> Path | None:
        return None

    def delete_folder(self, name: str) -> None:
        with self._reaching(name) as url, suppress(FileNotFoundError):
            self.filesystem.rm(f"{url}/", recursive=True)

    def copy_folder(self, source: str, target: str, names: Collection[str], last: tuple[str, bytes]) -> None:
        """Several may do the same at once."""
        with suppress(FileNotFoundError):
            if self.read(f"{target}/{last[0]}") != last[1]:
                self.delete(f"{target}/{last[0]}")
        for old in set(self.names(target)) - {*names, last[0]}:
            self.delete(f"{target}/{old}")

        def copy(name: str) -> None:
            with self._reaching(f"{source}/{name}") as url:
                self.filesystem.cp_file(url, self.locate(f"{target}/{name}"))

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(copy, names))
        self.create(f"{target}/{last[0]}", last[1])

    def lock(self, part: str, wait: bool = False) -> AbstractContextManager[None]:
        """S3 has no locks. A second writer of the pool is stopped by its first commit instead."""
        return nullcontext()

    @cached_property
    def _drafts(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="crawlmill-")

    def _upload(self, path: Path, name: str) -> None:
        with self._reaching(name) as url:
            self.filesystem.put_file(os.fspath(path), url, max_concurrency=2)

    @contextmanager
    def _reaching(self, name: str) -> Iterator[str]:
        try:
            yield self.locate(name)
        except (BotoCoreError, ClientError, TransferError, FSTimeoutError) as error:
            raise OSError(errno.EIO, str(error) or type(error).__name__, self.locate(name)) from error
