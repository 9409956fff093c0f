"""The `dedup` section of a recipe. The defaults are those of DCLM's BFF run."""

from typing import Literal

from pydantic import Field

from crawlmill.core.settings import Settings, unless_default

REMEMBERED = "existing_corpus"  # the fate of every record under `remember_only`


class DedupSettings(Settings):
    ngram_tokens: int = Field(13, ge=1, le=1000)  # a shorter paragraph is never cut
    threshold: float = Field(0.8, ge=0, le=1)  # a duplicate has more than this share of n-grams seen before
    # For one n-gram, with the filter at its fullest.
    false_positive_rate: float = Field(0.01, ge=1e-6, le=0.1)
    memory_mib: int = Field(4096, ge=1, le=1 << 20)  # beyond it, the oldest n-grams are forgotten
    urls: Literal["exact", "normalized"] | None = unless_default(None)  # only a URL's first document stays
    remember_only: bool = unless_default(False)  # every document is dropped, and its later copies with it
