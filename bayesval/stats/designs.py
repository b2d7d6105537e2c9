"""Points in the unit cube: spreading them evenly, and picking out the locally lowest."""

import numpy as np
from scipy import spatial
from scipy.stats import qmc

from bayesval.stats.arrays import Floats, Ints


def spread(count: int, dim: int, rng: np.random.Generator) -> Floats:
    """The first `count` points of a scrambled Sobol sequence."""
    points: Floats = qmc.Sobol(dim, rng=rng).random_base2(int(count - 1).bit_length())
    return points[:count]


def neighbours(points: Floats, count: int) -> Ints:
    """For each point, the rows of its nearest `count`, itself among them."""
    ranks = np.arange(1, min(count, len(points)) + 1)
    rows: Ints = spatial.KDTree(points).query(points, ranks)[1]
    return rows


def local_lows(points: Floats, heights: Floats, count: int) -> Ints:
    """The rows that none of their `count` nearest neighbours lies below, lowest first."""
    order = np.argsort(heights, kind="stable")
    ranks = np.argsort(order)
    is_low = ranks <= ranks[neighbours(points, count + 1)].min(axis=1)
    return order[is_low[order]]
