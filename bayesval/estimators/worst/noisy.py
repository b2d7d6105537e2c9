"""Descent where one point gives different costs from rollout to rollout."""

import numpy as np

from bayesval.estimators.worst.landscape import Landscape, Low, contenders
from bayesval.estimators.worst.moves import Evolution
from bayesval.stats.arrays import Floats
from bayesval.stats.designs import local_lows, neighbours

MOST_RUNS = 8


def descend_in_noise(
    land: Landscape, points: Floats, heights: Floats, typical: float, rng: np.random.Generator
) -> list[Low]:
    """Race a strategy from each dip. A run's centre is its answer, never its luckiest rollout."""
    total = land.left
    smooth = heights[neighbours(points, 2 + int(len(points) ** 0.5 / 3))].mean(axis=1)
    dips = local_lows(points, smooth, max(len(points) // 25, 2))
    most = int(np.clip(total / (120 * land.dim**0.5), 1, MOST_RUNS))
    starts = [*points[dips[:most]], points[-1]]
    runs = [Evolution(start, land.stride / 3, 1.5, rng) for start in starts]
    lows = [Low(starts[0], float(smooth[dips[0]]))]
    for rounds_left in (3, 2, 1):
        with land.spending(land.left / rounds_left):
            each = land.left / len(runs)
            for run in runs:
                with land.spending(0.75 * each):
                    run.run(land, until=1e-4, repeats=max(land.left // (8 * run.population), 1))
            recent = [run.centres[-1 - len(run.centres) // 4 :] for run in runs]
            centres = land.allowed(np.array([np.mean(path, axis=0) for path in recent]))
            measured = land.measure(centres, int(np.clip(land.left // len(runs), 2, each)))
            lows = []
            for low in contenders(measured, typical):
                if all(np.linalg.norm(low.point - kept.point) > 0.08 for kept in lows):
                    lows.append(low)
            run_of = {id(low): run for low, run in zip(measured, runs, strict=True)}
            runs = [run_of[id(low)] for low in lows]
    return lows
