"""Failure rates from trials that share scenarios, between policies or as repeats."""

from collections.abc import Sequence

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.statistics import Bootstrap
from bayesval.stats.weights import DRAWS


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
    bootstrap = Bootstrap(max(int(codes.max()) for codes in scenarios) + 1, rng, size)
    prior_failure, prior_total = _prior_masses(len(failed), rng, size)
    draws = np.empty((size, len(failed)))
    for policy, (flags, codes, weight) in enumerate(zip(failed, scenarios, weights, strict=True)):
        weight = weight / np.bincount(codes, weight).max()
        blocks, width = bootstrap.blocks[codes], bootstrap.weights.shape[1]
        failures = bootstrap.weights @ np.bincount(blocks, weight * flags, width)
        total = bootstrap.weights @ np.bincount(blocks, weight, width)
        draws[:, policy] = (failures + prior_failure[:, policy]) / (total + prior_total)
    return draws


def _prior_masses(policies: int, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
    """Two prior trials: the part of their mass on which each policy fails, and all of it.

    They are cut into imagined scenarios, on which the policies fail by the rows of a Hadamard
    matrix. Any two policies then give equal prior mass to their four joint outcomes, so that a
    few scenarios on which they differ cannot rank them with certainty.
    """
    imagined = 2 ** policies.bit_length()
    fails = np.bitwise_count(np.arange(imagined)[:, None] & np.arange(1, policies + 1)) % 2
    masses = rng.gamma(2 / imagined, size=(size, imagined))
    return masses @ fails, masses.sum(axis=1)
