"""Failure rates from trials that share scenarios, between policies or as repeats."""

from collections.abc import Sequence

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.statistics import Bootstrap
from bayesval.stats.weights import DRAWS


def clustered_draws(
    failed: Sequence[Flags], scenarios: Sequence[Ints], rng: np.random.Generator, size: int = DRAWS
) -> Floats:
    """Joint posterior draws of each policy's failure rate, of shape (size, policies).

    The scenario is the independent unit. It has one random weight, which all policies share, and
    counts by the share of its trials that failed, however often it was repeated. Without repeats
    each column is Beta(k + 1, n - k + 1). Policies need not have met the same scenarios.
    """
    count = max(int(codes.max()) for codes in scenarios) + 1
    bootstrap = Bootstrap(count, rng, size)
    failures, total = _prior_masses(len(failed), rng, size)
    for policy, (flags, codes) in enumerate(zip(failed, scenarios, strict=True)):
        shares = 1 / np.bincount(codes)[codes]
        blocks, width = bootstrap.blocks[codes], bootstrap.weights.shape[1]
        failures[:, policy] += bootstrap.weights @ np.bincount(blocks, shares * flags, width)
        total[:, policy] += bootstrap.weights @ np.bincount(blocks, shares, width)
    return failures / total


def _prior_masses(policies: int, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
    """One prior failure and one prior success for each policy: the failed mass, and all of it.

    They are cut into imagined scenarios, on which the policies fail by the rows of a Hadamard
    matrix. Any two policies then give equal prior mass to their four joint outcomes, so that a
    few scenarios on which they differ cannot rank them with certainty.
    """
    imagined = 2 ** policies.bit_length()
    fails = np.bitwise_count(np.arange(imagined)[:, None] & np.arange(1, policies + 1)) % 2
    masses = rng.gamma(2 / imagined, size=(size, imagined))
    return masses @ fails, np.repeat(masses.sum(axis=1, keepdims=True), policies, axis=1)
