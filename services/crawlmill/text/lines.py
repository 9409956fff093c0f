"""The lines of a batch of texts as one array. Text `i` has the lines from `firsts[i]` to `firsts[i + 1]`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.text.buffers import Integers, buffers, from_buffers
from crawlmill.text.scan import NEWLINE

WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # the last is U+3000


def split_lines(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """The lines and `firsts`. Each line keeps its newline, so no text is copied."""
    data, offsets = buffers(texts)
    after_newlines = np.flatnonzero(data[offsets[0] : offsets[-1]] == NEWLINE) + offsets[0] + 1
    places = after_newlines.searchsorted(offsets, side="right")
    return from_buffers(data, np.insert(after_newlines, places, offsets)), places + np.arange(len(offsets))


def join_lines(lines: pa.Array, firsts: Integers, keeps: NDArray[np.bool_]) -> pa.Array:
    """The texts that the kept lines make."""
    data, offsets = buffers(lines.filter(keeps))
    return from_buffers(data, offsets[_running_total(keeps)[firsts]])


def sum_by_text(values: Integers | NDArray[np.bool_], firsts: Integers) -> Integers:
    return np.diff(_running_total(values)[firsts])


def _running_total(values: Integers | NDArray[np.bool_]) -> Integers:
    return np.concatenate([[0], np.cumsum(values)])
