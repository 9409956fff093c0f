"""Finished datasets: their manifests, and the index of their documents."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import STRING
from crawlmill.core.settings import suggestion
from crawlmill.core.store import Store
from crawlmill.data.cuts import CUTS
from crawlmill.data.pool_files import row_groups

INDEX = "documents.parquet"
MANIFEST = "manifest.json"
INDEX_SCHEMA = pa.schema(
    [
        ("position", pa.int64()),
        ("offset", pa.int64()),  # the tokens before it
        ("id", STRING),
        ("store", STRING),
        ("row", pa.int64()),  # counts through the stores' pools, at the dataset's pool version
        ("cell", pa.int32()),  # a place in the manifest's list
        ("tokens", pa.int32()),
        ("quality", pa.float32()),
        ("text_hash", pa.int64()),
        ("cuts", CUTS),
    ]
)

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Dataset:
    path: str  # a folder, or an s3:// prefix
    documents: int
    tokens: int  # end-of-text tokens included, padding not
    manifest: Manifest

    @classmethod
    def of(cls, store: Store, name: str, manifest: Manifest) -> Self:
        return cls(
            store.files.locate(f"datasets/{name}"), manifest["documents"], manifest["tokens"], manifest
        )


def read_manifest(store: Store, name: str) -> Manifest | None:
    return store.read_json_if_there(f"datasets/{name}/{MANIFEST}")


def read_manifests(store: Store) -> dict[str, Manifest]:
    return {name: found for name in store.files.names("datasets") if (found := read_manifest(store, name))}


def listed_ids(store: Store, folder: str, ids: pa.Array) -> Iterator[str]:
    """Those of the ids that the index in this folder has."""
    if len(ids):
        for index in row_groups(store, f"{folder}/{INDEX}", ["id"]):
            yield from index["id"].filter(pc.is_in(index["id"], ids)).to_pylist()


def require_manifest(store: Store, name: str) -> Manifest:
    if name not in (manifests := read_manifests(store)):
        cause = f"it has no dataset named {name!r} ({suggestion(name, manifests)})"
        raise UsageError(store, cause, "Cut one with `crawlmill mix`.")
    manifests[name]["name"] = name  # its folder may have been renamed
    return manifests[name]
