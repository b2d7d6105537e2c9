"""Descent where one point gives different costs from rollout to rollout."""

import numpy as np
from scipy.spatial.distance import cdist

from bayesval.estimators.boundary.basis import Basis
from bayesval.estimators.boundary.surface import Surface, fit_means
from bayesval.estimators.worst.landscape import Landscape, Low, contenders
from bayesval.estimators.worst.moves import Evolution
from bayesval.stats.arrays import Floats
from bayesval.stats.designs import local_lows, neighbours

MOST_RUNS = 8
SAME_PLACE = 0.08
SMOOTH_UP_TO = 8
"""Inputs; with more, a fitted surface places a minimum no better than the strategy does."""
MOST_FITTED = 1200


def descend_in_noise(
    land: Landscape, points: Floats, heights: Floats, typical: float, rng: np.random.Generator
) -> list[Low]:
    """Race a strategy from each dip. A run's centre is its answer, never its luckiest rollout."""
    smooth = heights[neighbours(points, 2 + int(len(points) ** 0.5 / 3))].mean(axis=1)
    dips = local_lows(points, smooth, max(len(points) // 25, 2))
    most = int(np.clip(land.left / (120 * land.dim**0.5), 1, MOST_RUNS))
    runs = [
        Evolution(start, land.stride / 3, 1.5, rng) for start in (*points[dips[:most]], points[-1])
    ]
    lows = [Low(points[dips[0]], float(smooth[dips[0]]))]
    will_smooth = land.dim <= SMOOTH_UP_TO and land.left >= 300
    for rounds_left in (3.5, 2.5) if will_smooth else (3, 2, 1):
        with land.spending(land.left / rounds_left):
            each = land.left / len(runs)
            for run in runs:
                with land.spending(0.75 * each):
                    run.run(land, until=1e-4, repeats=max(land.left // (8 * run.population), 1))
            recent = [run.centres[-1 - len(run.centres) // 4 :] for run in runs]
            centres = land.allowed(np.array([np.mean(path, axis=0) for path in recent]))
            measured = land.measure(centres, int(np.clip(land.left // len(runs), 2, max(each, 2))))
            lows = _apart(contenders(measured, typical))
            runs = [runs[measured.index(low)] for low in lows]
    if will_smooth:
        with land.spending(land.left):
            lows = _apart(contenders(_smoothed(land, lows, rng), typical))
    return lows


def _apart(lows: list[Low]) -> list[Low]:
    kept: list[Low] = []
    for low in lows:
        if all(np.linalg.norm(low.point - other.point) > SAME_PLACE for other in kept):
            kept.append(low)
    return kept


def _smoothed(land: Landscape, lows: list[Low], rng: np.random.Generator) -> list[Low]:
    """Move each low point to the bottom of a surface fitted to all the rollouts.

    The strategy sees only ranks, so it wanders, and is drawn to wherever the spread is greatest.
    A regression finds the lowest mean.
    """
    centres, each = np.array([low.point for low in lows]), land.left // (3 * len(lows))
    count = min(each, 100)
    for last in (False, False, True):
        surface, sites = _fitted(land, centres), []
        for i in range(len(centres)):
            widths = np.geomspace(0.004, 0.3, 400)[:, None]
            pool = land.allowed(centres[i] + widths * rng.standard_normal((400, land.dim)))
            pool = np.vstack([centres[i], pool[cdist(pool, centres).argmin(axis=1) == i]])
            centres[i] = pool[surface.slack(pool)[0].argmin()]
            # The flanks say more about where the bottom is than the bottom itself does.
            guesses = pool[surface.paths(count, rng)(pool).argmin(axis=0)]
            sites.append(centres[i] + rng.uniform(1, 3, (count, 1)) * (guesses - centres[i]))
        if not last:
            land(np.vstack(sites), each // count)
    starts = [low.point for low in lows]
    measured = land.measure(np.vstack([centres, starts]), max(land.left // (2 * len(lows)), 2))
    return [
        old if old.height < new.height - 2 * np.hypot(old.error, new.error) else new
        for new, old in zip(measured, measured[len(lows) :], strict=False)
    ]


def _fitted(land: Landscape, centres: Floats) -> Surface:
    points, heights = np.vstack(land.points), np.concatenate(land.heights)
    rows = np.flatnonzero(np.isfinite(heights))
    rows = rows[:: 1 + len(rows) // MOST_FITTED]
    if len(rows) < 10:
        rows, heights = np.arange(len(points))[:10], np.zeros(len(points))
    points, heights = points[rows], heights[rows]
    relevance = 1 / (0.05 + cdist(points, centres).min(axis=1)) ** 2
    basis = Basis.around(points, relevance, np.ones(land.dim))
    return fit_means(basis, points, heights - heights.mean())
