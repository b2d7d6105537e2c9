"""Where one more rollout might lie, beyond the lowest that was seen."""

import numpy as np

from bayesval.stats.arrays import Floats

OUTERMOST = 10
"""How many units at the end set the scale of the unseen tail."""
HEAVIEST_SHAPE = 0.5
"""The unseen tail is generalised Pareto: between exponential and the edge of finite variance."""


def below_the_sample(
    values: Floats,
    weights: Floats,
    shares: Floats,
    weight: float,
    depths: Floats,
    rng: np.random.Generator,
) -> Floats:
    """For each of `depths`, an unseen value of this `weight`, that many e-folds into the tail.

    `values` are finite and in rising order. Each row has a weight, and is a share of a unit.
    """
    marks = weight * np.array([shares.min(), 1 + OUTERMOST])
    end, inner = np.minimum(np.searchsorted(weights.cumsum(), marks), len(values) - 1)
    if inner == 0:
        return np.full(len(depths), values[0])
    excess = np.average(values[inner] - values[:inner], weights=weights[:inner])
    count = np.clip(shares[:inner].sum(), 1, OUTERMOST)
    scale = excess * count / rng.standard_gamma(count, len(depths))
    shape = rng.uniform(0, HEAVIEST_SHAPE, len(depths))
    reach = np.expm1(shape * (rng.standard_exponential(len(depths)) + depths)) / shape
    return np.asarray(values[end] - scale * reach)
