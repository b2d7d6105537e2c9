"""The default estimator: learn a surrogate, then measure its mistakes on real rollouts."""

from bayesval.estimators.learned.learning import Guide, learn
from bayesval.estimators.learned.measuring import measure, posterior, sample
from bayesval.estimators.learned.plan import estimate, find_proposal

__all__ = ["Guide", "estimate", "find_proposal", "learn", "measure", "posterior", "sample"]
