"""Measures how much of a text its repeated word n-grams take up."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from crawlmill.text.buffers import Bytes, Hashes, Integers, buffers
from crawlmill.text.hashing import GOLDEN_RATIO, mix
from crawlmill.text.kernel import helper, kernel
from crawlmill.text.tally import SALT, table_bits, tally
from crawlmill.text.words import split_words


class Repetition(NamedTuple):
    """In characters of words that start with a letter or digit. Row `n` of a table is for n-grams, from 2."""

    characters: Integers
    top: Integers  # the most frequent repeated n-gram's length times its count; ties go to the longest
    repeated: Integers  # the words that lie in any occurrence of a repeated n-gram


def measure_repetition(texts: pa.Array, max_n: int) -> Repetition:
    data, offsets = buffers(texts)
    top, repeated = np.zeros((2, max_n + 1, len(texts)), np.int64)
    room = int(np.diff(offsets).max(initial=0)) + 1
    return Repetition(_measure(data, offsets, room, SALT, top, repeated), top, repeated)


def count_unicode_words(texts: pa.Array, alnum_only: bool) -> Integers:
    """Of the words as `split_words` finds them."""
    data, offsets = buffers(texts)
    return _count_unicode_words(data, offsets, alnum_only, int(np.diff(offsets).max(initial=0)) + 1)


@kernel
def _count_unicode_words(data: Bytes, offsets: Integers, alnum_only: bool, room: int) -> Integers:
    counts, hashes = np.empty(len(offsets) - 1, np.int64), np.empty(room, np.uint64)
    lengths, starts = np.empty(room, np.int64), np.empty(room, np.int64)
    for place in range(len(counts)):
        counts[place] = split_words(
            data, offsets[place], offsets[place + 1], alnum_only, hashes, lengths, starts
        )
    return counts


@kernel
def _measure(
    data: Bytes, offsets: Integers, room: int, salt: np.uint64, top: Integers, repeated: Integers
) -> Integers:
    characters = np.empty(len(offsets) - 1, np.int64)
    words, keys = np.empty(room, np.uint64), np.empty(room, np.uint64)
    before, firsts, occurrences = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    table = np.empty(1 << table_bits(room), np.int32)
    for place in range(len(characters)):
        count = split_words(data, offsets[place], offsets[place + 1], True, words, before, firsts)
        total = 0
        for word in range(count):  # `before` turns from lengths into the characters before each word
            before[word], total = total, total + before[word]
            keys[word], firsts[word] = words[word], word
        characters[place] = before[count] = total
        # An n-gram can repeat only where its first n - 1 words do, so each round has fewer candidates.
        candidates = count
        for n in range(2, len(top)):
            candidates = _lengthen(keys, firsts, candidates, words, count, n)
            tally(keys, candidates, salt, table, occurrences)
            candidates = _keep_repeated(keys, firsts, occurrences, candidates)
            top[n, place], repeated[n, place] = _coverage(firsts, occurrences, candidates, before, n)
    return characters


@helper
def _lengthen(keys: Hashes, firsts: Integers, candidates: int, words: Hashes, count: int, n: int) -> int:
    """Add the n-th word to each candidate's key. The last candidate may have none, and then goes."""
    if candidates and firsts[candidates - 1] + n > count:
        candidates -= 1
    for index in range(candidates):
        keys[index] = mix(keys[index] * GOLDEN_RATIO + words[firsts[index] + n - 1])
    return candidates


@helper
def _keep_repeated(keys: Hashes, firsts: Integers, occurrences: Integers, candidates: int) -> int:
    kept = 0
    for index in range(candidates):
        keys[kept], firsts[kept], occurrences[kept] = keys[index], firsts[index], occurrences[index]
        kept += occurrences[index] > 1
    return kept


@helper
def _coverage(
    firsts: Integers, occurrences: Integers, count: int, before: Integers, n: int
) -> tuple[int, int]:
    top_count = top_length = covered = covered_to = 0
    for index in range(count):
        begin, end = before[firsts[index]], before[firsts[index] + n]
        if occurrences[index] > top_count or (occurrences[index] == top_count and end - begin > top_length):
            top_count, top_length = occurrences[index], end - begin
        covered += end - max(begin, covered_to)
        covered_to = end
    return top_count * top_length, covered
