"""Which mixture each run gets, when to stop, and what to propose."""

import logging
from dataclasses import asdict, dataclass
from itertools import islice

import numpy as np
import yaml

from crawlmill.core.errors import CrawlmillError
from crawlmill.jobs.regmix.gaussian import Array
from crawlmill.jobs.regmix.mixtures import best_mixture, most_telling, sampled, within
from crawlmill.jobs.regmix.regression import FEWEST_RUNS, Fit, Trust, cross_validate, report
from crawlmill.jobs.regmix.search import Search

log = logging.getLogger(__name__)

SETTLED = 0.1  # the share of the tokens by which three proposals in a row may differ
QUICK_CANDIDATES = 2000  # for those along the way


@dataclass(frozen=True)
class Proposal:
    mixture: str  # the file
    pool_version: str
    tokens: int
    domains: list[dict[str, str | None]]
    shares: list[float]  # the pool's
    weights: list[float]
    predicted: float  # bits per byte
    predicted_for_pool: float
    trust: Trust
    losses: list[float]  # of the finished runs
    failed: list[int]
    is_settled: bool


def mixture_for(search: Search, index: int) -> Array | None:
    """None once the proposal has settled. A run chooses when it begins, so many may run side by side."""
    wish, shares, caps = search.record.wish, search.column("share"), search.column("proxy_cap")
    if chosen := search.read("mixtures", index):
        return np.array(chosen["weights"])
    done, tried, losses = search.known()
    if index < wish.first or wish.regressor != "gp" or len(done) < max(wish.first // 2, FEWEST_RUNS):
        weights = next(islice(sampled(shares, caps, wish.seed), index, None))
    elif is_settled(search):
        return None
    else:
        fit = Fit(tried, losses, wish.regressor)
        proposal = _latest_proposal(search, fit, tried, losses)
        if is_settled(search):
            return None
        failed = search.read_all("failures")
        begun = {n: each["weights"] for n, each in search.read_all("mixtures").items() if n not in done}
        coming = np.reshape([each for n, each in begun.items() if n not in failed], (-1, len(shares)))
        # Where a proposal may lie, unless a proxy's data cannot be had there.
        limits = both if (both := np.minimum(caps, search.column("cap"))).sum() > 1 else caps
        weights = most_telling(
            fit, proposal, np.vstack([tried, *begun.values()]), coming, limits, wish.seed + index
        )
    return np.array(search.settle("mixtures", index, {"weights": weights.tolist()})["weights"])


def is_settled(search: Search) -> bool:
    last = list(search.read_all("proposals").values())[-3:]
    moved = [float(np.abs(np.subtract(each["weights"], last[-1]["weights"])).sum()) / 2 for each in last]
    return len(last) == 3 and max(moved) < SETTLED and last[-1]["is_better_than_noise"]


def _latest_proposal(search: Search, fit: Fit, tried: Array, losses: Array) -> Array:
    """A new one is made each time that a quarter of the first runs' number have finished."""
    wish = search.record.wish
    if not (found := search.read("proposals", number := len(tried) // max(wish.first // 4, 4))):
        weights = best_mixture(
            fit.predict, search.column("share"), search.column("cap"), QUICK_CANDIDATES, wish.seed
        )
        is_sound = cross_validate(tried, losses, wish.regressor).is_better_than_noise
        found = search.settle(
            "proposals", number, {"weights": weights.tolist(), "is_better_than_noise": is_sound}
        )
    return np.array(found["weights"])


def propose(search: Search, candidates: int) -> Proposal:
    record, (done, tried, losses) = search.record, search.known()
    if len(done) < FEWEST_RUNS:
        cause = f"{len(done)} of its runs have finished, and a fit needs {FEWEST_RUNS}"
        raise CrawlmillError(
            f"search {search.name}", cause, "Run more. `crawlmill regmix status` shows failures."
        )
    wish, shares, caps = record.wish, search.column("share"), search.column("cap")
    report(trust := cross_validate(tried, losses, wish.regressor))
    fit = Fit(tried, losses, wish.regressor)
    weights = best_mixture(fit.predict, shares, caps, candidates, wish.seed)
    predicted, for_pool = fit.predict(np.array([weights, *within(shares[None], caps)])).tolist()
    search.store.files.write(file := f"{search.folder}/mixture.yaml", _as_mixture(search, weights))
    proposal = Proposal(
        mixture=search.store.files.locate(file),
        pool_version=record.pool_version,
        tokens=wish.budget,
        domains=[domain.labels for domain in record.domains],
        shares=shares.tolist(),
        weights=weights.tolist(),
        predicted=predicted,
        predicted_for_pool=for_pool,
        trust=trust,
        losses=losses.mean(axis=1).tolist(),
        failed=sorted(search.read_all("failures").keys() - {*done}),
        is_settled=is_settled(search),
    )
    search.store.write_json(f"{search.folder}/proposal.json", asdict(proposal))
    return proposal


def _as_mixture(search: Search, weights: Array) -> bytes:
    record = search.record
    cells = [{"labels": d.labels, "weight": w} for d, w in zip(record.domains, weights.tolist(), strict=True)]
    settings = record.wish.mixture.model_dump(mode="json", exclude_defaults=True) | {"cells": cells}
    heading = (
        f"# The pool can supply this for --tokens {record.wish.budget} --pool-version {record.pool_version}\n"
    )
    return (heading + yaml.safe_dump(settings, default_flow_style=None, sort_keys=False)).encode()
