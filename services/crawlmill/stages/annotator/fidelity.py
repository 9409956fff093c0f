"""How much a rewrite and its source are about the same things: the cosine of their rarer words."""

import math
import re
from collections import Counter
from functools import cache

import orjson

from crawlmill.models.fetch import GPT_NEOX, fetch

_COMMON_RANKS = 600  # such words say nothing of a subject
_STEM_LETTERS = 6
_WORD = re.compile(r"[\u3040-\u9fff]|\w{2,}")  # Chinese and Japanese have no spaces


@cache
def word_ranks() -> dict[str, int]:
    """A byte-pair vocabulary lists words by how common they are, so it serves as a table of frequencies."""
    vocabulary = orjson.loads(fetch(GPT_NEOX).read_bytes())["model"]["vocab"]
    return {token[1:]: rank for token, rank in vocabulary.items() if token.startswith("Ġ")}


def fidelity(source: str, rewrite: str) -> float:
    """From 0 to 1. It sees a changed subject or mostly new matter, but not a changed fact."""
    first, second = _weights(source), _weights(rewrite)
    lengths = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(weight * second.get(stem, 0) for stem, weight in first.items()) / lengths if lengths else 0


def _weights(text: str) -> dict[str, float]:
    ranks, counts, rarities = word_ranks(), Counter[str](), dict[str, float]()
    for word, count in Counter(_WORD.findall(text.lower())).items():
        if (rank := ranks.get(word, 50_000)) > _COMMON_RANKS:
            stem = word.removesuffix("s")[:_STEM_LETTERS]
            counts[stem] += count
            rarities[stem] = max(rarities.get(stem, 0), math.log(rank / _COMMON_RANKS))
    return {stem: (1 + math.log(count)) * rarities[stem] for stem, count in counts.items()}
