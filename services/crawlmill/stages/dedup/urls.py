"""Finds URLs that were seen before, in the same filter as the n-grams."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from crawlmill.stages.dedup.filter import GrowingFilter

_KEYS = 4  # for each URL. A new one is taken for an old one only if the filter errs on all of them.
_NOISE = re.compile(r"https?://(www\.)?|\?(utm_|ref|feed).*")  # as C4 has it


def admit_urls(bloom: GrowingFilter, urls: pa.Array) -> NDArray[np.bool_]:
    """Flags the repeats. A missing URL is none."""
    has_url = np.array([bool(url) for url in urls.to_pylist()], np.bool_)
    names = urls.filter(has_url).to_pylist()
    if bloom.settings.urls == "normalized":
        names = [_NOISE.sub("", url).rstrip("/") for url in names]
    keys = np.array(
        [xxh3_64_intdigest(name.encode(), seed) for name in names for seed in range(_KEYS)], np.uint64
    )
    places, is_repeat = np.arange(len(names) + 1), has_url.copy()
    is_repeat[has_url] = bloom.admit(keys, places * _KEYS, places) == _KEYS
    return is_repeat
