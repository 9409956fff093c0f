"""SQL over the pool's files, in bounded memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, compress

import duckdb
import pyarrow as pa

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.folder import Folder
from crawlmill.core.rows import ROW_SCHEMA
from crawlmill.data.labels import SCORER, Labels, added_columns, read_labels
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import PoolFile

Connection = duckdb.DuckDBPyConnection

_LIMITS: dict[str, str | bool | int | float | list[str]] = {
    "memory_limit": "256MB",  # sorts and joins beyond it spill to disk
    "threads": 2,  # each needs its share of that memory
    "autoinstall_known_extensions": False,
}


@contextmanager
def connect(
    pool: Pool,
    files: Sequence[PoolFile] | None = None,
    labels: Sequence[Labels] | None = None,
    first_row: int = 0,
) -> Iterator[Connection]:
    """A connection with the view `pool`, and `draw(text_hash, seed)` for chance.

    The view has these files and labels, or all, and numbers their rows in the column `row`.
    """
    with (
        tempfile.TemporaryDirectory(prefix="crawlmill-") as spill,
        duckdb.connect(config={**_LIMITS, "temp_directory": spill}) as sql,
    ):
        try:
            sql.execute("SET enable_progress_bar = false")
            sql.execute("CREATE MACRO draw(text_hash, seed) AS md5_number_lower(seed || ':' || text_hash)")
            if not isinstance(pool.store.files, Folder):
                sql.register_filesystem(pool.store.files.filesystem)
            sql.register("no_rows", ROW_SCHEMA.empty_table())
            files = pool.data_files() if files is None else files
            labels = read_labels(pool.store) if labels is None else labels
            sql.execute(f"CREATE TEMP VIEW pool AS {_rows_query(pool, files, labels, first_row)}")
            yield sql
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
            raise  # a fault in the query, not in the store
        except (duckdb.Error, OSError) as error:
            if getattr(error, "errno", None):  # without one, it is DuckDB's, from a stream of batches
                raise
            remedy = "Check that the store's files are whole and that the disk has room, and run again."
            raise CrawlmillError(pool.store, f"reading the pool failed: {error}", remedy) from error


def label_column(name: str) -> str:
    """How the view names a column that `label` has added. The prefix keeps it from a query's own names."""
    return f'"label:{name}"'


def _rows_query(pool: Pool, files: Sequence[PoolFile], labels: Sequence[Labels], first_row: int) -> str:
    groups: dict[tuple[bool, ...], dict[PoolFile, int]] = defaultdict(dict)
    for file, start in zip(files, accumulate((file.rows for file in files), initial=first_row), strict=False):
        groups[tuple(each.covers(file) for each in labels)][file] = start
    queries = []
    for covered, starts in groups.items():
        query = f"""
            SELECT *, ({[*starts.values()]}::BIGINT[])[file_index::BIGINT + 1] + file_row_number AS row
            FROM {_scan(pool, [file.name for file in starts])}
        """
        for each in compress(labels, covered):
            query = _beside(query, _scan(pool, map(each.side_file, starts)), each.side_schema.names)
        queries.append(query)
    types = {f.name: "FLOAT" if f.type == pa.float32() else "VARCHAR" for s in labels for f in s.side_schema}
    absent = "".join(f", NULL::{types[name]} AS {label_column(name)}" for name in added_columns(labels))
    if absent or not queries:
        queries.append(f"SELECT *, 0::BIGINT AS row {absent} FROM no_rows")
    return " UNION ALL BY NAME ".join(queries)


def _beside(query: str, side: str, names: list[str]) -> str:
    """Row by row, which takes no memory for a table of ids."""
    own = [f'coalesce(side."{name}", own."{name}") AS "{name}"' for name in names if name in ROW_SCHEMA.names]
    added = [f'side."{name}" AS {label_column(name)}' for name in names if name not in ROW_SCHEMA.names]
    if SCORER in names and label_column(SCORER) in query:  # one for each origin
        own.append(f"coalesce(side.{SCORER}, own.{label_column(SCORER)}) AS {label_column(SCORER)}")
        added = []
    columns = [f"own.* REPLACE ({', '.join(own)})" if own else "own.*", *added]
    return f"SELECT {', '.join(columns)} FROM ({query}) AS own POSITIONAL JOIN {side} AS side"


def _scan(pool: Pool, names: Iterable[str]) -> str:
    # DuckDB takes every path as a glob, and a folder named key=value as a column.
    paths = ("".join(f"[{c}]" if c in "[*?" else c for c in pool.store.files.locate(name)) for name in names)
    literals = ", ".join(str(duckdb.ConstantExpression(path)) for path in paths)
    return f"read_parquet([{literals}], hive_partitioning = false)"
