"""The pool's rows as plain dictionaries."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import ROW_SCHEMA, STRING
from crawlmill.data.corpus import Corpus
from crawlmill.data.cuts import with_cut_text
from crawlmill.data.dataset import INDEX, listed_ids, read_manifests, require_manifest
from crawlmill.data.labels import read_labels, side_tables, with_labels
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import row_groups
from crawlmill.data.query import connect

log = logging.getLogger(__name__)

Row = dict[str, Any]
Which = Literal["kept", "dropped", "all"]


def pool_rows(pool: Pool, which: Which) -> Iterator[Row]:
    """In the order in which they were read."""
    labels = read_labels(pool.store)
    for file in pool.data_files():
        sides, first = side_tables(pool.store, labels, file), 0
        for stored in row_groups(pool.store, file.name):
            rows, first = with_labels(stored, sides, first), first + len(stored)
            if which != "all":
                rows = rows.filter((pc.is_null if which == "kept" else pc.is_valid)(rows["dropped_by"]))
            yield from _dictionaries(rows.to_batches(512))


def dataset_rows(pool: Pool, name: str) -> Iterator[Row]:
    """In the dataset's shuffled order, with its own text and token counts."""
    manifest = require_manifest(pool.store, name)
    corpus = Corpus.open(pool.store, manifest["mixture"]["stores"], manifest["pool_version"])
    entries = row_groups(pool.store, f"datasets/{name}/{INDEX}", ["position", "id", "row", "tokens", "cuts"])
    forgotten = 0
    for rows in corpus.read(entries, ROW_SCHEMA.names, {"position": (0, manifest["documents"])}):
        forgotten += len(rows) - rows["dropped_by"].null_count
        yield from _dictionaries(with_cut_text(rows).select(ROW_SCHEMA.names).to_batches(512))
    if forgotten:
        cause = f"The files of {name} still hold {forgotten:,} forgotten document(s), shown here without their text."
        log.warning("%s `crawlmill forget --recut` cuts it again.", cause)


def find_rows(pool: Pool, url: str) -> list[Row]:
    """The rows with this URL or id; else the row of this file; else those whose URL is typed another way."""
    trimmings = r"^<?(https?://)?(www\.)?|/?(#.*)?>?$"
    lookups = {
        "$wanted IN (url, id, source_record_id)": {"wanted": url},
        "source = $path AND source_record_id = parse_filename($path)": {
            "path": url if "://" in url or "\0" in url else os.path.realpath(url)
        },
        f"regexp_replace(lower(url), '{trimmings}', '', 'g') = $wanted": {
            "wanted": re.sub(trimmings, "", url.strip().lower())
        },
    }
    with connect(pool, labels=[]) as sql:  # joined to them, the condition could skip no text
        for condition, values in lookups.items():
            query = f"SELECT * FROM pool WHERE {condition} ORDER BY source, record, id"
            if found := sql.sql(query, params=values).to_arrow_table():
                return list(_dictionaries(_labelled(pool, found)))
    return []


def _labelled(pool: Pool, rows: pa.Table) -> Iterator[pa.RecordBatch]:
    labels, files = read_labels(pool.store), pool.data_files()
    firsts = np.cumsum([0, *(file.rows for file in files)])
    for place, row in enumerate(rows["row"].to_pylist()):
        number = firsts.searchsorted(row, "right") - 1
        sides = side_tables(pool.store, labels, files[number])
        yield from with_labels(
            rows.drop_columns("row").slice(place, 1), sides, row - firsts[number]
        ).to_batches()


def datasets_holding(pool: Pool, ids: list[str]) -> dict[str, list[str]]:
    holders: dict[str, list[str]] = {id_: [] for id_ in ids}
    for name in read_manifests(pool.store):
        for id_ in set(listed_ids(pool.store, f"datasets/{name}", pa.array(ids, STRING))):
            holders[id_].append(name)
    return holders


def as_json(row: Row) -> bytes:
    """One line."""
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # an input's own column may hold a huge integer or half a surrogate pair
        return f"{json.dumps(row, default=datetime.isoformat)}\n".encode()


def _dictionaries(batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    """The input's own columns stand beside ours, as `input_NAME` where the name is taken."""
    for batch in batches:
        for row in batch.to_pylist():
            del row["minhash"]
            extra = json.loads(row.pop("extra") or "{}")
            for key, value in extra.items():
                name = key
                while name in row or (name != key and name in extra):
                    name = f"input_{name}"
                row[name] = value
            yield row
