"""A dataset in the making, under `cuts/NAME`, and its publication: whole or not at all, with no lock on S3.

Of all who plan one request, the first to create its plan file decides; the others follow that plan. Its files
come out the same whoever writes them, so writers need not know of each other. Publishing takes a ticket, and
whoever finds one finishes that publication first, so a crash blocks nobody.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import pyarrow as pa

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.store import Store, versioned_json
from crawlmill.data.dataset import INDEX, MANIFEST, Manifest, listed_ids, read_manifest

_TICKET = "publishing.json"


@dataclass(frozen=True)
class Staging:
    store: Store
    name: str  # of the dataset
    token: str

    @classmethod
    def new(cls, store: Store, name: str) -> Self:
        return cls(store, name, secrets.token_hex(8))

    @property
    def folder(self) -> str:
        return f"cuts/{self.name}/{self.token}/files"

    @property
    def _receipts(self) -> str:
        """Their names tell each finished file's size and checksum, so that one listing tells all."""
        return f"cuts/{self.name}/{self.token}/receipts"

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        with self.store.files.writing(f"{self.folder}/{name}") as file:
            yield file
            file.flush()
            with Path(file.name).open("rb") as written:
                receipt = f"{name}+{file.tell()}+{hashlib.file_digest(written, 'sha256').hexdigest()}"
        self.store.files.write(f"{self._receipts}/{receipt}", b"")

    def finished_files(self) -> dict[str, dict[str, Any]]:
        receipts = [name.split("+") for name in self.store.files.names(self._receipts) if name[0] != "."]
        present = set(self.store.files.names(self.folder))
        return {name: {"bytes": int(size), "sha256": sha} for name, size, sha in receipts if name in present}

    def holds(self, ids: pa.Array) -> bool:
        return any(listed_ids(self.store, self.folder, ids))

    def discard(self) -> None:
        for name, plan in _plans(self.store, self.name).items():
            if plan["token"] == self.token:
                self.store.files.delete(name)
        self.store.files.delete_folder(f"cuts/{self.name}/{self.token}")

    def publish(self, manifest: Manifest, overwrite: bool) -> None:
        earlier = read_manifest(self.store, self.name) if overwrite else None
        ticket = {"token": self.token, "replaces": earlier and earlier["cut"], "manifest": manifest}
        while not self.store.create_json(f"cuts/{self.name}/{_TICKET}", ticket):
            finish_publishing(self.store, self.name)
        finish_publishing(self.store, self.name)
        if not is_published(self.store, manifest):
            remedy = "Run again, with --overwrite if this one is to replace it."
            cause = "another cut of this name was published first"
            raise CrawlmillError(self.store.files.locate(f"datasets/{self.name}"), cause, remedy)
        self.discard()


def is_published(store: Store, manifest: Manifest) -> bool:
    return bool((present := read_manifest(store, manifest["name"])) and present["cut"] == manifest["cut"])


def is_occupied(store: Store, name: str) -> bool:
    """By files that are no dataset. In this order, the checks cannot mistake one that is being published."""
    return bool(
        store.files.names(f"datasets/{name}")
        and not store.files.exists(f"cuts/{name}/{_TICKET}")
        and not read_manifest(store, name)
    )


def finish_publishing(store: Store, name: str) -> None:
    path = f"cuts/{name}/{_TICKET}"
    if not store.files.exists(path):
        return
    with store.files.lock(f"publishing-{name}", wait=True):
        if not (ticket := store.read_json_if_there(path)):
            return
        staging, manifest = Staging(store, name, ticket["token"]), ticket["manifest"]
        present = read_manifest(store, name)
        is_allowed = not present or present["cut"] == ticket["replaces"]
        if is_allowed and manifest["files"].keys() <= staging.finished_files().keys():
            with suppress(FileNotFoundError):  # another process was quicker, and has cleared up
                last = MANIFEST, versioned_json(manifest)
                store.files.copy_folder(staging.folder, f"datasets/{name}", manifest["files"], last)
        if store.read_json_if_there(path) == ticket and is_published(store, manifest):
            for each in _stagings(store, name):
                each.discard()
        if store.read_json_if_there(path) == ticket:
            store.files.delete(path)


def discard_holders(store: Store, ids: pa.Array) -> list[str]:
    """Discard the unfinished cuts that hold any of these documents, and give their names."""
    names = []
    for name in store.files.names("cuts"):
        finish_publishing(store, name)
        for staging in _stagings(store, name):
            files = store.files.names(staging.folder)
            # Shards without an index come from a writer whose cut was discarded under it.
            if staging.holds(ids) if INDEX in files else any("shard_" in file for file in files):
                staging.discard()
                names.append(name)
    return sorted(set(names))


def plan_file(name: str, key: str) -> str:
    return f"cuts/{name}/plan-{key}.json"


def read_plan(store: Store, name: str, key: str) -> dict[str, Any] | None:
    return store.read_json_if_there(plan_file(name, key))


def _plans(store: Store, name: str) -> dict[str, dict[str, Any]]:
    files = (f"cuts/{name}/{file}" for file in store.files.names(f"cuts/{name}") if file.startswith("plan-"))
    return {file: plan for file in files if (plan := store.read_json_if_there(file))}


def _stagings(store: Store, name: str) -> list[Staging]:
    return [Staging(store, name, token) for token in store.files.names(f"cuts/{name}") if token.isalnum()]
