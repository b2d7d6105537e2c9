"""Fitting the components of a mixture to weighted points, keeping only what the points support.

In many dimensions the noise in a fitted mean or covariance multiplies the variance of importance
weights, so each is shrunk toward the standard normal unless it stands out from sampling error.
"""

from typing import NamedTuple

import numpy as np

from bayesval.stats.arrays import Floats, Ints

MOST_AXES = 12
NARROWEST = 0.02


class Component(NamedTuple):
    share: float
    mean: Floats
    axes: Floats
    scales: Floats
    rest: float


def fit_components(
    u: Floats, weights: Floats, rng: np.random.Generator, most: int
) -> list[Component]:
    """Split the points in two, again and again, while a split pays for its parameters."""
    u, weights = _merge_repeats(u, weights / weights.sum(), rng)
    groups: list[Ints] = [np.arange(len(u))]
    splits = [_best_split(u, weights, groups[0])]
    while len(groups) < most:
        best = int(np.argmax([gain for gain, _ in splits]))
        if splits[best][0] <= 0:
            break
        del groups[best]
        for half in splits.pop(best)[1]:
            groups.append(half)
            splits.append(_best_split(u, weights, half))
    return [_component(u[rows], weights[rows]) for rows in groups]


def _merge_repeats(u: Floats, weights: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    keys = (u * rng.standard_normal(u.shape[1])).sum(axis=1)
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    merged = np.bincount(copy_of, weights)
    matters = merged > 1e-12
    return u[first[matters]], merged[matters]


def _effective_count(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def _principal_axes(centred: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Variances, largest first, and their directions as rows."""
    scaled = centred * np.sqrt(shares)[:, None]
    if len(scaled) < scaled.shape[1]:
        _, roots, directions = np.linalg.svd(scaled, full_matrices=False)
        return roots**2, directions
    variances, columns = np.linalg.eigh(scaled.T @ scaled)
    return np.maximum(variances[::-1], 0), columns.T[::-1]


def _best_split(u: Floats, weights: Floats, rows: Ints) -> tuple[float, list[Ints]]:
    """The gain in log density from cutting a group across its longest axis, net of the noise."""
    count, dim = _effective_count(weights[rows]), u.shape[1]
    if count < 6:
        return 0.0, []
    shares = weights[rows] / weights[rows].sum()
    centred = u[rows] - shares @ u[rows]
    direction = centred[np.argmax(shares * (centred**2).sum(axis=1))]
    for _ in range(8):  # power iteration
        direction = (shares * (centred @ direction)) @ centred
        direction /= np.linalg.norm(direction)
    position = centred @ direction
    order = np.argsort(position)
    left = np.clip(np.cumsum(shares[order])[:-1], 1e-12, 1 - 1e-12)
    between = np.cumsum((shares * position)[order])[:-1] ** 2 / (left * (1 - left))
    cut = int(np.argmax(between))
    halves = [rows[order[: cut + 1]], rows[order[cut + 1 :]]]
    variance = shares @ position**2
    by_chance = (1 + np.sqrt(dim / count)) ** 2
    if variance > 1.5 * by_chance:  # wider than the environment: likely separate modes
        return float(weights[rows].sum() * variance), halves
    # With plenty of points, more pieces follow a curved boundary more closely.
    plenty = count > 30 * (dim + 2) and dim <= MOST_AXES
    return (float(weights[rows].sum() * variance) if plenty else 0.0), halves


def _component(u: Floats, weights: Floats) -> Component:
    shares, count, dim = weights / weights.sum(), _effective_count(weights), u.shape[1]
    mean: Floats = shares @ u
    centred = u - mean
    if dim > MOST_AXES:
        mean = _denoised(mean, 1 / count)
    length = np.linalg.norm(mean)
    outward = mean / length if length > 0 else np.eye(1, dim)[0]
    radial = centred @ outward
    variances, directions = _principal_axes(centred - np.outer(radial, outward), shares)

    # Marchenko-Pastur: the range of sample variances where the true ones are all alike.
    ratio = np.sqrt(dim / count)
    level = variances.sum() / (dim - 1) if dim > MOST_AXES and count > 10 else 1.0
    level = level if abs(level - 1) > 4 * np.sqrt(2 / (dim * count)) else 1.0
    stands_out = variances > 1.15 * level * (1 + ratio) ** 2
    stands_out |= variances < 0.8 * level * max(1 - 1.5 * ratio, 0) ** 2
    usable = np.abs(directions @ outward) < 1e-6
    kept = np.flatnonzero(usable & (stands_out | (dim <= MOST_AXES and ratio < 0.3)))
    kept = kept[np.argsort(-np.abs(np.log(variances[kept] + 1e-12)))][: MOST_AXES - 1]
    rest = level
    if level != 1 and len(kept) < dim - 1:
        rest = max((variances.sum() - variances[kept].sum()) / (dim - 1 - len(kept)), 0.3)
    along = np.append(shares @ radial**2, variances[kept])
    along = (count * 1.15 * along + 1) / (count + 1)  # a little wide; one point gives a sphere
    axes = np.vstack([outward, directions[kept]])
    scales = np.maximum(np.sqrt(along), NARROWEST)
    return Component(float(weights.sum()), mean, axes, scales, float(np.sqrt(rest)))


def _denoised(mean: Floats, noise: float) -> Floats:
    """Keep the coordinates that stand out, and shrink the others together (James-Stein)."""
    small = mean**2 < 2 * noise * np.log(len(mean))
    energy = (mean[small] ** 2).sum()
    factor = max(1 - noise * small.sum() / energy, 0.0) if energy > 0 else 0.0
    shrunk = np.where(small, factor * mean, mean)
    return shrunk if shrunk.any() else mean
