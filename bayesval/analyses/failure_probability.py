"""How often does a policy fail?"""

from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

import numpy as np
import xarray as xr

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign, policy_name
from bayesval.analyses.logged import risks_from_trials
from bayesval.analyses.proposal import Blend
from bayesval.analyses.risk import Risk
from bayesval.analyses.risk_building import explained, risk_from, risk_from_draws
from bayesval.errors import InputError, unknown_name
from bayesval.estimators import cross_entropy, importance, learned, monte_carlo, subset
from bayesval.estimators.interface import Effort, Estimator, relative_half_width
from bayesval.present import numbers
from bayesval.problem.problem import Problem
from bayesval.rollouts.options import RunOptions, Settings
from bayesval.rollouts.trials import Trials
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.intervals import checked_probability, interval
from bayesval.stats.weights import beta_draws

DEFAULT_BUDGET = 10_000
DEFAULT_PRECISION = 0.05
BUDGET_FOR_A_PRECISION = 1_000_000
SMALLEST_BUDGET = {
    "auto": 50,
    "monte_carlo": 1,
    "importance": 50,
    "cross_entropy": 200,
    "subset": 300,
}
_ESTIMATORS: dict[str, Estimator] = {
    "auto": learned.estimate,
    "monte_carlo": monte_carlo.estimate,
    "cross_entropy": cross_entropy.estimate,
    "subset": subset.estimate,
}


def failure_probability(
    problem: Problem | Trials,
    policy: object = None,
    *,
    budget: int | None = None,
    precision: float | None = None,
    method: str = "auto",
    proposal: Any = None,
    **options: Unpack[RunOptions],
) -> Risk:
    """The posterior of the probability that one rollout fails.

    Parameters
    ----------
    problem : Problem or Trials
        A system with a failure rule, or logged trials, for which `policy` is a name.
    policy : optional
        Whatever the simulator takes as `policy`.
    budget : int, optional
        A hard cap on rollouts, all phases counted.
    precision : float, optional
        Stop once half the 95% interval is this share of the estimate. Alone, it may spend up to
        a million rollouts. With neither, the aim is 0.05 within 10,000.
    method : {"auto", "monte_carlo", "importance", "cross_entropy", "subset"}
    proposal : pm.Model, optional
        For `"importance"`: some or all of the environment's variables, moved toward failure.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    The answer is wrong if the environment's tails are, or if there is a way to fail that neither
    the search nor its scouts met. Noise drawn from `rng` is counted but cannot be steered, so
    declare in the model any noise that failures depend on.
    """
    if isinstance(problem, Trials):
        given = {"budget": budget, "precision": precision, "proposal": proposal}
        return _from_trials(problem, policy, method, given, options)
    if proposal is not None and method == "auto":
        method = "importance"
    _check_method(method, proposal)
    asked = precision is not None
    if precision is not None:
        precision = checked_probability("precision (0.1 means ±10%)", precision)
    if budget is None:
        budget = BUDGET_FOR_A_PRECISION if asked else DEFAULT_BUDGET
        precision = precision or DEFAULT_PRECISION
    budget = checked_count(f"The budget for method={method!r}", budget, SMALLEST_BUDGET[method])

    name = policy_name(policy)
    with Campaign(problem, {name: policy}, options, budget=budget, label=name) as campaign:
        risk = estimate_risk(
            campaign,
            name,
            budget,
            precision=precision,
            method=method,
            proposal=proposal,
            shortfall=Severity.WARNING if asked else Severity.NOTE,
        )
    return explained(risk, policy)


def from_counts(failures: int, trials: int, prior: tuple[float, float] = (1, 1)) -> Risk:
    """The exact Beta posterior of `failures` in `trials` independent trials.

    The default prior is uniform. Jeffreys' (0.5, 0.5) would pass a policy at its limit three
    times too often where no failure is seen. Repeats of one scenario are not independent trials:
    `bv.read_trials` handles those.
    """
    failures, trials = checked_count("failures", failures, 0), checked_count("trials", trials, 1)
    if failures > trials:
        raise InputError(
            f"There cannot be {failures:,} failures in {trials:,} trials. "
            "The order is from_counts(failures, trials)."
        )
    pair = tuple(prior) if np.iterable(prior) else ()
    if len(pair) != 2 or not all(isinstance(x, Real) and 0 < float(x) < np.inf for x in pair):
        raise InputError(f"prior must be two positive numbers, as in (1, 1), not {prior!r}.")
    prior = float(pair[0]), float(pair[1])
    return risk_from_draws(
        beta_draws(failures, trials, np.random.default_rng([failures, trials]), prior=prior),
        calls=trials,
        meta={"method": "counts", "prior": prior},
        counts=(failures, trials),
        exact=True,
        prior=prior,
    )


