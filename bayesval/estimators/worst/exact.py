"""Descent where one point always gives the same cost."""

import numpy as np

from bayesval.estimators.worst.landscape import Landscape, Low
from bayesval.estimators.worst.moves import Evolution, polish, sweep
from bayesval.stats.arrays import Floats
from bayesval.stats.designs import local_lows, spread

SAME_PLACE = 1e-3


def descend(
    land: Landscape, points: Floats, heights: Floats, rng: np.random.Generator
) -> list[Low]:
    """Take turns at moves that suit different landscapes, since nothing says which this is."""
    total, lows = land.left, list[Low]()
    one_polish = 25 * (land.dim + 2)

    def settle(start: Floats, width: float = 1.0, tolerance: float = 1e-4) -> None:
        since = len(land.points)
        with land.spending(one_polish):
            polish(land, start, width * (0.25 if land.is_ball else 0.03), tolerance)
        if len(land.points) > since:
            lows.append(Low(*land.lowest(since)))

    def settle_dips(points: Floats, heights: Floats, width: float, most: int | None) -> None:
        for start in points[local_lows(points, heights, land.dim + 2)[:most]]:
            settle(start, width)

    def look_around(width: float, count: int, most: int | None) -> None:
        centre = np.clip(land.lowest()[0], width / 2, 1 - width / 2)
        near = land.allowed(centre + width * (spread(count, land.dim, rng) - 0.5))
        settle_dips(near, land(near), width, most)

    with land.spending(total - min(0.05 * total, one_polish)):
        if land.is_ball:
            settle(points[0])
        with land.spending(max(0.15 * total, one_polish)):
            settle_dips(points, heights, 1.0, None)
        for turn in range(total):
            with land.spending(0.3 * total):
                sweep(land, rng)
            settle(land.lowest()[0], 0.1)
            with land.spending(0.3 * total):
                size = np.clip(total / (500 * land.dim), 1, 8)
                step = land.stride / (1, 4)[turn % 2]
                Evolution(land.lowest()[0], step, size, rng).run(land, until=3e-3)
            settle(land.lowest(-1)[0], 0.1)
            with land.spending(0.3 * total):
                while True:
                    look_around(_width_of_basins(land, lows, rng), 8 * land.dim, 2)
            with land.spending(0.1 * total):
                look_around(1.0, int(np.clip(0.04 * total, 4, 2048)), None)
            if land.left < 8 * land.dim:
                break
    settle(land.lowest()[0], 0.1, tolerance=1e-10)
    with land.spending(2 * one_polish):  # gradients stop short at a kink or a step
        Evolution(land.lowest()[0], land.stride / 100, 1, rng).run(land, until=1e-7)
    return [Low(*land.lowest()), *lows]


def _width_of_basins(land: Landscape, lows: list[Low], rng: np.random.Generator) -> float:
    """A window around the lowest point that should hold its neighbouring basins."""
    lowest = land.lowest()[0]
    gaps = np.array([np.abs(low.point - lowest).max() for low in lows])
    return float(min(gaps[gaps > SAME_PLACE].min(initial=1) * rng.uniform(1.5, 4), 1))
