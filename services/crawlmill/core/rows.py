"""The columns of a row, and the one way in which stages change rows.

A row never vanishes: a stage that rejects a document names the reason, and the row travels on without its
text, hidden from later stages.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

STRING = pa.large_string()
MINHASH_BANDS, MINHASH_ROWS = 14, 8

RECORD_SCHEMA = pa.schema(
    [
        ("source_record_id", STRING),  # the WARC-Record-ID, or the input's own id
        ("url", STRING),
        ("date", pa.timestamp("us", tz="UTC")),
        ("text", STRING),  # null exactly when the row is dropped
        ("dropped_by", STRING),
        ("drop_detail", STRING),  # what was measured, in words
        ("extra", STRING),  # the input's other columns, as a JSON object
    ]
)
"""What a reader knows about a record."""

ROW_SCHEMA = pa.schema(
    [
        ("id", STRING),
        ("source", STRING),
        ("record", pa.int64()),  # counts from 1 within the source
        ("epoch", pa.int32()),
        ("origin", STRING),  # "raw" or "rewrite"
        ("parent_id", STRING),  # of the row that a rewrite was made from
        *RECORD_SCHEMA,
        ("dropped_in", STRING),  # the section of the recipe
        ("language", STRING),
        ("duplicate_bytes", pa.int32()),  # of the paragraphs that dedup cut from the text
        ("tokens", pa.int32()),  # the end-of-text token included
        ("text_hash", pa.int64()),
        ("minhash", pa.large_binary()),  # MINHASH_BANDS bands of MINHASH_ROWS bytes
        ("quality", pa.float32()),
        ("topic_id", pa.int32()),
        ("topic", STRING),
        ("topic_confidence", pa.float32()),
        ("format_id", pa.int32()),
        ("format", STRING),
        ("format_confidence", pa.float32()),
    ]
)
"""A row of the pool."""


def kept(rows: pa.Table, column: str) -> pa.Array:
    """One column of the rows that no stage has dropped."""
    values = rows[column]
    if rows["dropped_by"].null_count < len(rows):
        values = values.filter(pc.is_null(rows["dropped_by"]))
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def revise(rows: pa.Table, **columns: pa.Array | np.ndarray[Any, Any] | Sequence[Any]) -> pa.Table:
    """Set columns of the kept rows, given one value for each. A `dropped_by` value drops its row."""
    is_kept = pc.is_null(rows["dropped_by"]).combine_chunks()
    for name, given in columns.items():
        field = ROW_SCHEMA.field(name)
        values = given.cast(field.type) if isinstance(given, pa.Array) else pa.array(given, field.type)
        if len(values) != is_kept.true_count:
            raise ValueError(f"{len(values)} values of {name} for {is_kept.true_count} kept rows")
        if len(values) < len(rows):
            earlier = (
                rows[name].combine_chunks() if name in rows.column_names else pa.nulls(len(rows), field.type)
            )
            values = pc.replace_with_mask(earlier, is_kept, values)
        rows = _with_column(rows, field, values)
    if rows["dropped_by"].null_count < is_kept.true_count:
        text = pc.if_else(pc.is_null(rows["dropped_by"]), rows["text"], pa.scalar(None, STRING))
        rows = _with_column(rows, ROW_SCHEMA.field("text"), text)
    return rows


def sign_drops(rows: pa.Table, section: str) -> pa.Table:
    """Record that this section of the recipe made the drops that no earlier one has signed."""
    signed = pc.if_else(pc.is_valid(rows["dropped_by"]), pa.scalar(section, STRING), pa.scalar(None, STRING))
    if "dropped_in" in rows.column_names:
        signed = pc.coalesce(rows["dropped_in"], signed)
    return _with_column(rows, ROW_SCHEMA.field("dropped_in"), signed)


def complete(rows: pa.Table, schema: pa.Schema = ROW_SCHEMA) -> pa.Table:
    """With nulls for the columns that no stage set."""
    given = set(rows.column_names)
    columns = [rows[f.name] if f.name in given else pa.nulls(len(rows), f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def with_extras(extras: pa.Array, columns: Mapping[str, pa.Array | list[Any]]) -> pa.Array:
    """Values for the column `extra`, with more keys. A key that the input has taken becomes input_NAME."""

    def joined(extra: str | None, *row: object) -> str | None:
        if not (added := {name: v for name, v in zip(columns, row, strict=True) if v is not None}):
            return extra
        given = {f"input_{k}" if k in added else k: v for k, v in json.loads(extra or "{}").items()}
        return json.dumps(given | added, separators=(",", ":"))

    return pa.array(map(joined, extras.to_pylist(), *map(_plain, columns.values())), STRING)


def _plain(values: pa.Array | list[Any]) -> list[Any]:
    if isinstance(values, list):
        return values
    # By way of text, since a float32 would otherwise print with digits that it does not have.
    return list(
        (values.cast(STRING).cast(pa.float64()) if values.type == pa.float32() else values).to_pylist()
    )


def as_ipc(table: pa.Table, options: pa.ipc.IpcWriteOptions | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _with_column(rows: pa.Table, field: pa.Field, values: pa.Array) -> pa.Table:
    position = rows.schema.get_field_index(field.name)
    return rows.append_column(field, values) if position < 0 else rows.set_column(position, field, values)
