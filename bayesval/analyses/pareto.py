"""Which policies are worth choosing between, when objectives conflict?"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

import numpy as np

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign
from bayesval.analyses.pareto_family import Family, search
from bayesval.analyses.pareto_front import ParetoFront, front_from
from bayesval.analyses.pareto_objectives import parse_objectives, risk_position
from bayesval.analyses.pareto_scores import logged_scores, simulated_scores
from bayesval.analyses.policies import default_budget, logged_names, named, refuse_unused
from bayesval.analyses.risk import Risk
from bayesval.errors import InputError
from bayesval.problem.problem import Problem
from bayesval.rollouts.options import RunOptions, Settings
from bayesval.rollouts.trials import Trials

METRIC_BUDGET = 2000
FAMILY_BUDGET, RISKY_FAMILY_BUDGET = 50_000, 200_000
SMALLEST_FAMILY_BUDGET = 100


def pareto(
    problem: Problem | Trials,
    policies: Mapping[str, object] | Callable[..., object] | Iterable[str] | None = None,
    *,
    objectives: Mapping[str, str],
    over: Mapping[str, tuple[float, float]] | None = None,
    budget: int | None = None,
    risks: Mapping[str, Risk] | None = None,
    **options: Unpack[RunOptions],
) -> ParetoFront:
    """The policies that no other beats in every objective, and how sure that is.

    Parameters
    ----------
    problem : Problem or Trials
        A system to simulate, or logged trials.
    policies : {name: policy}, or a function
        A function is a family: it takes the names in `over` as keywords and returns a policy.
        With logged trials, an optional list of names.
    objectives : {objective: "min" or "max"}
        Two or more of: a metric expression (its mean), `"cvar(metric, 0.05)"` (the mean of its
        worst 5%) and `"p_fail"`.
    over : {parameter: (low, high)}, optional
        The ranges in which to search a family. Half the budget searches; the other half scores
        up to 20 finalists on fresh rollouts, so that the search's luck does not flatter them.
    budget : int, optional
        A hard cap on rollouts, all policies counted. By default 2,000 a policy, or as for
        `compare` with `"p_fail"`; for a family 50,000, or 200,000 with `"p_fail"`.
    risks : {name: Risk}, optional
        Risks computed earlier, such as a comparison's, to serve as `"p_fail"`. The whole budget
        then goes to the metrics.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    `prob_optimal` is among the policies that were scored: a family may hold better ones than the
    search found. A policy whose metric is NaN is named as unusable and left off the front.
    """
    goals = parse_objectives(objectives)
    if isinstance(problem, Trials):
        refuse_unused("Logged trials", budget=budget, over=over, risks=risks)
        names = logged_names(problem, policies, 1)
        rng = np.random.default_rng(Settings.of(options).seed or 0)
        return front_from(
            logged_scores(problem, names, goals, rng),
            goals,
            calls=sum(len(problem.select(name)) for name in names),
            meta={**problem.provenance(), "source": "trials"},
            findings=problem.findings,
        )

    if not isinstance(problem, Problem):
        raise InputError(f"pareto takes a Problem or logged trials, not {type(problem).__name__}.")
    risky = risk_position(goals) is not None
    family = Family.of(policies, over) if callable(policies) or over is not None else None
    given: dict[str, object] = {} if family else named(policies, 1)
    known = None if risks is None else _checked_risks(risks, given, risky, problem)
    if family:
        usual, least = RISKY_FAMILY_BUDGET if risky else FAMILY_BUDGET, SMALLEST_FAMILY_BUDGET
    else:
        usual = default_budget(len(given)) if risky and not known else METRIC_BUDGET * len(given)
        least = len(given)
    budget = checked_count("The budget", usual if budget is None else budget, least)

    names, meta = list(given), dict[str, Any](source="problem")
    with Campaign(problem, given, options, budget=budget, label="pareto") as campaign:
        if risky:
            problem.required_rule()
        if family:
            parameters, tried = search(campaign, family, goals, budget // 2)
            names = list(parameters)
            meta |= {"parameters": parameters, "over": dict(family.ranges), "tried": tried}
        scores = simulated_scores(campaign, names, goals, budget - campaign.calls, known)
    meta = {**campaign.provenance(), "policies": names, **meta}
    return front_from(scores, goals, calls=campaign.calls, meta=meta)


def _checked_risks(
    risks: object, policies: Mapping[str, object], risky: bool, problem: Problem
) -> dict[str, Risk]:
    if not (risky and policies and isinstance(risks, Mapping)):
        raise InputError(
            "risks= takes {name: risk}, and goes with named policies and the objective 'p_fail'."
        )
    by_name, rule = {str(name): risk for name, risk in risks.items()}, problem.required_rule().text
    for name in policies:
        if not isinstance(risk := by_name.get(name), Risk):
            raise InputError(f"risks holds no risk for the policy {name!r}.")
        if (other := risk.meta.get("rule") or rule) != rule:
            raise InputError(f"The risk of {name!r} is for the rule {other!r}, not {rule!r}.")
    return {name: by_name[name] for name in policies}
