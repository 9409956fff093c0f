"""The files in which rewrites wait to enter the pool. Each is one source, and is deleted once it has."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import RECORD_SCHEMA, STRING
from crawlmill.core.store import Store
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import as_parquet, open_parquet, read_table

SCHEMA = RECORD_SCHEMA.append(pa.field("language", STRING))
_PATH = re.compile(r"(?:^|/)(?P<name>rewrites/(?P<task>[0-9a-f]{16})-(?P<page>\d+)-[0-9a-f]{8}\.parquet)\Z")


def rewrite_file(path: str) -> str | None:
    """Its name within its store, if the path is one of these files."""
    return match["name"] if (match := _PATH.search(path)) else None


def page_name(task: str, number: int) -> str:
    return f"answers/{task}/{number:08}.parquet"


def write_rewrites(store: Store, task: str, page: int, answers: Sequence[dict[str, Any]]) -> str:
    """It counts only if that page of answers comes to name it."""
    rows = [answer["row"] | {"source_record_id": answer["id"]} for answer in answers]
    as_json = SCHEMA.set(SCHEMA.get_field_index("date"), pa.field("date", STRING))
    name = f"rewrites/{task}-{page}-{secrets.token_hex(4)}.parquet"
    store.files.write(name, as_parquet(pa.Table.from_pylist(rows, as_json).cast(SCHEMA)))
    return name


def sweep_rewrites(store: Store) -> list[str]:
    """The files that the pool lacks. Those that it has, and those that lost a race for their page, go."""
    matches = [m for name in store.files.names("rewrites") if (m := _PATH.search(f"rewrites/{name}"))]
    marks = Pool(store).marks.values() if matches else ()
    entered, waiting = {rewrite_file(mark.source.path) for mark in marks if mark.is_complete}, []
    for match in matches:
        with suppress(FileNotFoundError):
            with open_parquet(store, page_name(match["task"], int(match["page"]))) as page:
                is_named = page.schema_arrow.metadata[b"rewrites"].decode() == match["name"]
            if is_named and match["name"] not in entered:
                waiting.append(match["name"])
            else:
                store.files.delete(match["name"])
    return waiting


def erase_rewrites(store: Store, parents: pa.Array) -> None:
    for name in (f"rewrites/{each}" for each in store.files.names("rewrites")):
        if not rewrite_file(name):
            store.files.delete(name)  # half written
            continue
        with suppress(FileNotFoundError):
            rows = read_table(store, name)
            if len(left := rows.filter(pc.invert(pc.is_in(rows["source_record_id"], parents)))) < len(rows):
                store.files.write(name, as_parquet(left))
