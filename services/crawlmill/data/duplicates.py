"""Finds exact and near copies across all the documents that a mixture may take.

Shared keys only bring candidates together. A document is left out only if it is itself like one that
stays, so a chain of small differences never joins unlike documents. The best of each kind stays, unless a
held-out or used one stands for it.
"""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.errors import CrawlmillError
from crawlmill.data.cutoffs import Numbers
from crawlmill.data.lots import LAST, Ranks, scramble
from crawlmill.data.mixture import NearDuplicates
from crawlmill.data.signatures import Bytes, as_matrix
from crawlmill.data.spill import Tables, sort
from crawlmill.data.survey import Fate, Fates, Survey

SORTED_KEYS = 1_000_000
COMPARED_KEYS = 500_000
_MOST_DOCUMENTS = 2**32 - 2
_TAKE_PART = np.isin(np.arange(len(Fate)), [Fate.OPEN, Fate.HOLDOUT, Fate.USED])
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def mark_duplicates(survey: Survey, near: NearDuplicates | None, rows: int, scratch: Path | None) -> None:
    if len(survey.fates) > _MOST_DOCUMENTS:
        cause = f"it has more than {_MOST_DOCUMENTS:,} documents"
        raise CrawlmillError("the pool", cause, "Mix fewer stores at once, or set duplicates to null.")
    links = np.zeros(len(survey.fates) + 1, np.uint32)
    _link_sharers(survey, links, scratch)
    if not links.any():
        return
    from crawlmill.text import copies  # most small pools have no pair, and so need no kernel

    copies.flatten(links)
    needed = math.ceil(near.similarity * near.bands * near.rows) if near else 0
    step = COMPARED_KEYS // (near.bands + 1 if near else 1)
    keys = {"group": (0, len(links)), "standing": (0, LAST), "row": (0, rows)}
    carried: list[pa.Table] = []  # the originals so far of a group that goes on
    for ordered in sort(_candidates(survey, links[1:]), keys, scratch):
        for start in range(0, len(ordered), step):
            table = pa.concat_tables([*carried, ordered[start : start + step]]).combine_chunks()
            groups, places = table["group"].to_numpy(), table["place"].to_numpy()
            signatures = as_matrix(table["minhash"].chunk(0)).copy()
            verdicts = copies.find_copies(
                _keys(table, signatures, near),
                signatures,
                needed,
                table["id_hash"].to_numpy().copy(),
                table["parent_hash"].to_numpy().copy(),
                survey.fates[places] != Fate.OPEN,
            )
            survey.fates[places[verdicts == copies.EXACT]] = Fate.EXACT_DUPLICATE
            survey.fates[places[verdicts == copies.NEAR]] = Fate.NEAR_DUPLICATE
            carried = [table.filter((groups == groups[-1]) & (verdicts == copies.ORIGINAL))]


def _keys(table: pa.Table, signatures: Bytes, near: NearDuplicates | None) -> Ranks:
    """A row for each document: its text's hash, and then a key for each band."""
    bands = [_band_keys(signatures.reshape(-1, near.rows)).reshape(len(table), -1)] if near else []
    return np.hstack([table["text_hash"].to_numpy().view(np.uint64)[:, None], *bands])


def _band_keys(bands: Bytes) -> Ranks:
    """Their high bits are well mixed."""
    rows = bands.shape[1]
    words = (np.pad(bands, [(0, 0), (0, -rows % 8)]) if rows % 8 else bands).view("<u8")
    keys: Ranks = (words[:, 0] ^ scramble(words[:, 1]) if rows > 8 else words[:, 0]) * _GOLDEN_RATIO
    return keys


def _link_sharers(survey: Survey, links: NDArray[np.uint32], scratch: Path | None) -> None:
    """Connect all documents that share a key. The order in which that happens makes no difference."""
    linking = Lock()

    def link(some: list[Iterable[Ranks]]) -> None:
        with tempfile.TemporaryFile(dir=scratch) as file:  # writing over it is quicker than a new one
            for left, right in chain.from_iterable(_sharing(keys, survey.fates, file) for keys in some):
                from crawlmill.text import copies

                with linking:
                    copies.link(links, left + 1, right + 1)

    texts = (table["text_hash"].to_numpy().view(np.uint64) for table in survey.likeness)
    bands = (map(_band_keys, survey.signatures.band(band)) for band in range(survey.signatures.bands))
    every: list[Iterable[Ranks]] = [texts, *bands]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(link, [every[::2], every[1::2]]))


def _sharing(chunks: Iterable[Ranks], fates: Fates, file: BinaryIO) -> Iterator[tuple[Numbers, Numbers]]:
    """Places of documents that share a key, enough to connect all that do.

    A key's low bits give way to the document's place, because plain integers sort ten times as fast as
    pairs. Runs of keys go to the file sorted, and come back a range of their high bits at a time.
    """
    range_bits, place_bits = (len(fates) // SORTED_KEYS).bit_length(), len(fates).bit_length()
    edges = np.array([number << 64 - range_bits for number in range(1, 1 << range_bits)], np.uint64)
    written, first = [], 0
    file.seek(0)
    for keys in _in_runs(chunks):
        size = len(keys)
        places, bits = np.flatnonzero(_TAKE_PART[fates[first : first + size]]), size.bit_length()
        keys = keys if len(places) == size else keys[places]
        keys &= np.uint64(LAST << bits & LAST)
        keys |= places.view(np.uint64)
        keys.sort()
        written.append((first, bits, file.tell() + 8 * np.r_[0, keys.searchsorted(edges), len(keys)]))
        file.write(keys.data)
        first += size
    file.flush()
    widest = max((bits for _, bits, _ in written), default=0)
    key_mask = np.uint64(LAST << max(place_bits, widest + range_bits) & LAST)
    for number in range(1 << range_bits):
        spans = [(first, bits, int(at[number]), int(at[number + 1])) for first, bits, at in written]
        keys, filled = np.empty(sum(stop - start for *_, start, stop in spans) // 8, np.uint64), 0
        for first, bits, start, stop in spans:
            read = np.frombuffer(os.pread(file.fileno(), stop - start, start), np.uint64)
            part = keys[filled : filled + len(read)]
            part[:] = read << np.uint64(range_bits) & key_mask
            part |= (read & np.uint64((1 << bits) - 1)) + np.uint64(first)
            filled += len(read)
        keys.sort()
        if len(same := np.flatnonzero(keys[1:] ^ keys[:-1] < 1 << place_bits)):
            mask = np.uint64((1 << place_bits) - 1)
            yield (keys[same] & mask).view(np.int64), (keys[same + 1] & mask).view(np.int64)


def _in_runs(chunks: Iterable[Ranks]) -> Iterator[Ranks]:
    """Each run is read once for each range, so there should be few."""
    waiting: list[Ranks] = []
    for keys in chunks:
        waiting.append(keys)
        if sum(map(len, waiting)) >= SORTED_KEYS:
            yield np.concatenate(waiting)
            waiting = []
    if waiting:
        yield np.concatenate(waiting)


def _candidates(survey: Survey, groups: NDArray[np.uint32]) -> Tables:
    first = 0
    for number, (table, fates) in enumerate(survey.chunks(survey.likeness)):
        places = np.flatnonzero(groups[first : first + len(table)])
        standing = table["standing"].to_numpy()[places] * (fates[places] == Fate.OPEN)
        found = table.drop_columns("standing").take(places).append_column("standing", [standing])
        found = found.append_column("minhash", survey.signatures.of(number, places))
        places += first
        yield found.append_column("place", [places]).append_column("group", [groups[places].astype(np.int64)])
        first += len(table)
