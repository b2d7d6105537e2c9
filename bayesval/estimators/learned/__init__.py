"""The default estimator: learn a surrogate, then measure its mistakes on real rollouts.

`preparing` runs rounds of `learning`, each of which fits a `surrogate` and maps its failure
`region`. `concluding` runs stages of `measuring` and turns them into a `posterior`.
"""

import numpy as np

from bayesval.estimators.interface import Effort, Estimate, Target
from bayesval.estimators.learned.concluding import conclude
from bayesval.estimators.learned.fallbacks import by_chains
from bayesval.estimators.learned.learning import Guide
from bayesval.estimators.learned.preparing import MOST_INPUTS, find_proposal, prepare

__all__ = ["MOST_INPUTS", "Guide", "conclude", "estimate", "find_proposal", "prepare"]


def estimate(target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    if target.dim > MOST_INPUTS:
        reason = f"There are over {MOST_INPUTS:,} random inputs"
        return by_chains(target, effort, rng, reason, "Draw noise that matters little from rng.")
    return conclude([target], [prepare(target, effort, rng)], effort, rng)[0]
