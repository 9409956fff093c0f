"""The documents of a batch that no rule has dropped yet."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.rows import kept, revise, with_extras
from crawlmill.text.buffers import buffers, from_buffers


class Survivors:
    """Rules read and replace `texts`, and call `drop`. The table is rebuilt only once, by `revised`."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self._urls, self._texts = kept(rows, "url"), kept(rows, "text")
        self._size = len(self._texts)
        self._places = np.arange(self._size)  # among the rows that came in kept
        self._text_places = self._places  # `_texts` sheds dropped documents only when it is next read
        self._is_edited = False
        self._columns: dict[str, NDArray[Any]] = {}
        self._values: dict[str, NDArray[Any]] = {}
        self.draws = 0  # samples taken so far. Each takes another seed.

    @property
    def urls(self) -> pa.Array:
        return self._urls if len(self) == self._size else self._urls.take(self._places)

    @property
    def texts(self) -> pa.Array:
        if len(self._texts) > len(self):
            self._texts = self._texts.take(self._text_places.searchsorted(self._places))
            self._text_places = self._places
        return self._texts

    @texts.setter
    def texts(self, edited: pa.Array) -> None:
        self._texts, self._text_places, self._is_edited = edited, self._places, True

    def __len__(self) -> int:
        return len(self._places)

    def note(self, column: str, values: Iterable[str | None], which: Any = slice(None)) -> None:
        """Set a column of the survivors, or of those that `which` indexes."""
        self._columns.setdefault(column, np.full(self._size, None))[self._places[which]] = list(values)

    def remember(self, key: str, values: Iterable[object]) -> None:
        """For later steps, and as a column in `extra`."""
        self._values.setdefault(key, np.full(self._size, None))[self._places] = np.fromiter(values, object)

    def recall(self, key: str) -> list[Any]:
        """What an earlier step remembered, or else the input's column of that name."""
        if key in self._values:
            return list(self._values[key][self._places])
        extras = kept(self._rows, "extra").take(self._places).to_pylist()
        return [json.loads(extra or "{}").get(key) for extra in extras]

    def drop(self, reason: str, details: Mapping[int, str]) -> NDArray[np.bool_]:
        """Drop the survivors at the places given, and return which ones stay."""
        stays = np.ones(len(self), np.bool_)
        if details:
            which = list(details)
            self.note("dropped_by", [reason] * len(which), which)
            self.note("drop_detail", details.values(), which)
            stays[which] = False
            self._places = self._places[stays]
        return stays

    def drop_where(
        self, reason: str, fails: NDArray[np.bool_], describe: Callable[[int], str]
    ) -> NDArray[np.bool_]:
        return self.drop(reason, {place: describe(place) for place in np.flatnonzero(fails).tolist()})

    def revised(self) -> pa.Table:
        if self._values:
            values = {key: each.tolist() for key, each in self._values.items()}
            self._columns["extra"] = with_extras(kept(self._rows, "extra"), values)
        if not self._is_edited:
            return revise(self._rows, **self._columns)
        # An empty text stands in for each document that was shed, so nothing is copied.
        data, offsets = buffers(self._texts)
        texts = from_buffers(data, offsets[self._text_places.searchsorted(np.arange(self._size + 1))])
        return revise(self._rows, text=texts, **self._columns)


Step = Callable[[Survivors], None]
