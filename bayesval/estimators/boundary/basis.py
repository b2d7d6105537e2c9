"""A Gaussian process over the unit cube, written as a few hundred fixed features.

The prior is a quadratic trend plus a Matérn-3/2 process, rough enough to turn the corner where two
ways of failing meet. The process is exact at its centres, which crowd where they are needed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from bayesval.stats.arrays import Floats, Ints

MOST_CENTRES = 140
CONSTANT, LINEAR, QUADRATIC, ROUGH = range(4)


def _kernel(a: Floats, b: Floats) -> Floats:
    distances = cdist(a, b)
    return np.asarray((1 + distances) * np.exp(-distances))


@dataclass(frozen=True)
class Basis:
    stretch: Floats
    """How much each axis matters; the process varies faster along those that matter more."""
    centres: Floats
    whitening: Floats

    @classmethod
    def around(cls, points: Floats, relevance: Floats, stretch: Floats) -> "Basis":
        """Choose centres by pivoted Cholesky: next the relevant point that is least explained."""
        stretch = 3.5 * stretch / np.linalg.norm(stretch) * 2**0.5
        points = points * stretch
        factor = np.zeros((min(MOST_CENTRES, max(len(points) // 3, 1)), len(points)))
        unexplained, chosen = np.ones(len(points)), list[int]()
        for k, row in enumerate(factor):
            pivot = int(np.argmax(unexplained * relevance))
            if unexplained[pivot] < 1e-9:
                break
            row[:] = _kernel(points[[pivot]], points)[0] - factor[:k, pivot] @ factor[:k]
            row /= np.sqrt(unexplained[pivot])
            unexplained = unexplained - row**2
            chosen.append(pivot)
        upper = factor[: len(chosen), chosen]
        return cls(stretch, points[chosen], linalg.solve_triangular(upper, np.eye(len(chosen))))

    @property
    def groups(self) -> Ints:
        """Which features share an amplitude."""
        dim = len(self.stretch)
        sizes = [1, dim, dim * (dim + 1) // 2, len(self.centres)]
        return np.repeat([CONSTANT, LINEAR, QUADRATIC, ROUGH], sizes)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The features, and the standard deviation of the process that they leave out."""
        centred = 2 * points - 1
        rows, columns = np.triu_indices(points.shape[1])
        scaled = centred * self.stretch / self.stretch.max()
        rough = _kernel(points * self.stretch, self.centres) @ self.whitening
        features = np.hstack(
            [np.ones((len(points), 1)), centred, scaled[:, rows] * scaled[:, columns], rough]
        )
        return features, np.sqrt(np.maximum(1 - np.einsum("nk,nk->n", rough, rough), 0))
