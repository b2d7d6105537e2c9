"""Far tails of a model, from a small sample whose standard normals were all scaled up.

Where x is an increasing function of one normal combination, the quantile at Φ(t) of that sample is
exactly the model's quantile at Φ(SCALE t). Elsewhere it is a guide, alike for any two models.
"""

import numpy as np
from scipy import special

from bayesval.stats.arrays import Array, Floats

SCALE = 2.5


def stretched_normals(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    """Each column holds the same evenly spread values of N(0, SCALE²), in its own order."""
    return rng.permuted(np.repeat(scores(rows)[:, None], columns, axis=1), axis=0)


def scores(rows: int) -> Floats:
    """The normal score, under the model itself, of each sorted value of a stretched sample."""
    return np.asarray(SCALE * special.ndtri((np.arange(rows) + 0.5) / rows))


def chance_above(stretched: Floats, thresholds: Floats) -> Floats:
    """P(x >= threshold) under the model, from its sorted stretched sample."""
    return np.append(special.ndtr(-scores(len(stretched))), 0.0)[
        np.searchsorted(stretched, thresholds)
    ]


def atoms(stretched: Array) -> set[float]:
    """The values at which a continuous variable has a point mass, as a censored one does."""
    if stretched.dtype.kind != "f":
        return set()
    ordered = np.sort(stretched.reshape(len(stretched), -1), axis=0)
    # Further out than this, a bounded variable may merely round onto its bound.
    ordered = ordered[np.abs(scores(len(ordered))) < 7]
    return set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())
