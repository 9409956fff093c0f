"""The pool's Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from crawlmill.core.rows import ROW_SCHEMA
from crawlmill.core.store import Store

PARQUET_OPTIONS: dict[str, Any] = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": ["source", "origin", "dropped_by", "dropped_in", "language", "topic", "format"],
    "write_statistics": ["record", "epoch", "date", "tokens", "quality", "topic_id", "format_id"],
}


@dataclass(frozen=True)
class PoolFile:
    name: str  # within the store: pool/LANE/COMMIT-..., and a rewritten file keeps all up to its first dot
    size: int
    rows: int

    @property
    def lane(self) -> str:
        return self.name.split("/")[1]

    @property
    def commit(self) -> int:
        return int(self.name.split("/")[2].partition("-")[0])


@contextmanager
def open_parquet(store: Store, name: str) -> Iterator[pq.ParquetFile]:
    with store.files.open(name) as file:
        try:
            yield pq.ParquetFile(file, pre_buffer=False)
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None):  # the disk's or the network's fault, not the file's
                raise
            raise store.damaged(name, str(error)) from error


def row_groups(store: Store, name: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with open_parquet(store, name) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, columns, use_threads=False)


def read_table(store: Store, name: str, columns: list[str] | None = None) -> pa.Table:
    with open_parquet(store, name) as file:
        return file.read(columns, use_threads=False)


def as_parquet(table: pa.Table) -> bytes:
    pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd", write_statistics=False)
    return bytes(sink.getvalue())


def write_pool_file(store: Store, name: str, groups: Iterator[pa.Table]) -> PoolFile:
    rows = 0
    with store.files.writing(name) as file:
        with pq.ParquetWriter(file, ROW_SCHEMA, **PARQUET_OPTIONS) as writer:
            for group in groups:
                writer.write_table(group)
                rows += len(group)
        return PoolFile(name, file.tell(), rows)
