"""Repeated n-grams as FineWeb measures them: over given tokens, and without the first occurrence."""

import numpy as np

from crawlmill.text.buffers import Integers
from crawlmill.text.hashing import GOLDEN_RATIO, mix
from crawlmill.text.kernel import kernel
from crawlmill.text.tally import SALT, table_bits, tally


def measure_later_repeats(
    ids: Integers, lengths: Integers, firsts: Integers, max_n: int
) -> tuple[Integers, Integers]:
    """In characters, by n and text: the top n-gram with its spaces times its count, and all repeats without overlap."""
    top, repeated = np.zeros((2, max_n + 1, len(firsts) - 1), np.int64)
    before, room = np.append(0, lengths.cumsum()), int(np.diff(firsts).max(initial=0)) + 1
    _measure(ids, before, firsts, room, SALT, top, repeated)
    return top, repeated


@kernel
def _measure(
    ids: Integers,
    before: Integers,
    firsts: Integers,
    room: int,
    salt: np.uint64,
    top: Integers,
    repeated: Integers,
) -> None:
    keys, occurrences = np.empty(room, np.uint64), np.empty(room, np.int64)
    table = np.empty(1 << table_bits(room), np.int32)
    for place in range(len(firsts) - 1):
        first, words = firsts[place], firsts[place + 1] - firsts[place]
        for at in range(words):
            keys[at] = mix(np.uint64(ids[first + at] + 1))
        for n in range(2, min(len(top), words + 1)):
            count, best, resume, seen = words - n + 1, 0, 0, {np.uint64(0)}
            for at in range(count):
                keys[at] = mix(keys[at] * GOLDEN_RATIO + np.uint64(ids[first + at + n - 1]))
            tally(keys, count, salt, table, occurrences)
            for at in range(count):
                best = at if occurrences[at] > occurrences[best] else best
                if at >= resume and occurrences[at] > 1:
                    if keys[at] in seen:
                        repeated[n, place] += before[first + at + n] - before[first + at]
                        resume = at + n
                    seen.add(keys[at])
            top[n, place] = (before[first + best + n] - before[first + best] + n - 1) * occurrences[best]
