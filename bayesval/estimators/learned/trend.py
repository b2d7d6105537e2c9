"""A polynomial for each step of a clause, by ridge regression in closed form.

A rollout's smallest margin over time is a jagged function of the inputs, but its margin at one
step is usually close to a plane. The degree and the penalty are chosen by leave-one-out error.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesval.stats.arrays import Floats, Ints

MOST_STEPS = 256
MOST_CROSSED = 10
MOST_FEATURES = 600
PENALTIES = np.logspace(-8, 2, 11)


class Basis(NamedTuple):
    """Every input to each power up to `degree`, and the products of the `crossed` inputs."""

    degree: int
    crossed: Ints

    def size(self, dim: int) -> int:
        return 1 + self.degree * dim + len(self.crossed) * (len(self.crossed) - 1) // 2

    def features(self, u: Floats) -> Floats:
        x = u / 3
        columns = [np.full((len(u), 1), 30, u.dtype), x]  # large, so the penalty spares it
        for _ in range(1, self.degree):
            columns.append(columns[-1] * x / 2)
        first, second = np.triu_indices(len(self.crossed), 1)
        return np.hstack([*columns, x[:, self.crossed[first]] * x[:, self.crossed[second]] / 2])

    def gradient(self, u: Floats, coefficients: Floats) -> Floats:
        """The slope in u of each row's features times that row's `coefficients`."""
        x, dim = u / 3, u.shape[1]
        powers, products = np.split(coefficients[:, 1:], [self.degree * dim], axis=1)
        by_power = np.split(powers, self.degree, axis=1)
        slopes: Floats = np.sum(
            [(k + 1) * c * (x / 2) ** k for k, c in enumerate(by_power)], axis=0
        )
        pairs = np.zeros((len(u), len(self.crossed), len(self.crossed)))
        pairs[:, *np.triu_indices(len(self.crossed), 1)] = products / 2
        slopes[:, self.crossed] += np.matvec(pairs + pairs.mT, x[:, self.crossed])
        return slopes / 3


@dataclass(frozen=True)
class Trend:
    basis: Basis
    coefficients: Floats
    held_out: Floats
    """What the trend would have said of each training rollout, had it not seen it."""

    def __call__(self, u: Floats) -> Floats:
        """The smallest predicted margin over the steps."""
        smallest: Floats = (self.coefficients.T @ self.basis.features(u).T).min(axis=0)
        return smallest

    def gradient(self, u: Floats) -> Floats:
        closest_step = (self.basis.features(u) @ self.coefficients).argmin(axis=1)
        return self.basis.gradient(u, self.coefficients.T[closest_step])


def fit_trend(u: Floats, steps: Floats, weights: Floats) -> Trend:
    """Fit finite `steps` (rollouts, steps), with each row's error multiplied by its weight."""
    if steps.shape[1] > MOST_STEPS:
        starts = np.linspace(0, steps.shape[1], MOST_STEPS, endpoint=False).astype(int)
        steps = np.minimum.reduceat(steps, starts, axis=1)
    closest, (count, dim), none = steps.min(axis=1), u.shape, np.arange(0)

    def error(trend: Trend) -> float:
        return float(np.abs((trend.held_out - closest) * weights).mean())

    best = _ridge(Basis(1, none), u, steps, weights)
    strongest = np.argsort(-(best.coefficients[1:] ** 2).sum(axis=1))[:MOST_CROSSED]
    for basis in Basis(2, none), Basis(2, strongest), Basis(4, none), Basis(4, strongest):
        repeats = dim == 1 and len(basis.crossed) > 0
        if (
            error(best) > 1e-4
            and not repeats
            and basis.size(dim) < min(count / (0.65 * basis.degree), MOST_FEATURES)
        ):
            richer = _ridge(basis, u, steps, weights)
            best = richer if error(richer) < 0.9 * error(best) else best
    return best


def _ridge(basis: Basis, u: Floats, steps: Floats, weights: Floats) -> Trend:
    design, wanted = basis.features(u) * weights[:, None], steps * weights[:, None]
    if len(design) >= design.shape[1]:
        strengths, axes = np.linalg.eigh(design.T @ design)
        scores = design @ axes
    else:  # the same axes, from the smaller of the two products
        strengths, rows = np.linalg.eigh(design @ design.T)
        roots = np.sqrt(np.maximum(strengths, 1e-12))
        axes, scores = design.T @ rows / roots, rows * roots
    shrink = 1 / (np.maximum(strengths, 0) + PENALTIES[:, None] * (weights**2).mean())
    freedom = np.maximum(1 - shrink @ (scores**2).T, 1e-12)
    projected = scores.T @ wanted

    def held_out_errors(penalty: int, columns: slice) -> Floats:
        fitted = scores @ (shrink[penalty, :, None] * projected[:, columns])
        errors: Floats = (wanted[:, columns] - fitted) / freedom[penalty, :, None]
        return errors

    some = slice(None, None, -max(steps.shape[1] // 8, 1))
    best = int(np.argmin([np.abs(held_out_errors(i, some)).mean() for i in range(len(shrink))]))
    held_out = steps - held_out_errors(best, slice(None)) / weights[:, None]
    coefficients = axes @ (shrink[best, :, None] * projected)
    return Trend(basis, coefficients.astype(np.float32), held_out.min(axis=1))
