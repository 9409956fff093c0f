"""Each stage's answer to a caller's table. Nothing is stored."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import RECORD_SCHEMA, ROW_SCHEMA, STRING, as_ipc, complete
from crawlmill.data.epochs import Epoch
from crawlmill.runtime.stream.roles.dedup import Shard
from crawlmill.runtime.workers import Workers
from crawlmill.stages.dedup.settings import DedupSettings
from crawlmill.stages.dedup.stage import fingerprint, seen_shares

MOST_ROWS = 100_000

_FATE = ["dropped_by", "drop_detail"]
_COLUMNS = {
    "filters": ["text", *_FATE, "language"],
    "quality": ["quality", *_FATE],
    "domains": [f"{axis}{end}" for axis in ("topic", "format") for end in ("_id", "", "_confidence")] + _FATE,
    "tokenizer": ["tokens", *_FATE],
}


class StageCalls:
    def __init__(self, epoch: Epoch, workers: Workers) -> None:
        self._epoch, self._workers = epoch, workers

    def ingest(self, given: pa.Table) -> pa.Table:
        if "html" not in given.column_names:
            return self._apply(_as_records(given, self._limit), "filters")
        is_decoded = given["html"].type in (pa.string(), STRING, pa.string_view())
        types = (
            ["text/html; charset=utf-8"] * len(given)
            if is_decoded
            else _column(given, "content_type").to_pylist()
        )
        bodies, urls = _column(given, "html", pa.large_binary()), _column(given, "url")
        pages = list(zip(urls.to_pylist(), types, bodies.to_pylist(), strict=True))
        rows = self._workers.submit(self._epoch, "extract", pages).result()
        return self._apply(rows, "filters").append_column("extracted_text", rows["text"])

    def label(self, given: pa.Table, section: str) -> pa.Table:
        self._require(section)
        return self._apply(_as_records(given, self._limit), section)

    def dedup(self, given: pa.Table, shards: Sequence[Shard]) -> pa.Table:
        self._require("dedup")
        settings = DedupSettings.model_validate(self._epoch.recipe["dedup"])
        prints = fingerprint(_as_records(given, self._limit), settings)
        shares = np.zeros(len(given))
        for shard in shards:
            if shard.dedup:
                shares = np.maximum(shares, seen_shares(shard.dedup.filter, prints))
        return pa.table({"duplicate": shares > settings.threshold, "seen_share": shares})

    @property
    def _limit(self) -> int:
        return int(self._epoch.recipe["read"]["max_record_bytes"])

    def _require(self, section: str) -> None:
        if self._epoch.recipe[section] is None:
            raise UsageError(
                f"recipe {self._epoch.name}", f"it has no {section}", "Serve another with --recipe."
            )

    def _apply(self, rows: pa.Table, section: str) -> pa.Table:
        labelled = self._workers.submit(self._epoch, "label", rows, [section]).result()
        return complete(labelled, pa.schema(map(ROW_SCHEMA.field, _COLUMNS[section])))


def read_table(content: bytes) -> pa.Table:
    try:
        table = pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise UsageError("arrow", str(error), "Send an Arrow IPC stream.") from error
    return table


def write_table(table: pa.Table) -> bytes:
    return bytes(as_ipc(table).to_pybytes())


def _as_records(given: pa.Table, limit: int) -> pa.Table:
    if "text" not in given.column_names:
        raise UsageError("arrow", "it has no column 'text'", "Rename the column that holds the text.")
    columns = {"text": _column(given, "text").fill_null(""), "url": _column(given, "url")}
    if (pc.max(pc.binary_length(columns["text"])).as_py() or 0) > limit:
        raise UsageError("text", f"one is longer than {limit:,} bytes", "Split it.")
    return complete(pa.table(columns), RECORD_SCHEMA)


def _column(given: pa.Table, name: str, kind: pa.DataType = STRING) -> pa.Array:
    if len(given) > MOST_ROWS:
        raise UsageError("the request", f"it has more than {MOST_ROWS:,} rows", "Split it.")
    if name not in given.column_names:
        return pa.nulls(len(given), kind)
    try:
        return given[name].cast(kind).combine_chunks()
    except (pa.ArrowException, KeyError) as error:
        raise UsageError(f"column {name}", str(error), "Send one column of strings.") from error
