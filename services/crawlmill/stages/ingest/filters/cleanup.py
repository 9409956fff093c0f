"""Steps 6 and 7: delete addresses from the text, and shorten runs of newlines."""

from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.stages.ingest.filters.lists import built_in_list
from crawlmill.stages.ingest.filters.settings import CleanupSettings
from crawlmill.stages.ingest.filters.survivors import Survivors
from crawlmill.text.addresses import DOMAINS, IPV4, KEEP, remove_addresses
from crawlmill.text.buffers import Integers, buffers, from_buffers
from crawlmill.text.terms import Terms

# Python's regular expressions ignore case by these equalities too, which `str.lower` lacks.
_CASE_ALIASES = str.maketrans("İıſ", "iis")


class Cleanup:
    def __init__(self, settings: CleanupSettings, dclm_defects: bool) -> None:
        self._settings, self._dclm_defects = settings, dclm_defects
        names = built_in_list("tlds.txt")
        self._tlds = Terms(names)
        self._longest_tld = max(map(len, names))
        self._tlds_by_start = {
            start: tuple(group) for start, group in groupby(sorted(names), lambda n: n[:2])
        }

    def __call__(self, survivors: Survivors) -> None:
        texts = survivors.texts
        if self._settings.remove_urls:
            for kinds in (self._first_pass(texts), np.full(len(texts), IPV4)):
                texts = from_buffers(*remove_addresses(*buffers(texts), kinds, self._tlds.index))
        if longest := "\n" * (self._settings.max_newlines or 0):
            texts = pc.replace_substring_regex(texts, f"{longest}\n+", longest)
        survivors.texts = texts
        is_empty = pc.binary_length(survivors.texts).to_numpy() == 0
        survivors.drop_where("empty_after_cleanup", is_empty, lambda _: "no text is left")

    def _first_pass(self, texts: pa.Array) -> Integers:
        """DCLM looks for domains only in a text that happens to begin like a top-level domain."""
        if not self._dclm_defects:
            return np.full(len(texts), DOMAINS)
        heads = pc.utf8_slice_codeunits(texts, 0, self._longest_tld).to_pylist()
        return np.array([DOMAINS if self._begins_like_tld(head) else KEEP for head in heads], np.int64)

    def _begins_like_tld(self, head: str) -> bool:
        head = head.translate(_CASE_ALIASES).lower()
        return head.startswith(self._tlds_by_start.get(head[:2], ()))
