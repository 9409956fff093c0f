"""The order of the training sequences. It follows from the seed and a count alone, so it needs no state."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.store import Store
from crawlmill.data.dataset import require_manifest
from crawlmill.data.lots import draw
from crawlmill.data.tokens import Tokens, shard_tokens
from crawlmill.data.vocabulary import Vocabulary

PADDING = -1


@dataclass(frozen=True)
class TrainingData:
    name: str
    identity: str
    vocabulary: Vocabulary
    sizes: Sequence[int]  # the tokens of each shard
    load: Callable[[int], Tokens]
    longest: int | None = None  # of its unbroken runs of tokens


def dataset_data(store: Store, name: str) -> TrainingData:
    manifest = require_manifest(store, name)
    sizes, vocabulary = [shard["tokens"] for shard in manifest["shards"]], Vocabulary(**manifest["tokenizer"])
    load = partial(shard_tokens, store, manifest)
    return TrainingData(name, manifest["cut"], vocabulary, sizes, load, manifest.get("sequence_tokens"))


class Sequences:
    """Each pass shuffles the shards, and the sequences within each. One shard is in memory, and the next."""

    def __init__(self, data: TrainingData, context: int, seed: int) -> None:
        self._data, self._length, self._seed = data, context + 1, seed
        if data.longest and self._length > data.longest:
            remedy = f"Cut it with --sequence-tokens {self._length}, or as npy."
            raise UsageError(
                f"dataset {data.name}", f"its sequences have only {data.longest:,} tokens", remedy
            )
        self._counts = -(-np.array(data.sizes) // self._length)
        self._thread = ThreadPoolExecutor(1)
        self._loaded: dict[int, Future[Tokens]] = {}
        self._shard, self._first, self._order = 0, 0, np.zeros(0, np.intp)

    def take(self, numbers: Sequence[int]) -> NDArray[np.int64]:
        """These sequences, which must come after all that were taken before."""
        rows = np.full((len(numbers), self._length), PADDING)
        for row, number in zip(rows, numbers, strict=True):
            if number >= self._first + len(self._order):
                self._move_to(number)
            start = self._order[number - self._first] * self._length
            tokens = self._loaded[self._shard].result()[start : start + self._length]
            row[: len(tokens)] = tokens
        return rows

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _shuffled(self, count: int, purpose: str) -> NDArray[np.intp]:
        return draw(np.arange(count), purpose, self._seed).argsort()

    def _shard_at(self, turn: int) -> int:
        return int(self._shards(turn // len(self._counts))[turn % len(self._counts)])

    def _shards(self, epoch: int) -> NDArray[np.intp]:
        return self._shuffled(len(self._counts), f"shards {epoch}")

    def _move_to(self, number: int) -> None:
        epoch, within = divmod(number, int(self._counts.sum()))
        counts = self._counts[self._shards(epoch)]
        place = int(counts.cumsum().searchsorted(within, "right"))
        turn, self._first = epoch * len(counts) + place, number - within + int(counts[:place].sum())
        self._order = self._shuffled(counts[place], f"sequences {turn}")
        self._shard, coming = self._shard_at(turn), self._shard_at(turn + 1)
        self._loaded = {
            shard: self._loaded.get(shard) or self._thread.submit(self._data.load, shard)
            for shard in dict.fromkeys([self._shard, coming])
        }
