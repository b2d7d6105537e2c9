"""What the search sees: a cost over the unit cube, paid for by the rollout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from bayesval.stats.arrays import Floats

type Cost = Callable[[Floats, int], Floats]
"""Points (n, dim) and a number of repeats, to costs (n, repeats). Lower is a worse case."""

NEARLY_AS_LOW = 0.25
"""A rival is worth reporting within this share of the drop from a typical cost to the lowest."""


@dataclass(frozen=True, eq=False)
class Low:
    point: Floats
    height: float
    error: float = 0.0


def contenders(lows: list[Low], typical: float) -> list[Low]:
    best, *rest = sorted(lows, key=lambda low: low.height)
    bar = best.height + NEARLY_AS_LOW * max(typical - best.height, 0)
    return [best, *(low for low in rest if low.height <= bar + 2 * np.hypot(low.error, best.error))]


class _Spent(Exception):
    """Ends a step of the search, even from inside a library's optimiser."""


@dataclass
class Landscape:
    cost: Cost
    dim: int
    is_ball: bool
    """Whether only the ball inside the cube is allowed."""
    left: int
    """The rollouts that may still be spent."""
    points: list[Floats] = field(default_factory=list)
    heights: list[Floats] = field(default_factory=list)

    def __call__(self, points: Floats, repeats: int = 1) -> Floats:
        """The mean cost at the nearest allowed points."""
        return np.asarray(self._repeat(points, repeats).mean(axis=1))

    def measure(self, points: Floats, repeats: int) -> list[Low]:
        costs = self._repeat(points, repeats)
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(costs.std(axis=1) / max(repeats - 1, 1) ** 0.5)
        return list(map(Low, points, costs.mean(axis=1), errors))

    def _repeat(self, points: Floats, repeats: int) -> Floats:
        if len(points) * repeats > self.left:
            raise _Spent
        self.left -= len(points) * repeats
        points = self.allowed(points)
        costs = self.cost(points, repeats)
        self.points.append(points)
        self.heights.append(costs.mean(axis=1))
        return costs

    def allowed(self, points: Floats) -> Floats:
        if not self.is_ball:
            return np.clip(points, 0, 1)
        radii = np.linalg.norm(points - 0.5, axis=-1, keepdims=True)
        return np.asarray(0.5 + (points - 0.5) / np.maximum(2 * radii, 1))

    @contextmanager
    def spending(self, most: float) -> Iterator[None]:
        """Run a block until it ends or would spend more than `most` rollouts."""
        kept = max(self.left - int(most), 0)
        self.left -= kept
        with suppress(_Spent):
            yield
        self.left += kept

    def lowest(self, since: int = 0) -> tuple[Floats, float]:
        """The lowest point seen and its height, from batch `since` on."""
        heights = np.concatenate(self.heights[since:])
        return np.vstack(self.points[since:])[heights.argmin()], float(heights.min())

    @property
    def stride(self) -> float:
        """The standard deviation, along each axis, of a step that crosses much of the region."""
        return 0.3 / self.dim**0.5 if self.is_ball else 0.25
