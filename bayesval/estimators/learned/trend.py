"""A simple function for each step of a clause, of whichever family predicts best.

A rollout's smallest margin over time is a jagged function of the inputs, but its margin at one
step is usually close to a plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesval.estimators.learned.bases import PLANE, Basis, Bumps, Powers
from bayesval.estimators.learned.regression import Fit, pieces, ridge
from bayesval.stats.arrays import Floats, Ints

MOST_STEPS = 256
MOST_CROSSED = 10
MOST_FEATURES = 400
MOST_FEATURES_OF_A_PIECE = 21
MOST_BUMPS = 120
FEW_STRONGEST = 5


@dataclass(frozen=True)
class Trend:
    basis: Basis
    coefficients: Floats
    held_out: Floats
    """What the trend would have said of each training rollout, had it not seen it."""

    @classmethod
    def of(cls, basis: Basis, fit: Fit) -> "Trend":
        return cls(basis, fit.coefficients.astype(np.float32), fit.held_out)

    def __call__(self, u: Floats) -> Floats:
        """The smallest predicted margin over the steps."""
        smallest: Floats = (self.coefficients.T @ self.basis.features(u).T).min(axis=0)
        return smallest

    def gradient(self, u: Floats) -> Floats:
        closest_step = (self.basis.features(u) @ self.coefficients).argmin(axis=1)
        return self.basis.gradient(u, self.coefficients.T[closest_step])


def fit_trend(u: Floats, steps: Floats, weights: Floats, *, rich: bool = True) -> Trend:
    """Fit `steps` (rollouts, steps), which are NaN after a rollout was cut short."""
    if steps.shape[1] > MOST_STEPS:
        starts = np.linspace(0, steps.shape[1], MOST_STEPS, endpoint=False).astype(int)
        steps = np.fmin.reduceat(steps, starts, axis=1)
    closest, cut = np.nanmin(steps, axis=1), np.isnan(steps[:, -1])

    def error(trend: Trend) -> float:
        errors = (trend.held_out - closest) * weights
        return float(np.abs(np.where(cut, np.maximum(errors, 0), errors)).mean())

    best = Trend.of(PLANE, ridge(PLANE.features(u), steps, weights))
    richer = _richer(best, u, steps, weights, rich)
    while error(best) > 1e-4 and (candidate := next(richer, None)):
        trend, to_beat = candidate
        best = trend if error(trend) < to_beat * error(best) else best
    return best


def _richer(
    planes: Trend, u: Floats, steps: Floats, weights: Floats, rich: bool
) -> Iterator[tuple[Trend, float]]:
    """Fits from simple to intricate, each with the share of the error that it must get under."""
    count, dim = u.shape
    strongest = _by_strength(planes, u, np.nanmin(steps, axis=1), weights)[:MOST_CROSSED]
    crossings = [PLANE.crossed, strongest] if dim > 1 else [PLANE.crossed]
    for powers in (Powers(degree, crossed) for degree in (2, 4) for crossed in crossings):
        if powers.size(dim) < min(count / (0.65 * powers.degree), MOST_FEATURES):
            wild = powers.degree > 2 and dim > MOST_CROSSED  # many high powers extrapolate badly
            yield Trend.of(powers, ridge(powers.features(u), steps, weights)), 0.7 if wild else 0.9
    if not rich:
        return
    for powers in PLANE, Powers(2, strongest):
        if steps.shape[1] == 1 and powers.size(dim) <= min(MOST_FEATURES_OF_A_PIECE, count / 4):
            yield Trend.of(powers, pieces(powers.features(u), steps[:, 0], weights, u)), 0.7
    few = dim <= MOST_CROSSED
    inputs = strongest if few else strongest[:FEW_STRONGEST]
    centres = u[np.linspace(0, count - 1, min(count, MOST_BUMPS)).astype(int)][:, inputs]
    for bumps in (
        Bumps(inputs, centres, width * len(inputs) ** 0.5)
        for width in ((2.8, 1.4, 0.7) if few else (1.4,))
    ):
        yield Trend.of(bumps, ridge(bumps.features(u), steps, weights)), 0.75 if few else 0.95


def _by_strength(planes: Trend, u: Floats, closest: Floats, weights: Floats) -> Ints:
    """The inputs, strongest first. One that only scales the others shows in `closest` alone."""
    overall = ridge(PLANE.features(u), closest[:, None], weights).coefficients
    strengths = [(slopes[1:] ** 2).sum(axis=1) for slopes in (planes.coefficients, overall)]
    return np.argsort(-np.sum([s / (s.sum() or 1) for s in strengths], axis=0))
