"""A Gaussian process from mixtures to a loss, which needs far fewer runs than boosted trees.

A domain's first percent matters far more than its fiftieth, so distances are between logarithms of weights.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

Array = NDArray[np.float64]

_SCALES_SPREAD = 1.2  # of the logarithms of the domains' scales, about their mean, before any data
_START_SPREAD = 4.0  # of every setting about its start
_LEAST_NOISE = 1e-5
_AT_ONCE = 4096


class GaussianProcess:
    """A Matérn 5/2 kernel. Its settings are the weights' offset, its size, the noise, and a scale a domain."""

    def __init__(self, mixtures: Array, losses: Array) -> None:
        self._mixtures, self._mean, self._spread = mixtures, losses.mean(), losses.std() or 1
        self._losses = (losses - self._mean) / self._spread
        self._start = start = np.r_[np.log(0.005), 0, -4, np.full(mixtures.shape[1], -3)]
        bounds = [(-9, 0), (-5, 6), (-10, 1), *[(-8, 1)] * mixtures.shape[1]]
        found = minimize(
            self.surprise, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 80}
        )
        self._settings = np.exp(found.x)
        self._influence = cho_solve(self._factor(mixtures), self._losses)

    def predict(self, mixtures: Array) -> Array:
        parts = (mixtures[start : start + _AT_ONCE] for start in range(0, len(mixtures), _AT_ONCE))
        found = np.concatenate([self._kernel(part, self._mixtures) @ self._influence for part in parts])
        return np.asarray(self._mean + self._spread * found)

    def deviation(self, mixtures: Array, coming: Array) -> Array:
        """What will be left of its uncertainty once the `coming` mixtures have been run too."""
        known = np.vstack([self._mixtures, coming])
        explained = solve_triangular(self._factor(known)[0], self._kernel(known, mixtures), lower=True)
        return np.asarray(
            self._spread * np.sqrt((self._settings[1] + 1 - (explained**2).sum(axis=0)).clip(0))
        )

    def surprise(self, logarithms: Array) -> tuple[float, Array]:
        """The negative log-posterior of these settings for each run, and its gradient."""
        self._settings, count = np.exp(logarithms), len(self._losses)
        offset, size, noise, *_ = self._settings
        factor, points = self._factor(self._mixtures), self._points(self._mixtures)
        influence, distances = cho_solve(factor, self._losses), _distances(points, points)
        by_kernel = (cho_solve(factor, np.eye(count)) - np.outer(influence, influence)) / 2
        by_squares = by_kernel * size * -5 / 6 * (1 + distances) * np.exp(-distances)
        by_points = 4 * (by_squares.sum(axis=1)[:, None] * points - by_squares @ points)
        straying = (logarithms[3:] - logarithms[3:].mean()) / _SCALES_SPREAD
        gradient = np.r_[
            (by_points * self._settings[3:] * offset / (self._mixtures + offset)).sum(),
            (by_kernel * size * _matern(distances)).sum(),
            noise * by_kernel.trace(),
            (by_points * points).sum(axis=0) + straying / _SCALES_SPREAD,
        ]
        moved = (logarithms - self._start) / _START_SPREAD
        misfit = self._losses @ influence + 2 * np.log(factor[0].diagonal()).sum()
        # For each run, or the first step would leap to where everything is noise and nothing has a gradient.
        total = (misfit + straying @ straying + moved @ moved) / 2
        return total / count, (gradient + moved / _START_SPREAD) / count

    def _points(self, mixtures: Array) -> Array:
        return np.asarray(np.log(mixtures + self._settings[0]) * self._settings[3:])

    def _kernel(self, first: Array, second: Array) -> Array:
        return np.asarray(
            self._settings[1] * _matern(_distances(self._points(first), self._points(second))) + 1
        )

    def _factor(self, mixtures: Array) -> tuple[Array, bool]:
        noise = (self._settings[2] + _LEAST_NOISE) * np.eye(len(mixtures))
        return cho_factor(self._kernel(mixtures, mixtures) + noise, lower=True)[0], True


def _distances(first: Array, second: Array) -> Array:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.asarray(np.sqrt(5 * squares.clip(0)))


def _matern(distances: Array) -> Array:
    return (1 + distances + distances**2 / 3) * np.exp(-distances)
