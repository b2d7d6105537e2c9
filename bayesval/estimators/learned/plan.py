"""How the default estimator spends its budget, and when it changes method."""

import numpy as np

from bayesval.estimators import monte_carlo
from bayesval.estimators.interface import Effort, Estimate, Target, relative_half_width
from bayesval.estimators.learned.learning import learn
from bayesval.estimators.learned.measuring import Stage, measure, posterior, sample
from bayesval.estimators.thinning import thinned
from bayesval.stats.mixture import Mixture

LEARNING = 0.45
LARGEST_STAGE = 8192


def estimate(target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    most = 1000 + 20 * target.dim if effort.precision is None else 200 + 15 * target.dim
    guide = learn(target, min(int(LEARNING * effort.left(target)), most, 4000), rng)
    if guide.evidence.failed.all() or not guide.evidence.failed.any():
        return monte_carlo.estimate(target, effort, rng)

    stages: list[Stage] = []
    size = effort.left(target) // 3 + 1 if effort.precision is None else 100
    while (rollouts := min(size, effort.left(target), LARGEST_STAGE)) > 0:
        stages.append(measure([target], [guide], rollouts, rng))
        draws = posterior(stages, rng)[:, 0]
        effort.report(draws)
        if effort.precision is not None:
            if len(stages) > 1 and effort.satisfied_by(draws):
                break
            spent = sum(map(len, stages))
            needed = spent * ((relative_half_width(draws) / effort.precision) ** 2 - 1)
            size = int(np.clip(needed, 100, spent))
    return Estimate(draws, thinned(sample(stages, 0), rng))


def find_proposal(target: Target, rollouts: int, rng: np.random.Generator) -> Mixture | None:
    """A proposal that covers the failures, scouts included; None if no failure was found."""
    guide = learn(target, rollouts, rng)
    return guide.proposal if guide.evidence.failed.any() else None
