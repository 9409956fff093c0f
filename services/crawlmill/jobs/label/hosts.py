"""A score for each host, such as its PageRank, from a table."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import UsageError
from crawlmill.jobs.label.labellers import Labeller, score_labeller
from crawlmill.models.fetch import digest, fetch
from crawlmill.stages.ingest.filters.urls import authorities, host_and_parents

_REMEDY = "Give CSV, TSV or Parquet with a column `host`, and one of numbers that is the only other or has the --name."


def host_labeller(reference: str, name: str) -> Labeller:
    """A host that is not listed takes its nearest listed parent's score, and otherwise has none."""
    scores = _read(fetch(reference), name)

    def score(rows: pa.Table) -> list[float | None]:
        found = authorities(pc.utf8_lower(rows["url"])).to_pylist()
        return [
            next((scores[host] for host in host_and_parents(each or "") if host in scores), None)
            for each in found
        ]

    return score_labeller(name, digest(reference), score, ("url",))


def _read(path: Path, name: str) -> dict[str, float]:
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            read = database.read_parquet if path.suffix.lower() == ".parquet" else database.read_csv
            table = read(str(path))
            columns = {column.lower(): number for number, column in enumerate(table.columns, 1)}
            place = columns.get(name) or (len(columns) == 2 and 3 - columns.get("host", 3))
            if not (place and "host" in columns):
                raise UsageError(path, f"its columns are {', '.join(table.columns)[:300]}", _REMEDY)
            return dict(table.project(f"lower(trim(#{columns['host']})), #{place}::DOUBLE").fetchall())
    except duckdb.Error as error:
        raise UsageError(path, str(error).splitlines()[0], _REMEDY) from None
