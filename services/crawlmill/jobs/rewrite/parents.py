"""Decides which documents are rewritten next."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import pick, with_text
from crawlmill.jobs.asking import as_documents
from crawlmill.jobs.rewrite import guide
from crawlmill.stages.annotator.pages import Document
from crawlmill.stages.annotator.rewriting import COLUMNS

CANDIDATES = 10  # for each rewrite, that the guide may choose from
MOST_AT_ONCE = 100_000

Outcome = tuple[float, int, int]
"""A rewrite's score, its tokens, and the tokens generated for it. An unusable one has none of its own."""


class Parents:
    """Random documents, or after a pilot mostly those that the guide expects most of."""

    def __init__(self, corpus: Corpus, wanted: Mixture, seed: int, is_guided: bool, is_skimmed: bool) -> None:
        self._corpus, self._wanted, self._seed, self._is_guided = corpus, wanted, seed, is_guided
        self._is_skimmed = is_skimmed  # the guide has taken some, so what it left is no fair sample
        # A rewrite keeps its source's input columns, but gets labels of its own.
        self._unlabelled = replace(
            corpus, members={n: replace(m, labels=[]) for n, m in corpus.members.items()}
        )
        self.outcomes: dict[str, Outcome] = {}  # by the source's id. The caller adds them.

    def documents(self, expected: int, done: pa.Array) -> Iterator[Document]:
        """Until the pool has no more. `expected` only sizes the rounds and the set of candidates."""
        size = (expected + len(done)) * (CANDIDATES if self._is_guided else 1)
        while True:
            candidates = pick(self._corpus, self._wanted, size, self._seed, guide.COLUMNS)
            is_open = ~pc.is_in(candidates["id"], done).to_numpy()
            yield from self._rounds(candidates, is_open, expected, len(done))
            if len(candidates) < size:
                return
            done, size = pa.concat_arrays([done, candidates["id"].combine_chunks()]), 2 * size

    def _rounds(self, candidates: pa.Table, is_open: np.ndarray, left: int, begun: int) -> Iterator[Document]:
        ids = (each.encode() for each in candidates["id"].to_pylist())
        is_reserved = np.fromiter(map(xxhash.xxh32_intdigest, ids), float) < guide.RANDOM_SHARE * 2**32
        while len(places := np.flatnonzero(is_open)):
            # Each round is half of all before it, so the guide is refitted often while it still learns.
            count = min(max(guide.PILOT - begun, begun // 2, 16), max(left, 16 + begun // 20), MOST_AT_ONCE)
            if self._is_guided and begun >= guide.PILOT and len(self.outcomes) >= guide.PILOT // 2:
                self._is_skimmed, other = True, "guided"
                taken = self._mixed(
                    candidates, places[is_reserved[places]], places[~is_reserved[places]], count
                )
            else:  # past the pilot, only a few while its answers are under way
                taken = places[: (count if begun < guide.PILOT else 16) if self._is_guided else MOST_AT_ONCE]
                other = "leftover" if self._is_skimmed else "random"
            ways = pa.array(np.where(is_reserved[taken], "random", other))
            is_open[taken], begun, left = False, begun + len(taken), left - len(taken)
            entries = candidates.select(["row", "id", "tokens"]).take(taken).append_column("chosen", ways)
            yield from as_documents(with_text(self._unlabelled, entries, COLUMNS))

    def _mixed(
        self, candidates: pa.Table, reserved: np.ndarray, others: np.ndarray, count: int
    ) -> np.ndarray:
        """The guide never sees the `reserved`. They are spread evenly, wherever the budget may end."""
        chosen = reserved[: max(ceil(count * guide.RANDOM_SHARE), count - len(others))]
        guided = others[np.argsort(-self._promise(candidates)[others], kind="stable")][: count - len(chosen)]
        turns = np.concatenate([np.arange(len(each)) / max(len(each), 1) for each in (chosen, guided)])
        return np.concatenate([chosen, guided])[np.argsort(turns, kind="stable")]

    def _promise(self, candidates: pa.Table) -> guide.Values:
        places = pc.index_in(pa.array([*self.outcomes], candidates["id"].type), candidates["id"])
        known = np.array([*self.outcomes.values()], float)[places.is_valid().to_numpy(zero_copy_only=False)]
        if not len(known):
            return np.zeros(len(candidates))
        return guide.Guide(candidates).promise(places.drop_null().to_numpy(), *known.T)
