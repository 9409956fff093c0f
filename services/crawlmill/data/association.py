"""How far two labelings go together, by tokens, as WebOrganizer measures it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from pathlib import Path

from crawlmill.core.errors import UsageError
from crawlmill.core.store import PathName, Store
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.mixture_files import load_mixture
from crawlmill.data.name_checks import check_names
from crawlmill.data.strata import find_strata


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    share: float
    npmi: float  # 1: only ever together; 0: independent. A pair that never occurs would have -1.


@dataclass(frozen=True)
class Association:
    columns: tuple[str, str]
    nmi: float
    pairs: list[Pair]  # the highest NPMI first


def compare_columns(place: PathName, first: str, second: str) -> Association:
    """In a store's pool, or in the cells of a mixture file."""
    if Path(place).is_file():
        return _associate(first, second, ((cell.labels, cell.weight) for cell in load_mixture(place).cells))
    corpus, mixture = (
        Corpus.open(Store.open(place), {}),
        Mixture(weights={first: "natural", second: "natural"}),
    )
    check_names(corpus, mixture, strata := find_strata(corpus, mixture))
    return _associate(first, second, ((each.labels, each.tokens) for each in strata if each.passes))


def _associate(first: str, second: str, cells: Iterable[tuple[dict[str, str | None], float]]) -> Association:
    joint: dict[tuple[str, str], float] = {}
    for labels, weight in cells:
        if weight and (a := labels.get(first)) is not None and (b := labels.get(second)) is not None:
            joint[a, b] = joint.get((a, b), 0) + weight
    if not (total := sum(joint.values())):
        raise UsageError(f"{first} and {second}", "nothing has both", "Name two columns of labels.")
    left: dict[str, float] = defaultdict(float)
    right: dict[str, float] = defaultdict(float)
    for (a, b), weight in joint.items():
        left[a] += weight / total
        right[b] += weight / total
    pairs, information = [], 0.0
    for (a, b), weight in joint.items():
        share = weight / total
        pointwise = log(share / (left[a] * right[b]))
        information += share * pointwise
        pairs.append(Pair(a, b, share, pointwise / -log(share) if share < 1 else 1.0))
    entropy = -sum(share * log(share) for share in (*left.values(), *right.values()))
    nmi = 2 * information / entropy if len(joint) > 1 else 1.0
    return Association((first, second), nmi, sorted(pairs, key=lambda p: (-p.npmi, p.first, p.second)))
