"""Learns from the rewrites so far which sources yield keepers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.ranks import ranks

COLUMNS = ("quality", "topic_id", "format_id")
PILOT = 200  # random sources, before any is chosen
RANDOM_SHARE = 0.2  # after that. They keep the comparison fair, and the guide from trusting itself.
_SHRINKAGE = 20.0  # a topic counts for half once it has had so many rewrites
_CLASSES = 25  # of a built-in taxonomy, and none

Values = NDArray[np.float64]


class Guide:
    """A ridge regression on what the pool knows of a source. No text is read."""

    def __init__(self, candidates: pa.Table) -> None:
        quality, length = (ranks(pc.fill_null(candidates[n], 0).to_numpy()) for n in ("quality", "tokens"))
        self._numbers = np.column_stack([quality, quality**4, length, (2 * length - 1) ** 2]).astype(
            np.float32
        )
        self._classes = np.column_stack(
            [pc.fill_null(candidates[n], _CLASSES - 1).to_numpy() for n in COLUMNS[1:]]
        )

    def promise(self, places: NDArray[np.intp], scores: Values, kept: Values, generated: Values) -> Values:
        """For every candidate, given those at `places`, whose rewrites had these scores and token counts.

        Only a tenth are keepers, so a near miss must count too: worth rises steeply with the rank of a score.
        """
        worth = np.where(kept > 0, ranks(np.nan_to_num(scores, nan=-np.inf)) ** 4, 0) * kept
        # What a rewrite gave, less what its tokens would have given when spent on any other source.
        gain = worth - generated * worth.sum() / max(generated.sum(), 1)
        onehot = np.eye(_CLASSES, dtype=np.float32)[self._classes[places]].reshape(len(places), -1)
        features = np.hstack([4 * self._numbers[places], onehot])
        features -= features.mean(axis=0)
        gram = features.T @ features + _SHRINKAGE * np.eye(features.shape[1])
        slopes, by_topic, by_format = np.split(np.linalg.solve(gram, features.T @ gain), [4, 4 + _CLASSES])
        promise: Values = 4 * self._numbers @ slopes + by_topic[self._classes[:, 0]]
        promise += by_format[self._classes[:, 1]]
        return promise
