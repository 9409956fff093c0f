"""What a mixture draws on: one version of the pools of one or more stores, with their rows numbered."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.files import digest_of
from crawlmill.core.rows import STRING
from crawlmill.core.store import Store
from crawlmill.data.epochs import Epoch, read_epochs
from crawlmill.data.labels import Labels, read_labels, side_tables, with_labels
from crawlmill.data.pool import Pool
from crawlmill.data.pool_files import PoolFile, open_parquet, row_groups
from crawlmill.data.query import Connection, connect
from crawlmill.data.spill import Spans, Tables, runs, sort
from crawlmill.data.takedowns import Takedowns, recorded_fingerprints

MAIN = "main"  # the store that the dataset goes to
_STEP_TOKENS = 1_000_000

Commits = dict[str, dict[str, int]]
"""The last commit of each lane of each store. Unlike a Delta version, it outlasts `forget` and the log."""


@dataclass(frozen=True)
class Member:
    pool: Pool
    files: list[PoolFile]
    epochs: dict[int, Epoch]
    labels: list[Labels]

    def connect(self, first_row: int = 0) -> AbstractContextManager[Connection]:
        return connect(self.pool, self.files, self.labels, first_row)


@dataclass(frozen=True)
class Corpus:
    members: dict[str, Member]  # by the store's name in the mixture
    version: str  # names the content, whenever its commits fell

    @classmethod
    def open(cls, store: Store, others: Mapping[str, str], version: str | None = None) -> Self:
        """As it is now, or as it was at a version that `pin` has recorded."""
        stores = {MAIN: store} | {name: Store.open(others[name]) for name in sorted(others)}
        pools = {name: Pool(each, [] if version else None) for name, each in stores.items()}
        files = {name: pool.data_files() for name, pool in pools.items()}
        if version:
            commits, labels = _read_pin(store, version, list(stores))
            files = {n: [f for f in files[n] if f.commit <= commits[n].get(f.lane, 0)] for n in files}
        else:
            labels = {name: found for name in stores if (found := read_labels(stores[name]))}
            content: list[object] = [
                (name, pool.digest(), sum(f.rows for f in files[name])) for name, pool in pools.items()
            ]
            content += [
                (name, each.digest, sum(file.rows for file in files[name] if each.covers(file)))
                for name in labels
                for each in labels[name]
            ]
            version = digest_of(*content)
        members = {n: Member(pools[n], files[n], read_epochs(stores[n]), labels.get(n, [])) for n in stores}
        return cls(members, version)

    @property
    def store(self) -> Store:
        return self.members[MAIN].pool.store

    @property
    def rows(self) -> int:
        return sum(file.rows for member in self.members.values() for file in member.files)

    @property
    def commits(self) -> Commits:
        return {
            name: {file.lane: file.commit for file in member.files} for name, member in self.members.items()
        }

    def pin(self) -> str:
        labels = {name: [each.model_dump() for each in m.labels] for name, m in self.members.items()}
        self.store.create_json(f"pins/{self.version}.json", {"commits": self.commits, "labels": labels})
        return self.version

    def since(self, commits: Commits) -> Self:
        """Only the files that came later."""
        members = {
            name: replace(m, files=[f for f in m.files if f.commit > commits[name].get(f.lane, 0)])
            for name, m in self.members.items()
        }
        return type(self)(members, self.version)

    def forgotten_ids(self, fingerprints: Iterable[str] = ()) -> pa.Array:
        own = [member.pool.forgotten_ids().cast(STRING) for member in self.members.values()]
        return pa.concat_arrays([*own, self.barred_ids(fingerprints)])

    def barred_ids(self, fingerprints: Iterable[str] = ()) -> pa.Array:
        """Of the other stores' rows that the main store has been told to forget, and of their rewrites."""
        ids, files = (
            pa.array([], STRING),
            [(m.pool.store, f) for n, m in self.members.items() if n != MAIN for f in m.files],
        )
        listed = {*fingerprints, *recorded_fingerprints(self.store)} if files else set()
        while listed:
            takedowns = Takedowns(listed, partial(pa.concat_arrays, [ids]))
            rows = pa.concat_tables(takedowns.find(store, file) for store, file in files)
            is_whole = len(rows) == len(ids) or not any(_has_rewrites(*each) for each in files)
            ids = rows["id"].combine_chunks().cast(STRING)
            if is_whole:
                break
        return ids

    def read(
        self,
        entries: Iterable[pa.Table],
        columns: list[str],
        order: Spans,
        on_tokens: Callable[[int], None] = lambda _: None,
    ) -> Tables:
        """Add columns of the pool to entries of an index. The pool is read once, and in its own order."""
        scratch = self.store.files.scratch()
        return sort(
            self._read(sort(entries, {"row": (0, self.rows)}, scratch), columns, on_tokens), order, scratch
        )

    def rows_at(self, rows: Iterable[int], columns: list[str]) -> Iterator[dict[str, Any]]:
        """A few, by their numbers."""
        wanted = np.array(sorted({*rows}), np.int64)
        for table in self._read(
            iter([pa.table({"row": wanted, "tokens": wanted * 0})]), columns, lambda _: None
        ):
            yield from table.drop_columns("tokens").to_pylist()

    def _read(self, wanted: Tables, columns: list[str], on_tokens: Callable[[int], None]) -> Tables:
        files = [(member, file) for member in self.members.values() for file in member.files]
        firsts = np.cumsum([0, *(file.rows for _, file in files)])
        for number, in_file in _by_range(wanted, firsts):
            member, file = files[number]
            store = member.pool.store
            sides = side_tables(store, member.labels, file) if {"quality", "extra"} & {*columns} else []
            with open_parquet(store, file.name) as parquet:
                sizes = [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]
                starts = np.cumsum([firsts[number], *sizes])
                for group, tables in _by_range(in_file, starts):
                    stored = parquet.read_row_group(group, columns, use_threads=False)
                    stored = with_labels(stored, sides, starts[group] - starts[0])
                    for table in chain.from_iterable(map(_in_steps, tables)):
                        found = stored.take(table["row"].to_numpy() - starts[group])
                        if "id" in table.column_names and not found["id"].equals(table["id"]):
                            raise store.damaged(file.name, "its rows are not those that the dataset names")
                        yield pa.table(
                            {name: each[name] for each in (found, table) for name in each.column_names}
                        )
                        on_tokens(int(table["tokens"].to_numpy().sum()))


