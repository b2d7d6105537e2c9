"""Failure rates from trials that share scenarios, between policies or as repeats."""

from collections.abc import Sequence

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.statistics import random_blocks
from bayesval.stats.weights import DRAWS, prior_masses


def scenario_shares(scenario: Ints, group: Ints | None = None) -> Floats:
    """A weight for each trial, such that the repeats of a scenario in one group add up to 1."""
    units = scenario
    if group is not None:
        _, units = np.unique(scenario * (group.max() + 1) + group, return_inverse=True)
    return 1 / np.bincount(units)[units]


def clustered_draws(
    failed: Sequence[Flags],
    scenarios: Sequence[Ints],
    weights: Sequence[Floats],
    rng: np.random.Generator,
    size: int = DRAWS,
) -> Floats:
    """Joint posterior draws of each policy's weighted failure rate, of shape (size, policies).

    The scenario is the independent unit: it has one random mass, which all policies share. The
    prior adds a failure and a success, each as heavy as the heaviest scenario, so that equal
    weights and no repeats give Beta(k + 1, n - k + 1). Policies need not have met the same
    scenarios. Each argument has one array per policy, with one row per trial.
    """
    blocks = random_blocks(max(int(codes.max()) for codes in scenarios) + 1, rng)
    sums = np.empty((2, blocks.max() + 1, len(failed)))
    for policy, (flags, codes, weight) in enumerate(zip(failed, scenarios, weights, strict=True)):
        weight = weight / np.bincount(codes, weight).max()
        for row, column in zip(sums, (weight * flags, weight), strict=True):
            row[:, policy] = np.bincount(blocks[codes], column, len(row))

    def draws(count: int) -> Floats:
        failures, total = rng.standard_exponential((count, sums.shape[1])) @ sums
        prior_failure, prior_total = prior_masses(len(failed), rng, count)
        return np.asarray((failures + prior_failure) / (total + prior_total[:, None]))

    return np.vstack([draws(min(DRAWS, size - done)) for done in range(0, size, DRAWS)])
