"""The one margin that a search follows."""

import numpy as np

from bayesval.estimators.interface import Outcomes
from bayesval.stats.arrays import Floats


def guiding_margin(outcomes: Outcomes, scales: Floats) -> Floats:
    """At most zero exactly where a rollout failed, so that `<` and `<=` rules stay apart."""
    margin = outcomes.margins.overall(scales)
    return np.where(outcomes.failed, np.minimum(margin, 0), np.maximum(margin, 1e-300))
