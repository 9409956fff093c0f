"""Mixtures to try, and WebOrganizer's search for the best."""

from collections.abc import Callable, Iterator

import numpy as np

from crawlmill.jobs.regmix.gaussian import Array, GaussianProcess
from crawlmill.jobs.regmix.regression import Fit

MOST_UPSAMPLING = 6.5
SAMPLED_UPSAMPLING = 20  # of a mixture to try, against the square root of the pool's shares
APART = 0.05  # two mixtures to try differ by so much in some weight
KL_WEIGHT = 0.002
ROUNDS, LINE_POINTS, PULL = 15, 500, 0.2
_TINY = 1e-12


def within(mixtures: Array, caps: Array) -> Array:
    """What a weight has over its cap goes to the others, in proportion. The caps must sum to 1 or more."""
    found = mixtures.clip(_TINY)
    found /= found.sum(axis=1, keepdims=True)
    rows = np.arange(len(found))
    while len(rows := rows[(found[rows] > caps).any(axis=1)]):
        some = found[rows]
        is_full = some >= caps
        free = some * ~is_full
        room = (1 - is_full @ caps) / free.sum(axis=1).clip(1e-300)
        found[rows] = np.where(is_full, caps, free * room.clip(0)[:, None])
    return found


def flattened(shares: Array) -> Array:
    return np.asarray(np.sqrt(shares) / np.sqrt(shares).sum())


def sampled(shares: Array, caps: Array, seed: int) -> Iterator[Array]:
    """The paper's, without end. With few domains there may be no room to keep them apart."""
    rng, centre, taken, refused = (
        np.random.default_rng(seed),
        flattened(shares),
        np.zeros((0, len(shares))),
        0,
    )
    while True:
        weights = rng.dirichlet(centre * np.exp(rng.uniform(np.log(0.1), np.log(10))))
        weights *= weights >= min(2e-4, weights.max())
        is_extreme = (weights / weights.sum() > SAMPLED_UPSAMPLING * centre).any()
        # What a domain cannot supply goes to the others as the pool has them, not to whichever drew a trace.
        weights = np.minimum(weights / weights.sum(), caps)
        [weights] = within((weights + (1 - weights.sum()) * centre)[None], caps)
        if (is_extreme or (np.abs(taken - weights).max(axis=1) < APART).any()) and (
            refused := refused + 1
        ) < 200:
            continue
        taken, refused = np.vstack([taken, weights]), 0
        yield weights


def around(centre: Array, caps: Array, count: int, rng: np.random.Generator) -> Array:
    """Those over a cap are moved within it, since rejecting them leaves none where the caps are tight."""
    concentrations = np.exp(rng.uniform(0, np.log(1000), (count, 1)))
    return within(rng.standard_gamma(concentrations * centre), caps)


def best_mixture(
    predict: Callable[[Array], Array], shares: Array, caps: Array, candidates: int, seed: int
) -> Array:
    """The lowest predicted loss, held towards the pool's shares. The better of two searches counts."""

    def cost(mixtures: Array) -> Array:
        return np.asarray(
            predict(mixtures) + KL_WEIGHT * (shares * np.log(shares / mixtures.clip(_TINY**2))).sum(axis=1)
        )

    def cheapest(mixtures: Array) -> Array:
        return np.asarray(mixtures[cost(mixtures).argmin()])

    rng, [start] = np.random.default_rng(seed), within(shares[None], caps)
    best, sizes = start, np.diff([*range(0, candidates, 50_000), candidates])
    for _ in range(2):
        centre = start
        for _ in range(ROUNDS):
            leader = cheapest(np.array([cheapest(around(centre, caps, size, rng)) for size in sizes]))
            found = cheapest(np.linspace(leader, centre, LINE_POINTS))
            centre, best = PULL * found + (1 - PULL) * centre, cheapest(np.array([best, found]))
    return np.asarray(best)


def most_telling(fit: Fit, proposal: Array, tried: Array, coming: Array, caps: Array, seed: int) -> Array:
    """The mixture that may yet prove best, by the fit's uncertainty once the `coming` runs are in."""
    rng = np.random.default_rng(seed)
    candidates = np.vstack([around(each, caps, 1000, rng) for each in (proposal, flattened(proposal))])
    models = [each for each in fit.models if isinstance(each, GaussianProcess)]
    doubt = np.sqrt(sum(each.deviation(candidates, coming) ** 2 for each in models)) / len(models)
    order = np.argsort(fit.predict(candidates) - 2 * doubt)
    is_new = (np.abs(tried - candidates[place]).max(axis=1).min() >= APART for place in order)
    return np.asarray(
        candidates[next((place for place, new in zip(order, is_new, strict=True) if new), order[0])]
    )
