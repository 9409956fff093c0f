"""Columns that `label` has added to a pool. Each pool file has a side file with the same rows in order."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import ROW_SCHEMA, STRING, with_extras
from crawlmill.core.settings import Settings
from crawlmill.core.store import Store
from crawlmill.data.pool_files import PoolFile, as_parquet, read_table

RESERVED = {*ROW_SCHEMA.names, "store", "collection", "host", "cell", "weight", "rewrite_quality"}
RESCORED = {"quality": "raw", "rewrite_quality": "rewrite"}
"""Names that stand in for `quality`, each for one origin."""
REPLACEABLE = (*RESCORED, "topic", "format")
SCORER = "quality_model"  # beside a new `quality`: what `Epoch.measure` is for the pool's own


class Labels(Settings):
    """What one model has added."""

    name: str
    digest: str  # of the model and the columns
    columns: dict[str, list[str] | None]  # with their classes; None for a score
    source: dict[str, Any]  # the options of `label`, so that it can go on when the pool grows
    commits: dict[str, int]  # the last that it covers, by lane

    @property
    def side_schema(self) -> pa.Schema:
        fields = []
        for name, classes in self.columns.items():
            if name in RESCORED:
                fields += [("quality", pa.float32()), (SCORER, STRING)]
            elif classes is None:
                fields.append((name, pa.float32()))
            else:
                fields += [(name, STRING), (f"{name}_confidence", pa.float32())]
                fields += [(f"{name}_id", pa.int32())] * (name in REPLACEABLE)
        return pa.schema(fields)

    def covers(self, file: PoolFile) -> bool:
        return file.commit <= self.commits.get(file.lane, 0)

    def side_file(self, file: PoolFile) -> str:
        """The same after `forget` has rewritten the pool's file, whose rows stay in place."""
        return f"labels/{self.digest}/{_stem(file)}.parquet"


def read_labels(store: Store) -> list[Labels]:
    names = (name for name in store.files.names("labels") if name.endswith(".json") and name[0] != ".")
    return [Labels.model_validate(store.read_json(f"labels/{name}")) for name in names]


def added_columns(labels: Iterable[Labels]) -> list[str]:
    """Those that the pool's own rows do not have."""
    names = (name for each in labels for name in each.side_schema.names if name not in ROW_SCHEMA.names)
    return list(dict.fromkeys(names))


def side_tables(store: Store, labels: Iterable[Labels], file: PoolFile) -> list[pa.Table]:
    return [read_table(store, each.side_file(file)) for each in labels if each.covers(file)]


def with_labels(rows: pa.Table, sides: Sequence[pa.Table], first: int) -> pa.Table:
    """For rows of a pool file from `first` on. Columns that are not the pool's own go into `extra`."""
    added = {}
    for side in (each.slice(first, len(rows)) for each in sides):
        for name in side.column_names:
            if name in rows.column_names:
                place = rows.schema.get_field_index(name)
                rows = rows.set_column(place, name, pc.coalesce(side[name], rows[name]))
            elif name not in (*ROW_SCHEMA.names, SCORER):
                added[name] = side[name]
    if added and "extra" in rows.column_names:
        extras = with_extras(rows["extra"], added)
        rows = rows.set_column(rows.schema.get_field_index("extra"), "extra", extras)
    return rows


def erase_labels(store: Store, files: Iterable[PoolFile], ids: pa.Array) -> None:
    """Of these rows, in every version, also one that is unfinished or that only a pin still names."""
    if not (versions := [name for name in store.files.names("labels") if "." not in name]):
        return
    for file in files:
        is_gone = pc.is_in(read_table(store, file.name, ["id"])["id"], ids)
        if not pc.any(is_gone).as_py():
            continue
        for version in versions:
            store.files.delete(f"labels/{version}/{_stem(file)}.parquet.begun")
            if store.files.exists(name := f"labels/{version}/{_stem(file)}.parquet"):
                side = read_table(store, name)
                blanked = [pc.if_else(is_gone, pa.scalar(None, each.type), each) for each in side.columns]
                store.files.write(name, as_parquet(pa.table(blanked, side.schema)))


def _stem(file: PoolFile) -> str:
    return file.name.removeprefix("pool/").partition(".")[0].replace("/", "-")


def class_columns(labels: Iterable[Labels]) -> list[str]:
    """The added columns that hold classes, not scores."""
    return [
        name for each in labels for name, classes in each.columns.items() if classes and name not in RESERVED
    ]