def estimate_risk(
    campaign: Campaign,
    policy: str,
    budget: int,
    *,
    precision: float | None = None,
    method: str = "auto",
    proposal: Any = None,
    shortfall: Severity = Severity.WARNING,
) -> Risk:
    """One policy's risk, for at most `budget` of a campaign's rollouts."""
    start, rng = campaign.calls, campaign.rng("estimate")
    trace: dict[int, tuple[float, ...]] = {}

    def report(draws: Floats) -> None:
        low, high = interval(draws)
        trace[campaign.calls - start] = float(draws.mean()), low, high
        campaign.show(numbers.probability_range(low, high))

    effort, phi = Effort(budget, precision, report), None
    meta: dict[str, Any] = {"precision": precision}
    if campaign.problem.posterior is not None:
        from bayesval.analyses.field_data import estimate_with_posterior  # slow to import

        if method != "auto":
            raise InputError(
                f"With posterior=, only the default method gives a risk for each draw; {method!r} "
                "would average over them. Leave out method= and proposal=."
            )
        return estimate_with_posterior(campaign, policy, effort, shortfall=shortfall, meta=meta)
    if proposal is None:
        estimate = _ESTIMATORS[method](campaign.target(policy), effort, rng)
    else:
        blend = Blend(campaign, policy, proposal)
        estimate = importance.estimate(blend, effort, rng, campaign.problem.space.dim)
        sample, phi = blend.in_environment(estimate.sample)
        estimate = replace(estimate, sample=sample)
        meta["proposal"] = blend.proposal.description
    report(estimate.draws)

    calls = campaign.calls - start
    missed = _precision_findings(estimate.draws, precision, calls, shortfall)
    return risk_from(
        replace(estimate, findings=estimate.findings + missed),
        campaign,
        policy,
        method=method,
        calls=calls,
        meta=meta,
        extra_groups={"convergence": _convergence(trace)},
        phi=phi,
    )


def _check_method(method: str, proposal: Any) -> None:
    if not isinstance(method, str) or method not in SMALLEST_BUDGET:
        raise InputError(unknown_name("method", method, SMALLEST_BUDGET))
    if method == "importance" and proposal is None:
        raise InputError(
            'method="importance" needs proposal=, a PyMC model of the variables moved toward '
            "failure. The default method finds one by itself."
        )
    if method != "importance" and proposal is not None:
        raise InputError(f'A proposal goes with method="importance", not {method!r}.')


def _from_trials(
    trials: Trials, policy: object, method: str, given: dict[str, Any], options: RunOptions
) -> Risk:
    unusable = [name for name, value in given.items() if value is not None]
    if unusable or method not in ("auto", "monte_carlo"):
        raise InputError(
            f"Logged trials are counted as they are, so leave out {(*unusable, 'method')[0]}=."
        )
    name, rng = trials.select(policy).name, np.random.default_rng(Settings.of(options).seed or 0)
    return risks_from_trials(trials, rng, [name])[name]


def _precision_findings(
    draws: Floats, precision: float | None, calls: int, severity: Severity
) -> tuple[Finding, ...]:
    if precision is None or (reached := relative_half_width(draws)) <= precision:
        return ()
    message = (
        f"The precision of ±{numbers.exact(precision)} was missed: {calls:,} rollouts "
        f"reached ±{numbers.probability(reached) if reached < 1 else f'{reached:.0%}'}."
    )
    return (
        Finding("precision_missed", severity, message, "Raise the budget.", reached, precision),
    )


def _convergence(trace: dict[int, tuple[float, ...]]) -> xr.Dataset:
    columns = zip(("estimate", "low", "high"), np.array(list(trace.values())).T, strict=True)
    return xr.Dataset({name: ("calls", column) for name, column in columns}, {"calls": list(trace)})
