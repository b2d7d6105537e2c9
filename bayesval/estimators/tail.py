"""Aim rollouts at a metric's far tail, whose edge is not known beforehand."""

from collections.abc import Callable

import numpy as np

from bayesval.estimators.descent import Population, Walker, next_threshold, regrow
from bayesval.estimators.interface import Target
from bayesval.estimators.learned import find_proposal
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture

KEEP = 0.2
SLACK = 4.0
"""The proposal covers this many times the tail asked for, as its edge is found only roughly."""


def aim_at_tail(
    u: Floats,
    values: Floats,
    value_of: Callable[[Floats], Floats],
    target_below: Callable[[float], Target],
    alpha: float,
    rollouts: int,
    rng: np.random.Generator,
) -> Mixture | None:
    """A proposal for the lowest `alpha` share of a value, from plain rollouts `u` and `values`.

    Subset simulation finds the tail's edge, and the default estimator then learns the region
    beyond it. None if the tail is an atom that the plain rollouts already show.
    """
    population, walker, depth = Population.of(u, values), Walker(len(u)), 1.0
    levels = max(int(np.ceil(np.log(SLACK * alpha) / np.log(KEEP))) - 1, 1)
    moves, left, edge = int(0.4 * rollouts) // levels, rollouts, np.inf
    while True:
        distinct, ranks = np.unique(population.margins, return_inverse=True)
        rank = next_threshold(ranks + 1.0, max(SLACK * alpha / depth, KEEP))
        if rank is None:
            break
        edge, share = distinct[int(rank) - 1], np.mean(ranks < rank)
        population, depth = population[ranks < rank], depth * share
        if depth <= 1.2 * SLACK * alpha or not moves or left - moves < rollouts / 3:
            break
        size = min(len(population), max(int(KEEP * moves / (1 - KEEP)), 1))
        seeds = population[rng.permutation(len(population))[:size]]
        population, walker = regrow(seeds, size + moves, edge, value_of, walker, rng)
        left -= moves
    if not np.isfinite(edge):
        return None
    learned = find_proposal(target_below(float(edge)), left, rng)
    return learned or Mixture.fit(population.u, np.ones(len(population)), rng).with_scouts(0.2)
