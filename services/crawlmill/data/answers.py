"""An LLM's answers, which cost too much to be asked for twice.

Each goes to a loose file as it arrives. Loose files are then sealed into numbered pages, which are created
only if absent, so a document's answer is on one page however many processes write and crash.
"""

import secrets
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from crawlmill.core.store import FORMAT_VERSION, Store
from crawlmill.data.lots import is_among
from crawlmill.data.pool_files import as_parquet, read_table
from crawlmill.data.rewrite_files import page_name, write_rewrites

Answer = dict[str, Any]
"""The document's `id` and the other columns of a page. A rewrite also has a `row` for the pool."""

PAGE_ANSWERS = 2048


class Answers:
    def __init__(self, store: Store, task: str, schema: pa.Schema) -> None:
        self._store, self._task, self._schema = store, task, schema
        self._folder = f"answers/{task}/loose"
        self._pages, self._sealed = 0, np.zeros(0, np.uint64)
        self._loose: dict[str, list[Answer]] = {}
        self._arrived: deque[Answer] = deque()
        self._writing = Lock()

    @property
    def unsealed(self) -> int:
        return sum(map(len, [*self._loose.values()]))

    def add(self, answer: Answer) -> None:
        """Returns once it is stored. Threads that come during a write share the next one."""
        self._arrived.append(answer)
        with self._writing:
            if answers := [*self._arrived]:
                name = f"{self._folder}/{secrets.token_hex(8)}.json"
                self._store.write_json(name, {"answers": answers})
                self._loose[name] = answers
                for _ in answers:
                    self._arrived.popleft()

    def refresh(self) -> None:
        """Learn what other processes have stored. Pages come last, as a loose file may move onto one."""
        known = {*self._loose}
        names = {f"{self._folder}/{n}" for n in self._store.files.names(self._folder) if n[0] != "."}
        for name in names - known:
            if found := self._store.read_json_if_there(name):
                self._loose[name] = found["answers"]
        for name in known - names:
            del self._loose[name]
        self._catch_up()

    def has(self, ids: Sequence[str]) -> NDArray[np.bool_]:
        loose = {answer["id"] for answers in [*self._loose.values()] for answer in answers}
        return np.where([each in loose for each in ids], True, self._is_sealed(ids))

    def seal(self) -> None:
        self.refresh()
        files = self._loose.copy()
        new = list({answer["id"]: answer for answers in files.values() for answer in answers}.values())
        while new := [new[at] for at in np.flatnonzero(~self._is_sealed([each["id"] for each in new]))]:
            answers, number = new[:PAGE_ANSWERS], self._pages + 1
            notes = {"format_version": str(FORMAT_VERSION)}
            if "row" in answers[0]:
                notes["rewrites"] = write_rewrites(self._store, self._task, number, answers)
            page = pa.Table.from_pylist(answers, self._schema.with_metadata(notes))
            self._store.files.create(page_name(self._task, number), as_parquet(page))
            self._catch_up()
        for name in files:
            self._store.files.delete(name)
            self._loose.pop(name, None)

    def read(self) -> pa.Table:
        """All of them, sealed or not. Nothing is written."""
        self.refresh()
        loose = list({each["id"]: each for answers in [*self._loose.values()] for each in answers}.values())
        unsealed = pa.Table.from_pylist(loose, self._schema).filter(
            ~self._is_sealed([a["id"] for a in loose])
        )
        pages = (read_table(self._store, page_name(self._task, n + 1)) for n in range(self._pages))
        return pa.concat_tables([unsealed, *(page.cast(self._schema) for page in pages)])

    def _catch_up(self) -> None:
        found = [
            _hashes(read_table(self._store, name, ["id"])["id"].to_pylist())
            for name in _pages(self._store, self._task, self._pages + 1)
        ]
        if found:
            new = np.sort(np.concatenate(found))
            self._sealed = np.insert(self._sealed, self._sealed.searchsorted(new), new)
            self._pages += len(found)

    def _is_sealed(self, ids: Sequence[str]) -> NDArray[np.bool_]:
        return is_among(_hashes(ids), self._sealed)


def erase_answers(store: Store, ids: pa.Array) -> None:
    gone = set(ids.to_pylist())
    for task in store.files.names("answers"):
        for file in store.files.names(folder := f"answers/{task}/loose"):
            with suppress(FileNotFoundError):
                answers = [] if file[0] == "." else store.read_json(f"{folder}/{file}")["answers"]
                if not (left := [answer for answer in answers if answer["id"] not in gone]):
                    store.files.delete(f"{folder}/{file}")
                elif left != answers:
                    store.write_json(f"{folder}/{file}", {"answers": left})
        for name in _pages(store, task, 1):
            page = read_table(store, name)
            if len(others := page.filter(pc.invert(pc.is_in(page["id"], ids)))) < len(page):
                store.files.write(name, as_parquet(others))


def _pages(store: Store, task: str, first: int) -> Iterator[str]:
    return takewhile(store.files.exists, (page_name(task, number) for number in count(first)))


def _hashes(ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([xxhash.xxh3_64_intdigest(each.encode()) for each in ids], np.uint64)
