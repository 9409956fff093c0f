"""Paragraphs as DCLM's dedup sees them: each runs from one newline, inclusive, to the next."""

import numpy as np

from crawlmill.text.buffers import Bytes, Flags, Hashes, Integers
from crawlmill.text.hashing import GOLDEN_RATIO, mix
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.scan import NEWLINE, find_byte
from crawlmill.text.words import split_words


@kernel
def hash_paragraphs(data: Bytes, offsets: Integers, n: int) -> tuple[Hashes, Integers, Integers, Integers]:
    """A key for each n-gram of each paragraph. Paragraphs of fewer than `n` tokens are passed over.

    Also returns where each paragraph's keys start, where each text's paragraphs start, and each paragraph's
    span of bytes within its text.
    """
    size = offsets[-1] - offsets[0]
    keys = np.empty(size, np.uint64)  # pages that stay untouched take no memory
    first_keys = np.empty(size // n + 1, np.int64)
    spans = np.empty((size // n, 2), np.int64)
    first_paragraphs = np.empty(len(offsets), np.int64)
    hashes, unused = np.empty(size, np.uint64), np.empty(size, np.int64)
    count = first_keys[0] = first_paragraphs[0] = 0
    for text in range(len(offsets) - 1):
        start, end = offsets[text], offsets[text + 1]
        while start < end:
            stop = find_byte(data, start + 1, end, NEWLINE)
            tokens = split_words(data, start, stop, False, hashes, unused, unused)
            if tokens >= n:
                _hash_ngrams(hashes[:tokens], n, keys[first_keys[count] :])
                spans[count, 0], spans[count, 1] = start - offsets[text], stop - offsets[text]
                first_keys[count + 1] = first_keys[count] + tokens - n + 1
                count += 1
            start = stop
        first_paragraphs[text + 1] = count
    return keys[: first_keys[count]], first_keys[: count + 1], first_paragraphs, spans[:count]


@helper
def _hash_ngrams(hashes: Hashes, n: int, keys: Hashes) -> None:
    """A polynomial over a sliding window, so that each step costs the same for any `n`."""
    window, oldest_weight = np.uint64(0), np.uint64(1)
    for index in range(n - 1):
        window = window * GOLDEN_RATIO + hashes[index]
        oldest_weight *= GOLDEN_RATIO
    newest = hashes[n - 1 :]
    for index in range(len(newest)):
        window = window * GOLDEN_RATIO + newest[index]
        keys[index] = mix(window)
        window -= hashes[index] * oldest_weight


@kernel
def cut_paragraphs(
    data: Bytes, offsets: Integers, first_paragraphs: Integers, spans: Integers, is_cut: Flags
) -> tuple[Bytes, Integers]:
    """The texts without the flagged spans of `hash_paragraphs`."""
    new_data, new_offsets = np.empty(offsets[-1] - offsets[0], np.uint8), np.empty(len(offsets), np.int64)
    size = new_offsets[0] = 0
    for text in range(len(offsets) - 1):
        start = offsets[text]
        for paragraph in range(first_paragraphs[text], first_paragraphs[text + 1]):
            if is_cut[paragraph]:
                size += _copy(data[start : offsets[text] + spans[paragraph, 0]], new_data[size:])
                start = offsets[text] + spans[paragraph, 1]
        size += _copy(data[start : offsets[text + 1]], new_data[size:])
        new_offsets[text + 1] = size
    return new_data, new_offsets


@helper
def _copy(source: Bytes, target: Bytes) -> int:
    for index in range(len(source)):
        target[index] = source[index]
    return len(source)
