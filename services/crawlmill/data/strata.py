"""The groups of documents that a mixture cannot tell apart."""

from collections.abc import Iterator
from dataclasses import dataclass

from crawlmill.core.errors import UsageError
from crawlmill.data.columns import Columns
from crawlmill.data.corpus import Corpus
from crawlmill.data.epochs import Epoch
from crawlmill.data.labels import SCORER
from crawlmill.data.mixture import Mixture
from crawlmill.data.query import Connection, label_column

MOST_CELLS = 100_000


@dataclass(frozen=True)
class Stratum:
    store: str
    key: int  # `stratum_key` of its rows
    epoch: Epoch
    labels: dict[str, str | None]  # for the mixture's columns
    passes: bool  # its `where`
    tokens: int  # as the pool counts them
    has_rewrites: bool
    scorer: str  # equal for strata whose quality scores mean the same

    def values(self, columns: list[str]) -> tuple[str | None, ...]:
        return tuple(self.labels[column] for column in columns)


def stratum_key(columns: Columns, mixture: Mixture) -> str:
    return f"hash({', '.join(_parts(columns, mixture))})"


def _parts(columns: Columns, mixture: Mixture) -> list[str]:
    scorer = [label_column(SCORER)] * (SCORER in columns.added)
    return ["epoch", columns.passes(), *map(columns.label, mixture.columns), *scorer]


def find_strata(corpus: Corpus, mixture: Mixture) -> list[Stratum]:
    strata = []
    for store, sql in connections(corpus):
        columns = Columns(mixture, corpus, store)
        parts = _parts(columns, mixture)
        names = ", ".join(f"part{number}" for number in range(len(parts)))
        query = f"""
            SELECT hash({names}), sum(tokens), count(parent_id) > 0, {names}
            FROM (SELECT tokens, parent_id, {", ".join(parts)} FROM pool WHERE dropped_by IS NULL)
                AS kept(tokens, parent_id, {names})
            GROUP BY {names} LIMIT {MOST_CELLS + 1}
        """
        found = sorted(sql.execute(query, columns.parameters).fetchall(), key=lambda row: row[0])
        assert len({row[0] for row in found}) == len(found), "two strata have one hash"
        for key, tokens, has_rewrites, epoch, passes, *values in found:
            recipe = corpus.members[store].epochs[epoch]
            scorer = (SCORER in columns.added and values.pop()) or recipe.measure("quality")
            labels = dict(zip(mixture.columns, values, strict=True))
            strata.append(Stratum(store, key, recipe, labels, passes, tokens, has_rewrites, scorer))
    check_cell_count(len(strata), mixture)
    return strata


def check_cell_count(count: int, mixture: Mixture) -> None:
    if count > MOST_CELLS:
        cause = f"{' × '.join(mixture.columns)} makes more than {MOST_CELLS:,} cells"
        raise UsageError("mixture", cause, "Weigh by fewer or coarser columns.")


def connections(corpus: Corpus) -> Iterator[tuple[str, Connection]]:
    for store, member in corpus.members.items():
        if member.files:
            with member.connect() as sql:
                yield store, sql
