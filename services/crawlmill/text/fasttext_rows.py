"""Finds the rows of a fastText model that a text selects, and averages them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.text.buffers import Bytes, Hashes, Integers, buffers
from crawlmill.text.hashing import mix
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.lines import WHITESPACE
from crawlmill.text.lookup import MISSING, look_up

# fastText's hash is 32-bit FNV-1a over signed bytes. Run in 64 bits, it is still the low half, and the whole
# tells words apart without comparing their text.
FNV_START = np.uint64(2166136261)
FNV_PRIME = np.uint64(16777619)
NGRAM_FACTOR = np.uint64(116049371)
ENTRY_TAIL_BYTES = 10  # after a dictionary word: NUL, a count and a type


def _hash_of(word: bytes) -> np.uint64:
    state = int(FNV_START)
    for byte in word:
        state = (state ^ byte) * int(FNV_PRIME) % 2**64
    return np.uint64(state)


END_OF_LINE = _hash_of(b"</s>")
LABEL_START = _hash_of(b"__label__")
# fastText's separators, and the ASCII characters at which `str.splitlines` also breaks.
IS_SEPARATOR = np.isin(np.arange(256), list(b" \t\n\v\f\r\0\x1c\x1d\x1e"))


def mean_rows(
    texts: pa.Array, lookup: Hashes, table: NDArray[np.float32], words: int, longest_ngram: int
) -> NDArray[np.float64]:
    """For each text, read as DCLM prepares it, the mean of its rows; NaN if it selects none.

    `table` has a row for each of the dictionary's `words`, then one for each n-gram bucket.
    """
    data, offsets = buffers(pc.utf8_trim(texts, WHITESPACE))
    means = np.empty((len(texts), table.shape[1]))
    hashes = np.empty(int(np.diff(offsets).max(initial=0)) // 2 + 3, np.uint64)
    rows = np.empty(len(hashes), np.int64)
    _mean_rows(data, offsets, lookup, table, words, longest_ngram, hashes, rows, means)
    return means


@kernel
def hash_dictionary(data: Bytes, position: int, hashes: Hashes) -> int:
    """Hash a model file's dictionary entries. Returns where they end, or the file's size if it ends first."""
    for entry in range(len(hashes)):
        state = FNV_START
        while position < len(data) and data[position]:
            state = _add_byte(state, data[position])
            position += 1
        hashes[entry] = mix(state)
        position = min(position + ENTRY_TAIL_BYTES, len(data))
    return position


@kernel
def _mean_rows(
    data: Bytes,
    offsets: Integers,
    lookup: Hashes,
    table: NDArray[np.float32],
    words: int,
    longest_ngram: int,
    hashes: Hashes,
    rows: Integers,
    means: NDArray[np.float64],
) -> None:
    # Each step is a loop of its own, so that the processor overlaps the cache misses within it.
    buckets = np.uint64(len(table) - words)
    for text in range(len(means)):
        count = known = 0
        for token in range(_hash_tokens(data[offsets[text] : offsets[text + 1]], hashes)):
            state = hashes[token]
            row = look_up(lookup, mix(state))
            if row < words:  # the dictionary's later entries are labels
                rows[known] = row
                known += row != MISSING
                hashes[count] = np.int64(np.int32(state))
                count += 1
            if state == END_OF_LINE:
                break
        sums = means[text]
        sums[:] = 0
        _add_rows(table, rows[:known], sums)
        for length in range(2, min(longest_ngram, count) + 1):
            ngrams = count - length + 1
            for first in range(ngrams):
                state = hashes[first]
                for token in range(first + 1, first + length):
                    state = state * NGRAM_FACTOR + hashes[token]
                rows[first] = words + int(state % buckets)
            _add_rows(table, rows[:ngrams], sums)
            known += ngrams
        for column in range(len(sums)):
            sums[column] /= known


@helper
def _hash_tokens(text: Bytes, hashes: Hashes) -> int:
    """Hash each token that does not start as a label does, then the end of the line. Returns their number."""
    count, state = 0, FNV_START
    position, end = np.uint64(0), np.uint64(len(text))
    while position < end:
        byte = text[position]
        width = _line_break_width(text, int(position)) if byte >= 0xC2 else 0
        ends = IS_SEPARATOR[byte] | (width > 0)
        hashes[count] = state
        count += ends & (state != FNV_START)
        state = FNV_START if ends else _add_byte(state, byte)
        position += np.uint64(max(width, 1))
        if state == LABEL_START:
            state = FNV_START
            while position < end and not (
                IS_SEPARATOR[text[position]] or _line_break_width(text, int(position))
            ):
                position += np.uint64(1)
    hashes[count] = state
    count += state != FNV_START
    hashes[count] = END_OF_LINE
    return int(count) + 1


@helper
def _line_break_width(text: Bytes, at: int) -> int:
    """The bytes of a U+0085, U+2028 or U+2029 that starts here, else 0."""
    if text[at] == 0xC2 and at + 1 < len(text) and text[at + 1] == 0x85:
        return 2
    if text[at] == 0xE2 and at + 2 < len(text) and text[at + 1] == 0x80 and text[at + 2] | 1 == 0xA9:
        return 3
    return 0


@helper
def _add_rows(table: NDArray[np.float32], rows: Integers, sums: NDArray[np.float64]) -> None:
    for column in range(len(sums)):
        total = 0.0
        for row in rows:
            total += table[np.uint64(row), column]
        sums[column] += total


@helper
def _add_byte(state: np.uint64, byte: np.uint8) -> np.uint64:
    return (state ^ np.uint64(np.int64(np.int8(byte)))) * FNV_PRIME
