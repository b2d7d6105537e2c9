"""The whole search: explore, descend as the noise allows, and keep the distinct low points."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.worst.exact import descend
from bayesval.estimators.worst.landscape import Landscape, Low, contenders
from bayesval.estimators.worst.noisy import descend_in_noise
from bayesval.stats.arrays import Floats
from bayesval.stats.designs import spread

MOST_CASES = 6
MOST_EXPLORED = 2048


@dataclass(frozen=True)
class Found:
    points: Floats
    """The distinct low points, lowest first."""
    noisy: bool


def search(land: Landscape, rng: np.random.Generator) -> Found:
    total = land.left
    points, heights = _explore(land, 0.1 * total, rng)
    # Repeating the lowest points shows noise where it matters, even if it is rare elsewhere.
    again = np.argsort(heights)[: max(min(total // 50, 8), 2)]
    noisy = not np.array_equal(land(points[again]), heights[again])
    finite = heights[np.isfinite(heights)]
    typical = float(np.mean(finite) if noisy else np.median(finite)) if finite.size else 0.0
    lows = [Low(*land.lowest())]
    with land.spending(land.left - (0.08 * total if noisy else min(0.03 * total, 90))):
        if noisy:
            lows = descend_in_noise(land, points, heights, typical, rng)
        else:
            lows = descend(land, points, heights, rng)
    repeats = max(land.left // (3 * 2 * max(len(lows) - 1, 1)), 2) if noisy else 1
    cases = _distinct(land, contenders(lows, typical), typical, repeats)
    return Found(np.array([case.point for case in cases]), noisy)


def _explore(land: Landscape, count: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Even points, the centre, and the extreme that their linear trend leads to."""
    points = spread(int(np.clip(count, 4, MOST_EXPLORED)), land.dim, rng)
    points[0] = 0.5
    if land.is_ball:
        points = 0.5 + (land.allowed(points) - 0.5) * rng.uniform(0.5, 1.5, (len(points), 1))
    points = land.allowed(points)
    heights = land(points)
    ranks = np.unique(heights, return_inverse=True)[1]
    trend = np.linalg.lstsq(points - points.mean(axis=0), ranks - ranks.mean())[0]
    extreme = land.allowed(0.5 - 1e9 * trend[None])
    return np.vstack([points, extreme]), np.r_[heights, land(extreme)]


def _distinct(land: Landscape, lows: list[Low], typical: float, repeats: int) -> list[Low]:
    """Keep each low point that a ridge parts from every lower one."""
    cases = lows[:1]

    def parted(low: Low, case: Low) -> bool:
        if np.linalg.norm(low.point - case.point) < 0.02:
            return False
        between = low.point + np.c_[[0.2, 0.5, 0.8]] * (case.point - low.point)
        bar = low.height + 0.01 * abs(typical - cases[0].height)
        return any(
            top.height > bar + 3 * np.hypot(top.error, low.error)
            for top in land.measure(between, repeats)
        )

    with land.spending(land.left):
        for low in lows[1:]:
            nearest_first = sorted(cases, key=lambda case: np.linalg.norm(case.point - low.point))
            if len(cases) < MOST_CASES and all(parted(low, case) for case in nearest_first[:2]):
                cases.append(low)
    return cases
