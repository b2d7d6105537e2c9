"""One population's descent to failure on the real simulator: a run of subset simulation."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.descent import Population, Walker, next_threshold, regrow
from bayesval.estimators.guidance import guiding_margin
from bayesval.estimators.interface import Sample, Target
from bayesval.estimators.thinning import thinned
from bayesval.stats.arrays import Array, Floats

KEEP = 0.1
SMALLEST_POPULATION = 15


@dataclass(frozen=True)
class Descent:
    nominal: Sample
    """The first level, with unit weights."""
    sample: Sample
    families: Floats
    """The risk, split by the first-level ancestor of each failure. Empty if none was found."""
    depth: float
    """The probability of the last level reached."""
    rollouts: int

    @property
    def risk(self) -> float:
        return float(self.families.sum())


def levels_between(depth: float, risk: float) -> float:
    """About how many populations lead from a level of probability `depth` down to `risk`."""
    return max(float(np.log(risk / depth) / np.log(KEEP)), 0.5) + 0.7


def descend(
    target: Target, rollouts: int, expected_risk: float, phase: str, rng: np.random.Generator
) -> Descent:
    """Spend at most `rollouts`, shared among the levels that `expected_risk` suggests.

    The share is worked out anew at each level, so a longer way down shrinks the population and
    does not cut the descent short.
    """
    start, history = target.calls, _History(target, phase)
    size = max(int(rollouts / levels_between(1.0, expected_risk)), min(rollouts, 30))
    u = rng.standard_normal((size, target.dim))
    population, walker = Population.of(u, history.margin_of(u)), Walker(size)
    nominal = history.sample(population, 1.0)
    depth, strata = 1.0, []
    while threshold := next_threshold(population.margins, KEEP):
        survives = population.margins <= threshold
        deeper, left = depth * survives.mean(), rollouts - (target.calls - start)
        # A level that was not foreseen says that more may follow.
        ahead = levels_between(deeper, expected_risk) if deeper > expected_risk else 3.0
        moves = int(left / ahead)
        if moves < SMALLEST_POPULATION or deeper < 1e-250:
            break
        strata.append(thinned(history.sample(population[~survives], depth / size), rng))
        size = int(survives.sum()) + moves
        population, walker = regrow(
            population[survives], size, threshold, history.margin_of, walker, rng
        )
        depth = deeper
    strata.append(history.sample(population, depth / size))
    _, family_sizes = np.unique(population.ancestors[population.margins <= 0], return_counts=True)
    sample = thinned(Sample.concatenate(strata), rng)
    return Descent(nominal, sample, family_sizes * depth / size, depth, target.calls - start)


class _History:
    """Evaluates margins, and remembers what the chains do not carry about each rollout."""

    def __init__(self, target: Target, phase: str) -> None:
        self.target, self.phase = target, phase
        self.scales: Floats | None = None
        self.broken: list[Array] = []
        self.streams: list[Array] = []

    def margin_of(self, u: Floats) -> Floats:
        outcomes = self.target(u, self.phase)
        if self.scales is None:
            self.scales = outcomes.margins.scales()
        self.broken.append(outcomes.broken)
        self.streams.append(outcomes.streams)
        return guiding_margin(outcomes, self.scales)

    def sample(self, members: Population, weight: float) -> Sample:
        broken, streams = (np.concatenate(p)[members.rows] for p in (self.broken, self.streams))
        log_weights = np.full(len(members), np.log(weight))
        return Sample(members.u, log_weights, members.margins <= 0, broken, streams)
