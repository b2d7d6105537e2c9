"""Covering the surrogate's failures with a Gaussian mixture. Spends no rollouts."""

import numpy as np
from scipy import special

from bayesval.estimators.learned.surrogate import Surrogate
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture
from bayesval.stats.weights import effective_size, resample

FEW_INPUTS = 8
FUZZ = 1.3
"""The best proposal follows the root of the chance of failure, so it is wider than the chance."""


def proposals(
    surrogate: Surrogate, u: Floats, weights: Floats, rng: np.random.Generator
) -> list[Mixture]:
    """Gaussians fitted to weighted failures, and with many inputs, to the boundary's tangents.

    There the points are mostly noise, while the surrogate's slope shows exactly what matters.
    """
    fitted = Mixture.fit(u, weights, rng, most=12)
    if u.shape[1] <= FEW_INPUTS:
        return [fitted]
    return [
        fitted,
        _tangents(surrogate, u[resample(np.log(weights), min(len(u) // 6 + 30, 500), rng)]),
    ]


def blend_of(mixtures: list[Mixture]) -> Mixture:
    return Mixture.blend([(1.0, mixture) for mixture in mixtures])


def improved(
    rough: Mixture, surrogate: Surrogate, threshold: float, size: int, rng: np.random.Generator
) -> tuple[Mixture, float | None]:
    """One cross-entropy step, which gives each mode its due share; chains do not.

    Also the log of the risk that it saw, if it met enough failures.
    """
    u = rough.sample(size, rng)
    u = u[surrogate.margin(u, FUZZ * rng.standard_normal(size)) <= threshold]
    if len(u) < 30:
        return rough, None
    log_weights = rough.log_weights(u)
    log_risk = float(special.logsumexp(log_weights) - np.log(size))
    held = np.arange(len(u)) % 4 == 0
    tempered = log_weights[~held] - log_weights[~held].max()
    while effective_size(tempered) < min(5 * u.shape[1], len(tempered) / 4):
        tempered *= 0.8  # a fit to a few heavy points would be worse than a biased one
    choices = proposals(surrogate, u[~held], np.exp(tempered) + 1e-300, rng)
    if len(choices) == 1:
        return choices[0], log_risk
    # The mean weight that each choice would give the held-out failures is its variance.
    tried = np.array([mixture.log_weights(u[held]) for mixture in choices])
    tried = np.vstack([tried, np.log(2) - np.logaddexp(*-tried)])
    variances = special.logsumexp(tried + log_weights[held], axis=1)
    variances[1:] += 0.2  # tangents are many, and cost more to score
    return [*choices, blend_of(choices)][int(np.argmin(variances))], log_risk


def _tangents(surrogate: Surrogate, u: Floats) -> Mixture:
    """A component where each point's tangent plane is nearest the origin; alike ones merge."""
    normals = surrogate.downhill(u)
    depths = np.vecdot(u, normals)
    _, group = np.unique(np.argmax(normals @ normals.T > 0.97, axis=1), return_inverse=True)
    members = group == np.arange(group.max() + 1)[:, None]
    sizes, axes = members.sum(axis=1), members @ normals
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    means, ones = axes * (members @ depths / sizes)[:, None], np.ones(len(axes))
    return Mixture(sizes / len(u), means, axes[:, None], 0.75 * ones[:, None], ones)
