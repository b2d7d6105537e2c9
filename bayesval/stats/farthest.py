"""Keep the points of a stream that lie farthest from the origin."""

import numpy as np

from bayesval.stats.arrays import Flags, Floats

MOST_POINTS = 1000
MOST_VALUES = 250_000


class Farthest:
    def __init__(self, dim: int) -> None:
        self.points: Floats = np.zeros((0, dim))
        self._room = int(np.clip(MOST_VALUES // max(dim, 1), 20, MOST_POINTS))
        self._nearest = -1.0

    def meet(self, u: Floats, eligible: Flags) -> None:
        fresh = u[eligible & (np.einsum("ij,ij->i", u, u) > self._nearest)]
        self.points = np.concatenate([self.points, fresh])
        if len(self.points) > self._room:
            distances = np.einsum("ij,ij->i", self.points, self.points)
            kept = np.argpartition(-distances, self._room)[: self._room]
            self.points, self._nearest = self.points[kept], distances[kept].min()