def _has_rewrites(store: Store, file: PoolFile) -> bool:
    return any(group[0].null_count < len(group) for group in row_groups(store, file.name, ["parent_id"]))


def _in_steps(entries: pa.Table) -> Tables:
    """Repeats can make a row group's entries stand for far more text than it has."""
    tokens = entries["tokens"].to_numpy()
    return (table for _, run in runs([entries], lambda _: tokens.cumsum() // _STEP_TOKENS) for table in run)


def _by_range(tables: Iterable[pa.Table], starts: NDArray[np.int64]) -> Iterable[tuple[int, Tables]]:
    return runs(tables, lambda table: starts.searchsorted(table["row"].to_numpy(), "right") - 1)


def _read_pin(store: Store, version: str, stores: list[str]) -> tuple[Commits, dict[str, list[Labels]]]:
    name = f"pins/{version}.json"
    if not (re.fullmatch("[0-9a-f]{16}", version) and store.files.exists(name)):
        raise UsageError(store, f"it has no pool version {version!r}", "Take one from a dataset's manifest.")
    pin = store.read_json(name)
    if list(commits := pin["commits"]) != stores:
        cause = f"it is a version of the stores {', '.join(commits)}"
        raise UsageError(f"pool version {version}", cause, "Use a mixture that names the same stores.")
    return commits, {
        name: [*map(Labels.model_validate, each)] for name, each in pin.get("labels", {}).items()
    }
