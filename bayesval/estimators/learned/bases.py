"""The families of functions that a trend is made of."""

from dataclasses import dataclass

import numpy as np

from bayesval.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Powers:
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


PLANE = Powers(1, np.arange(0))


@dataclass(frozen=True)
class Bumps:
    """A plane, and a Gaussian bump at each of some rollouts, for shapes that no polynomial has."""

    inputs: Ints
    """The few inputs that the bumps depend on."""
    centres: Floats
    width: float

    def features(self, u: Floats) -> Floats:
        return np.hstack([PLANE.features(u), self._heights(u)])

    def gradient(self, u: Floats, coefficients: Floats) -> Floats:
        of_plane, of_bumps = np.split(coefficients, [PLANE.size(u.shape[1])], axis=1)
        pulls = of_bumps * self._heights(u) / self.width**2
        slopes = PLANE.gradient(u, of_plane)
        slopes[:, self.inputs] += pulls @ self.centres - pulls.sum(1)[:, None] * u[:, self.inputs]
        return slopes

    def _heights(self, u: Floats) -> Floats:
        x, centres = u[:, self.inputs] / self.width, self.centres.astype(u.dtype) / self.width
        logs = x @ centres.T - np.vecdot(x, x)[:, None] / 2 - np.vecdot(centres, centres) / 2
        heights: Floats = np.exp(np.maximum(logs, -30))
        return heights


type Basis = Powers | Bumps
