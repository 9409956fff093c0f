"""Counts a pool's rows, and draws examples and a sample, in three scans that read no text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from crawlmill.data.columns import HOST
from crawlmill.data.corpus import Corpus, Member
from crawlmill.data.labels import class_columns
from crawlmill.data.query import Connection, label_column
from crawlmill.data.stats import SECTIONS
from crawlmill.stages.dedup.settings import REMEMBERED

SAMPLE_ROWS = 500_000
EXAMPLES = 3
# Neighbouring rows draw nearly the same lot. So the examples lie in few row groups, and are quick to read.
_LOT = "hash(row >> 11) >> 20 << 20 | hash(row) & 1048575"


@dataclass
class Group:
    documents: int = 0
    tokens: int = 0
    examples: list[int] = field(default_factory=list)  # rows of the corpus

    def add(self, documents: int, tokens: int, examples: list[int]) -> None:
        self.documents += documents
        self.tokens += tokens
        self.examples = (self.examples + examples)[:EXAMPLES]


@dataclass
class Census:
    """`cells`, `rewrites` and `sample` are of the dataset if there is one. The rest is of the whole pool."""

    drops: dict[tuple[str, str], Group] = field(default_factory=lambda: defaultdict(Group))  # section, reason
    kept: Group = field(default_factory=Group)
    remembered: int = 0  # records of a corpus that was given as --against. They count nowhere else.
    forgotten: int = 0  # documents that the dataset still holds
    trimmed: int = 0
    trimmed_bytes: int = 0
    cells: dict[tuple[str | None, str | None], Group] = field(default_factory=lambda: defaultdict(Group))
    rewrites: Group = field(default_factory=Group)
    parents: dict[str, int] = field(default_factory=dict)  # the rows of those examples' sources, by id
    sample: pa.Table = field(default_factory=lambda: pa.table({}))
    sampled_share: float = 1.0

    @property
    def records(self) -> int:
        return self.kept.documents + sum(group.documents for group in self.drops.values())

    def ordered_drops(self) -> list[tuple[tuple[str, str], Group]]:
        places = defaultdict(lambda: len(SECTIONS), {name: place for place, name in enumerate(SECTIONS)})
        return sorted(
            self.drops.items(), key=lambda each: (places[each[0][0]], each[0][0], -each[1].documents, each[0])
        )


def take_census(corpus: Corpus, index: Iterable[pa.Table] | None = None) -> Census:
    """`index` is a dataset's, with `row` and `tokens`."""
    taken = None if index is None else pa.concat_tables(index)
    census = Census(sampled_share=min(SAMPLE_ROWS / max(corpus.rows if taken is None else len(taken), 1), 1))
    samples, first_row = [], 0
    for member in corpus.members.values():
        with member.connect(first_row) as sql:
            _count_fates(sql, census)
            if taken is None:
                sql.execute(
                    f"CREATE TEMP VIEW shown AS FROM pool WHERE dropped_by IS DISTINCT FROM '{REMEMBERED}'"
                )
            else:
                sql.register("entries", taken)
                sql.execute("CREATE TEMP TABLE taken AS FROM entries")  # with a size that the planner knows
                sql.execute(
                    "CREATE TEMP VIEW shown AS "
                    "SELECT pool.* REPLACE (taken.tokens AS tokens) FROM pool JOIN taken USING (row)"
                )
                [(forgotten,)] = sql.execute(
                    "SELECT count(DISTINCT row) FROM shown WHERE dropped_by IS NOT NULL"
                ).fetchall()
                census.forgotten += forgotten
            _count_cells(sql, census)
            samples.append(_sample(sql, member, census.sampled_share))
        first_row += sum(file.rows for file in member.files)
    census.sample = pa.concat_tables(samples, promote_options="default")
    return census


def _count_fates(sql: Connection, census: Census) -> None:
    query = f"""
        SELECT dropped_in, dropped_by, count(*), coalesce(sum(tokens), 0),
            coalesce(arg_min(row, {_LOT}, {EXAMPLES}) FILTER (dropped_by IS NOT NULL), []),
            count(*) FILTER (duplicate_bytes > 0), coalesce(sum(duplicate_bytes), 0)
        FROM pool GROUP BY 1, 2
    """
    for section, reason, documents, tokens, examples, trimmed, trimmed_bytes in sql.execute(query).fetchall():
        if reason == REMEMBERED:
            census.remembered += documents
        elif reason:
            census.drops[section, reason].add(documents, tokens, examples)
        else:
            census.kept.add(documents, tokens, [])
            census.trimmed += trimmed
            census.trimmed_bytes += trimmed_bytes


def _count_cells(sql: Connection, census: Census) -> None:
    query = f"""
        SELECT topic, format, origin = 'rewrite', count(*), coalesce(sum(tokens), 0),
            list_distinct(arg_min(row, {_LOT}, {EXAMPLES})).list_sort()
        FROM shown WHERE dropped_by IS NULL GROUP BY ALL ORDER BY ALL
    """
    earlier = len(census.rewrites.examples)
    for topic, format_, is_rewrite, *figures in sql.execute(query).fetchall():
        census.cells[topic, format_].add(*figures)
        if is_rewrite:
            census.rewrites.add(*figures)
    if rewrites := census.rewrites.examples[earlier:]:
        query = "SELECT id, row FROM pool WHERE id IN (SELECT parent_id FROM pool WHERE list_contains($rows, row))"
        census.parents |= sql.execute(query, {"rows": rewrites}).fetchall()


def _sample(sql: Connection, member: Member, share: float) -> pa.Table:
    added = class_columns(member.labels)
    query = f"""
        SELECT {HOST} AS host, dropped_by IS NULL AS is_kept, coalesce(dropped_in = 'dedup', false) AS is_copy,
            origin, topic, format, quality, tokens {"".join(f", {label_column(name)}" for name in added)}
        FROM shown WHERE hash(row, 'sample') <= $highest::UBIGINT
    """
    return sql.sql(query, params={"highest": min(int(share * 2**64), 2**64 - 1)}).to_arrow_table()
