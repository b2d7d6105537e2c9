"""A safety requirement as a pytest assertion."""

from typing import Any

from bayesval.analyses.assessment import DEFAULT_PROB, assess
from bayesval.analyses.failure_probability import failure_probability
from bayesval.analyses.risk import Risk
from bayesval.present.terminal import refusal
from bayesval.problem.problem import Problem
from bayesval.results.verdict import Verdict, check_requirement
from bayesval.rollouts.trials import Trials


def assert_safe(
    problem: Problem | Trials,
    limit: float,
    *,
    policy: object = None,
    prob: float = DEFAULT_PROB,
    random_seed: int | None = 0,
    **arguments: Any,
) -> Risk:
    """Estimate the risk and return it, or raise `AssertionError` unless its verdict is a pass.

    An inconclusive verdict fails too. The seed is fixed by default, since a test that is retried
    on fresh seeds will in the end pass a policy that is over its limit.

    Parameters
    ----------
    limit : float
        The highest failure probability allowed.
    prob : float
        How sure the pass must be.
    **arguments
        Any others of `bv.failure_probability`, such as `budget` or `workers`.
    """
    __tracebackhide__ = True  # pytest then shows the user's line instead of this one
    check_requirement(limit, prob)
    risk = failure_probability(problem, policy=policy, random_seed=random_seed, **arguments)
    if risk.verdict(limit, prob) is Verdict.PASS:
        return risk
    overview = assess([risk], limit, prob).overview
    assert overview is not None
    likeliest = risk.most_likely_failure if "failures" in risk.data else None
    raise AssertionError(refusal(overview, likeliest))
