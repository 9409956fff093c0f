"""Repeatable chance, and scores as ranks: whole numbers of which the lowest comes first."""

import numpy as np
import xxhash
from numpy.typing import NDArray

from crawlmill.data.mixture import Quality

Ranks = NDArray[np.uint64]
Scores = NDArray[np.floating]

LAST = 2**64 - 1


def scramble(values: NDArray[np.integer]) -> Ranks:
    """SplitMix64's finaliser, which is one-to-one."""
    mixed = values.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def draw(values: NDArray[np.integer], purpose: str, seed: int = 0) -> Ranks:
    return scramble(values.astype(np.uint64) ^ np.uint64(xxhash.xxh3_64_intdigest(purpose.encode(), seed)))


def by_score(scores: Scores, lots: Ranks) -> Ranks:
    """The highest first. Lots decide between equal scores, and alone where there is none (NaN)."""
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.uint32)  # adding zero clears its sign
    falling = np.where(bits >> 31, bits, bits ^ np.uint32(0x7FFFFFFF)).astype(np.uint64)
    return np.where(
        np.isnan(scores), lots | np.uint64(0xFF8 << 52), falling << np.uint64(32) | lots >> np.uint64(32)
    )


def taking_order(scores: Scores, rows: NDArray[np.int64], rule: Quality, seed: int) -> Ranks:
    lots = draw(rows, "order", seed)
    if rule.order == "random":
        return lots
    if rule.temperature:
        uniform = ((lots >> np.uint64(12)) + 0.5) / 2**52
        scores = scores - rule.temperature * np.log(-np.log(uniform))  # Gumbel noise
    return by_score(scores, lots)


def is_among(values: Ranks, ordered: Ranks) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(values), bool)
    found: NDArray[np.bool_] = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found
