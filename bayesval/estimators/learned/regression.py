"""Least squares in closed form, which also tells how each row would have fared if left out.

Each row's error is multiplied by its weight.
"""

from typing import NamedTuple

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints

PENALTIES = np.logspace(-8, 2, 11)
MOST_PIECES = 12


class Fit(NamedTuple):
    coefficients: Floats
    """One column for each function. The prediction is the smallest of them."""
    held_out: Floats
    """What would have been predicted for each row, had it not been seen."""


def ridge(features: Floats, steps: Floats, weights: Floats) -> Fit:
    """One function for each column of `steps`, where NaN is unknown. Picks its own penalty."""
    design, wanted = features * weights[:, None], steps * weights[:, None]
    if len(design) >= design.shape[1]:
        strengths, axes = np.linalg.eigh(design.T @ design)
        scores = design @ axes
    else:  # the same axes, from the smaller of the two products
        strengths, rows = np.linalg.eigh(design @ design.T)
        roots = np.sqrt(np.maximum(strengths, 1e-12))
        axes, scores = design.T @ rows / roots, rows * roots
    shrink = 1 / (np.maximum(strengths, 0) + PENALTIES[:, None] * (weights**2).mean())
    freedom = np.maximum(1 - shrink @ (scores**2).T, 1e-12)

    def best_penalty() -> int:
        some = wanted[:, :: -max(steps.shape[1] // 8, 1)].T
        fitted = (shrink[:, None] * (some @ scores)).reshape(-1, shrink.shape[1]) @ scores.T
        errors = (some - fitted.reshape(len(shrink), *some.shape)) / freedom[:, None]
        return int(np.abs(errors).mean(axis=(1, 2)).argmin())

    unknown = np.isnan(wanted)
    wanted[unknown] = 0
    penalty = best_penalty()
    if (cut := unknown.any(axis=1)).any():
        for _ in range(3):  # until the unknowns no longer pass for noise
            wanted[cut] += _guesses(scores * np.sqrt(shrink[penalty]), wanted, unknown, cut)
            before, penalty = penalty, best_penalty()
            if penalty >= before:
                break
    projected = shrink[penalty, :, None] * (scores.T @ wanted)
    held_out = wanted - (wanted - scores @ projected) / freedom[penalty, :, None]
    return Fit(axes @ projected, held_out.min(axis=1) / weights)


def _guesses(root: Floats, wanted: Floats, unknown: Flags, cut: Flags) -> Floats:
    """The change that puts each unknown on the fitted function, by conjugate gradients.

    The fitted values are `root @ root.T @ wanted`.
    """
    rows, unknown = root[cut].astype(np.float32), unknown[cut]
    residual: Floats = (unknown * (root[cut] @ (root.T @ wanted) - wanted[cut])).astype(np.float32)
    change, direction, size = np.zeros_like(residual), residual, (residual**2).sum(axis=0)
    for _ in range(8):
        image = direction - unknown * (rows @ (rows.T @ direction))
        step = size / ((direction * image).sum(axis=0) + 1e-30)
        change, residual = change + step * direction, residual - step * image
        before, size = size, (residual**2).sum(axis=0)
        direction = residual + size / (before + 1e-30) * direction
    return change


def pieces(features: Floats, margins: Floats, weights: Floats, u: Floats) -> Fit:
    """A few functions whose smallest fits `margins`: the ways to fail that one number hides.

    Each new one starts from the rows furthest under the fit, on one side of the origin in `u`.
    """
    directions = u / np.linalg.norm(u, axis=1, keepdims=True)
    most = min(MOST_PIECES, len(u) / features.shape[1] / 1.5)
    owners, residuals, fit = _settled(np.zeros(len(u), int), features, margins, weights)
    tried, attempts = np.zeros(len(u), bool), 3
    while attempts and fit.coefficients.shape[1] < most and np.abs(residuals).mean() > 1e-5:
        worst = np.argmin(np.where(tried, np.inf, residuals))
        new = (residuals < 0.15 * residuals[worst]) & (directions @ directions[worst] > 0.2)
        found = _settled(np.where(new, MOST_PIECES, owners), features, margins, weights)
        if np.abs(found[1]).mean() < 0.92 * np.abs(residuals).mean():
            (owners, residuals, fit), tried = found, np.zeros(len(u), bool)
        else:
            tried, attempts = tried | new, attempts - 1
    return fit


def _settled(
    owners: Ints, features: Floats, margins: Floats, weights: Floats
) -> tuple[Ints, Floats, Fit]:
    """Fit each function to its rows, give each row to the smallest function, and repeat."""
    design = features * weights[:, None]
    for _ in range(12):
        owned = (owners == np.unique(owners)[:, None])[:, :, None] * design
        inverses = np.linalg.pinv(owned.mT @ design + 1e-7 * np.eye(design.shape[1]), 1e-14, True)
        coefficients = np.matvec(inverses, (margins * weights) @ owned)
        errors = coefficients @ features.T - margins
        before, owners = owners, errors.argmin(axis=0)
        if (before == owners).all():
            break
    freedom = np.maximum(1 - np.vecdot(owned @ inverses, owned), 1e-12)
    held_out = margins + (errors / freedom).min(axis=0)
    return owners, -errors.min(axis=0) * weights, Fit(coefficients.T, held_out)
