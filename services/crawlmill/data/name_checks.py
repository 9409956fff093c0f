"""Checks the columns and classes that a mixture names against what the pool has."""

import logging
import re
from collections.abc import Collection

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.settings import suggestion
from crawlmill.data.columns import OWN, Columns
from crawlmill.data.corpus import Corpus
from crawlmill.data.labels import added_columns
from crawlmill.data.mixture import Mixture
from crawlmill.data.pool import LOCAL
from crawlmill.data.query import connect
from crawlmill.data.strata import MOST_CELLS, Stratum, connections
from crawlmill.models.taxonomies import TAXONOMIES

log = logging.getLogger(__name__)


class AbsentError(UsageError):
    """A mixture names a column or a value that no document has, at least for now."""


def check_names(corpus: Corpus, mixture: Mixture, strata: list[Stratum]) -> None:
    """A misspelt name must not pass as an empty cell, or as a filter that leaves nothing out."""
    closed: dict[str, Collection[str]] = {**TAXONOMIES, "origin": ("raw", "rewrite"), "store": corpus.members}
    if mixture.collections:
        closed["collection"] = mixture.collections
    added = [each for member in corpus.members.values() for each in member.labels]
    for name, classes in (pair for each in added for pair in each.columns.items() if pair[1]):
        closed[name] = {*closed.get(name, ()), *(classes or ())}
    scores = [mixture.quality.column] * (mixture.quality.column != "quality")
    for column in dict.fromkeys([*mixture.columns, *mixture.where, *scores]):
        _check_labelled(corpus, mixture, column)
        weights = mixture.weights.get(column)
        named = [
            *(weights if isinstance(weights, dict) else ()),
            *(c.labels.get(column) for c in mixture.cells),
        ]
        if (condition := mixture.where.get(column)) and column in closed:
            named += [*(condition.one_of or ()), *condition.none_of]
        unknown = [name for name in named if name is not None and name not in closed.get(column, ())]
        if column in mixture.columns:
            present = {label for stratum in strata if (label := stratum.labels[column]) is not None}
        else:
            present = _some_values(corpus, mixture, column, MOST_CELLS if unknown else 1)
        for name in unknown:
            if name not in present and (present or column in closed):
                cause = f"{name} is no {column} ({suggestion(name, [*present, *closed.get(column, ())])})"
                raise (UsageError if column in closed else AbsentError)(
                    "mixture", cause, "Mend or remove it."
                )
        if not present:
            known = [*OWN, *added_columns(added), *_input_columns(corpus)]
            hint = "" if column in known else f" ({suggestion(column, known)})"
            remedy = "Name another column, or add it with `crawlmill label`."
            raise AbsentError("mixture", f"no document has a value for {column}{hint}", remedy)
        if column in scores and not all(
            re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?|nan", each, re.I) for each in present
        ):
            remedy = "`crawlmill label --positive-label CLASS` makes a score of a classifier."
            raise UsageError("quality.column", f"{column} holds classes, not numbers", remedy)
        if condition and column not in closed:
            _warn_of_absent(corpus, mixture, column, [*(condition.one_of or ()), *condition.none_of])


def _check_labelled(corpus: Corpus, mixture: Mixture, column: str) -> None:
    """Documents that came after `label` ran must not drop out, or keep another model's label, unnoticed."""
    for store, member in corpus.members.items():
        for each in (each for each in member.labels if column in each.side_schema.names):
            columns = Columns(mixture, corpus, store)
            if (taxonomy := column.partition("_")[0]) in TAXONOMIES and column in OWN:
                alike = [
                    n
                    for n, e in member.epochs.items()
                    if (e.recipe["domains"] or {}).get(taxonomy) == each.source.get("model", "")
                ]
                lacks = f"NOT list_contains({alike}::INTEGER[], epoch)"
            else:
                lacks = f"{columns.label(column)} IS NULL"
            origins = "true" if mixture.takes_rewrites else "origin = 'raw'"
            query = f"SELECT count(*) FROM pool WHERE dropped_by IS NULL AND {origins} AND {lacks}"
            with connect(member.pool, [f for f in member.files if not each.covers(f)], member.labels) as sql:
                [(count,)] = sql.execute(query, columns.parameters).fetchall()
            cause = f"{count:,} of its documents came later than the column {column}"
            remedy = f"Run `crawlmill label {member.pool.store} --name {each.name}`."
            if count and member.pool.checkpoints.keys() == {LOCAL}:
                raise CrawlmillError(member.pool.store, cause, remedy)
            if count:  # the services are always ahead, and a pinned version cannot catch up
                log.warning("%s", CrawlmillError(member.pool.store, f"{cause}, and lack it", remedy))


def _warn_of_absent(corpus: Corpus, mixture: Mixture, column: str, named: list[str]) -> None:
    """It is no error, since a list of hosts to leave out may well name some that the pool lacks."""
    if absent := named and sorted({*named} - _some_values(corpus, mixture, column, len(named), named)):
        hint = suggestion(absent[0], _some_values(corpus, mixture, column, 10_000))
        more = f", nor {len(absent) - 1:,} more of its values" * (len(absent) > 1)
        log.warning("where.%s: no document has %s (%s)%s.", column, absent[0], hint, more)


def _some_values(
    corpus: Corpus, mixture: Mixture, column: str, most: int, among: list[str] | None = None
) -> set[str]:
    values = set()
    for store, sql in connections(corpus):
        columns = Columns(mixture, corpus, store)
        test = f"IN (SELECT unnest({columns.bind(among)}))" if among else "IS NOT NULL"
        query = f"""
            SELECT {"DISTINCT" * (most > 1)} {columns.compared(column)} AS found FROM pool
            WHERE dropped_by IS NULL AND found {test} LIMIT {most}
        """
        values |= {value for (value,) in sql.execute(query, columns.parameters).fetchall()}
    return values


def _input_columns(corpus: Corpus) -> set[str]:
    query = (
        "SELECT DISTINCT unnest(try(json_keys(extra))) FROM (FROM pool WHERE extra IS NOT NULL LIMIT 10000)"
    )
    return {name for _, sql in connections(corpus) for (name,) in sql.execute(query).fetchall()}
