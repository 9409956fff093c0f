"""From runs to a prediction of the mean of their targets, and how far that can be trusted."""

import logging
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from crawlmill.core.errors import UsageError
from crawlmill.core.ranks import spearman
from crawlmill.jobs.regmix.gaussian import Array, GaussianProcess

log = logging.getLogger(__name__)

Regressor = Literal["gp", "lightgbm"]
FEWEST_RUNS, FOLDS = 8, 5
MOST_RUNS = 2000  # for the Gaussian process, whose time grows with their cube


class Fit:
    """One model for each target, as in WebOrganizer. `losses` has a column for each."""

    def __init__(self, mixtures: Array, losses: Array, regressor: str) -> None:
        if regressor not in ("gp", "lightgbm") or (regressor == "gp" and len(mixtures) > MOST_RUNS):
            cause = f"{regressor} cannot be fitted to {len(mixtures):,} runs"
            raise UsageError("--regressor", cause, f"Name lightgbm, or gp for up to {MOST_RUNS:,}.")
        self.models = [
            (GaussianProcess if regressor == "gp" else _boost)(mixtures, each) for each in losses.T
        ]

    def predict(self, mixtures: Array) -> Array:
        return np.asarray(np.mean([model.predict(mixtures) for model in self.models], axis=0))


@dataclass(frozen=True)
class Trust:
    runs: int
    spearman: float | None  # between losses and their predictions by fits that had not seen them
    is_better_than_noise: bool
    predictions: list[float]  # held out, one for each run


def cross_validate(mixtures: Array, losses: Array, regressor: str) -> Trust:
    folds, found = np.random.default_rng(0).permutation(len(mixtures)) % FOLDS, np.zeros(len(mixtures))
    for is_held in (folds == fold for fold in range(FOLDS)):
        found[is_held] = Fit(mixtures[~is_held], losses[~is_held], regressor).predict(mixtures[is_held])
    correlation = spearman(found, losses.mean(axis=1))
    # Two standard errors of the correlation that unrelated numbers would have.
    return Trust(
        len(found), correlation, bool((correlation or 0) > 2 / np.sqrt(len(found) - 1)), found.tolist()
    )


def report(trust: Trust) -> None:
    log.info("Held-out Spearman over %d runs: %.3f.", trust.runs, trust.spearman or 0)
    if not trust.is_better_than_noise:
        log.warning("The fit is no better than noise, so do not rely on it. Add runs, or make them longer.")


def _boost(mixtures: Array, losses: Array) -> Any:
    """RegMix's settings, without its early stopping, which looks at the test runs."""
    import lightgbm

    settings = {
        "objective": "regression",
        "learning_rate": 0.01,
        "seed": 42,
        "verbosity": -1,
        "num_threads": 1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(mixtures, losses), 1000)
