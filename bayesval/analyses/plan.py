"""How many rollouts will it take?"""

import math
from numbers import Real

import numpy as np
import xarray as xr

from bayesval.analyses.arguments import checked_count
from bayesval.errors import InputError
from bayesval.layout import build_tree
from bayesval.results.result import Result
from bayesval.stats.arrays import Floats
from bayesval.stats.intervals import checked_probability
from bayesval.stats.planning import MOST_ROLLOUTS, fewest, posterior_quantile, precision_after

DRAWS = 1000


class Plan(Result):
    """What `plan` gives. `data.posterior` is the risk's posterior that the run should end with."""

    kind = "plan"

    @property
    def rollouts(self) -> int:
        """The fewest plain rollouts that do it."""
        return int(self.meta["rollouts"])

    def __index__(self) -> int:
        """`int(plan)` is its rollouts."""
        return self.rollouts

    @property
    def rule_of_thumb(self) -> int | None:
        """ln(2/δ) / (ε² p) for a precision, and ln(1/δ) / limit for clean trials; δ = 1 - prob."""
        rule: int | None = self.meta["rule_of_thumb"]
        return rule

    @property
    def seconds(self) -> float | None:
        """How long that takes, if `seconds_per_rollout` was given."""
        seconds: float | None = self.meta["seconds"]
        return seconds


def plan(
    *,
    p: float | None = None,
    precision: float | None = None,
    limit: float | None = None,
    prob: float = 0.95,
    seconds_per_rollout: float | None = None,
    workers: int = 1,
) -> Plan:
    """The plain rollouts that a precision needs, or the trials that pass a limit.

    Parameters
    ----------
    p : float, optional
        The failure probability that you expect.
    precision : float, optional
        With `p`: half the credible interval over the estimate, so 0.1 means ±10%.
    limit : float, optional
        Alone: count the trials without a failure that pass this limit. With `p`: count the
        trials that pass it when they fail at that rate.
    prob : float
        The probability of the interval, or of the verdict.
    seconds_per_rollout, workers : optional
        Turn the count into a duration.

    Notes
    -----
    The count is exact for a run that sees the expected number of failures, so about half of real
    runs need somewhat more. Trials must be independent. The default method of
    `failure_probability` needs far fewer rollouts than this where failures are rare.
    """
    if (precision is None) == (limit is None) or (precision is not None and p is None):
        raise InputError(
            "Give p and precision, as in p=1e-4, precision=0.1, or a limit, as in limit=1e-3."
        )
    prob, workers = checked_probability("prob", prob), checked_count("workers", workers, 1)
    rate = 0.0 if p is None else checked_probability("p", p)
    cost = seconds_per_rollout
    if cost is not None and not (isinstance(cost, Real) and 0 < cost < math.inf):
        raise InputError(f"seconds_per_rollout must be a positive number, not {cost!r}.")

    if limit is None:
        goal = checked_probability("precision (0.1 means ±10%)", precision)
    elif rate >= (goal := checked_probability("limit", limit)):
        raise InputError(f"A policy that fails with p={p} cannot pass a limit of {limit}.")

    def reached(trials: Floats | float) -> Floats:
        if limit is None:
            return precision_after(trials, rate, prob)
        return posterior_quantile(rate * trials, trials, prob)

    if (rollouts := fewest(lambda trials: reached(trials) <= goal)) is None:
        raise InputError(
            f"That needs over {MOST_ROLLOUTS:.0e} plain rollouts. Ask for less, or use the default "
            "method of failure_probability, which steers rollouts toward failure."
        )
    rule_of_thumb = None
    if limit is None:
        rule_of_thumb = math.ceil(math.log(2 / (1 - prob)) / (goal**2 * rate))
    elif p is None:
        rule_of_thumb = math.ceil(-math.log1p(-prob) / goal)

    trials = np.geomspace(max(rollouts / 100, 1), 10 * rollouts, 60)
    levels = np.random.default_rng(0).permutation(np.arange(0.5, DRAWS)) / DRAWS
    draws = posterior_quantile(rate * rollouts, float(rollouts), levels)
    groups = {
        "posterior": xr.Dataset({"p_fail": (("chain", "draw"), draws[None])}),
        "curve": xr.Dataset({"reached": ("rollouts", reached(trials))}, {"rollouts": trials}),
    }
    meta = {
        "p": rate or None,
        "precision": goal if limit is None else None,
        "limit": None if limit is None else goal,
        "prob": prob,
        "rollouts": rollouts,
        "rule_of_thumb": rule_of_thumb,
        "workers": workers,
        "seconds_per_rollout": cost,
        "seconds": None if cost is None else cost * -(-rollouts // workers),
    }
    return Plan(build_tree("plan", groups, calls=0, meta=meta))
