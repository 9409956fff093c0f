"""Documents drawn at random from those of a pool that meet some conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.core.rows import ROW_SCHEMA, STRING
from crawlmill.data.columns import Columns
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.mixture_files import load_mixture
from crawlmill.data.name_checks import check_names
from crawlmill.data.selection import EmptyPoolError
from crawlmill.data.spill import Tables
from crawlmill.data.strata import find_strata

EVERYTHING = 2**62
ANY_ORIGIN = Mixture.model_validate({"where": {"origin": ["raw", "rewrite"]}})


def conditions(corpus: Corpus, where: Mapping[str, Any] | None) -> Mixture:
    """As a mixture's `where`, by dotted key. Raises unless some document meets them."""
    mixture = load_mixture("best", {f"where.{key}": value for key, value in (where or {}).items()})
    if strata := find_strata(corpus, mixture):
        check_names(corpus, mixture, strata)
    if not any(stratum.passes for stratum in strata):
        cause = "no kept document meets the conditions" if strata else "the pool has no kept document"
        raise EmptyPoolError(corpus.store, cause, "`crawlmill stats` shows what it holds.")
    return mixture


def pick(
    corpus: Corpus,
    mixture: Mixture,
    count: int,
    seed: int = 0,
    columns: Sequence[str] = (),
    among: pa.Array | None = None,
) -> pa.Table:
    """The `row`, `id`, `tokens` and these columns of up to `count` different texts, `among` these ids.

    A larger count gives the same documents first, and then more.
    """
    names = Columns(mixture, corpus, MAIN)
    test = f"dropped_by IS NULL AND {names.passes()}" + " AND id IN (FROM wanted)" * (among is not None)
    with corpus.members[MAIN].connect() as sql:
        sql.register("wanted", pa.table({"id": pa.array([], STRING) if among is None else among}))
        [(matches,)] = sql.execute(f"SELECT count(*) FROM pool WHERE {test}", names.parameters).fetchall()
        values = [f'"{name}"' if name in ROW_SCHEMA.names else names.label(name) for name in columns]
        query = f"""
            SELECT draw(text_hash, {names.bind(seed)}) AS lot, {", ".join(["row, id, tokens", *values])}
            FROM pool WHERE {test} AND lot <= $highest::UBIGINT
        """
        # A bar on the lots, unlike a sort of them all, takes memory only for what it lets through.
        share = (1.2 * count + 50) / max(matches, 1)
        while True:
            highest = min(int(share * 2**64), 2**64 - 1)
            found = sql.sql(query, params=names.parameters | {"highest": highest}).to_arrow_table()
            found = found.rename_columns(["_lot", "row", "id", "tokens", *columns]).sort_by("id")
            firsts = np.unique(found["_lot"].to_numpy(), return_index=True)[1][:count]
            if len(firsts) == count or share >= 1:
                found = found.take(firsts).drop_columns("_lot")
                return found.set_column(1, "id", found["id"].cast(STRING))
            share *= 4


def with_text(corpus: Corpus, picked: pa.Table, columns: Sequence[str] = ("url",)) -> Tables:
    """In the same order, which the column `place` counts. Any that was forgotten meanwhile is left out."""
    entries = picked.append_column("place", [np.arange(len(picked))])
    for table in corpus.read([entries], ["id", "text", *columns], {"place": (0, len(picked))}):
        yield table.filter(pc.is_valid(table["text"]))


def sample_texts(corpus: Corpus, mixture: Mixture, count: int, seed: int = 0) -> list[str]:
    tables = with_text(corpus, pick(corpus, mixture, count, seed), ())
    return [text for table in tables for text in table["text"].to_pylist()]
