"""Ranks, and their correlation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def ranks(values: ArrayLike) -> NDArray[np.float64]:
    """From 0 to 1. Equal values share the mean of theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    shared: NDArray[np.float64] = (counts.cumsum() - counts / 2)[places] / max(len(places), 1)
    return shared


def spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    """None where either side has fewer than two values."""
    both = ranks(first), ranks(second)
    return float(np.corrcoef(*both)[0, 1]) if len(both[0]) and all(map(np.ptp, both)) else None
