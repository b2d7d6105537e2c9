"""Which policy fails least often?"""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign
from bayesval.analyses.comparison import Comparison, comparison_tree
from bayesval.analyses.logged import risks_from_trials
from bayesval.analyses.policies import (
    default_budget,
    joint_draws,
    logged_names,
    named,
    paired_risks,
    refuse_unused,
    separate_draws,
)
from bayesval.analyses.risk import Risk
from bayesval.analyses.risk_building import explained
from bayesval.errors import InputError
from bayesval.problem.problem import Problem
from bayesval.rollouts.options import RunOptions, Settings
from bayesval.rollouts.trials import Trials
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.intervals import checked_probability


def compare(
    problem: Problem | Trials | Mapping[str, Risk],
    policies: Mapping[str, object] | Iterable[str] | None = None,
    *,
    budget: int | None = None,
    prob: float = 0.95,
    **options: Unpack[RunOptions],
) -> Comparison:
    """The joint posterior of several policies' risks, and a ranking that may say "cannot tell".

    Parameters
    ----------
    problem : Problem, Trials, or {name: Risk}
        A system to simulate, logged trials, or risks computed earlier.
    policies : {name: policy}
        With logged trials, an optional list of the names to compare.
    budget : int, optional
        A hard cap on rollouts, all policies counted. By default 10,000 for each of up to 12
        policies, and no fewer than 2,000 each for more.
    prob : float
        Among equal policies, the ranking tells any two apart at most `1 - prob` of the time.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    Simulated policies meet the same scenarios and noise, and logs are paired on their scenario
    column. Risks computed earlier count as independent, apart from any posterior draws that they
    share. The ranking is wrong if a policy has a way to fail that its search never met.
    """
    prob = checked_probability("prob", prob)
    if isinstance(problem, Problem):
        return _simulated(problem, named(policies, 2), budget, prob, options)
    rng = np.random.default_rng(Settings.of(options).seed or 0)
    if isinstance(problem, Trials):
        refuse_unused("Logged trials", budget=budget)
        risks = risks_from_trials(problem, rng, logged_names(problem, policies, 2))
        meta = {**problem.provenance(), "source": "trials"}
        tree = comparison_tree(risks, joint_draws(risks), rng, prob=prob, meta=meta)
        return Comparison(tree)
    if not isinstance(problem, Mapping) or not all(isinstance(r, Risk) for r in problem.values()):
        raise InputError(
            "compare takes a Problem with policies={name: policy}, trials from read_trials, or "
            "{name: risk} with risks from failure_probability or from_counts."
        )
    refuse_unused("Risks computed earlier", budget=budget, policies=policies)
    return _earlier(named(problem, 2), prob, rng)


def _simulated(
    problem: Problem,
    policies: dict[str, object],
    budget: int | None,
    prob: float,
    options: RunOptions,
) -> Comparison:
    problem.required_rule()
    count = len(policies)
    budget = default_budget(count) if budget is None else budget
    budget = checked_count(f"The budget for {count} policies", budget, count)
    with Campaign(problem, policies, options, budget=budget, label="compare") as campaign:
        risks = paired_risks(campaign, list(policies), budget)
    risks = {name: explained(risk, policies[name]) for name, risk in risks.items()}
    meta = {**campaign.provenance(), "source": "problem", **_field_data(risks)}
    tree = comparison_tree(risks, joint_draws(risks), campaign.rng("ranking"), prob=prob, meta=meta)
    return Comparison(tree, policies=policies)


def _earlier(risks: dict[str, Risk], prob: float, rng: np.random.Generator) -> Comparison:
    metas = [risk.meta for risk in risks.values()]
    draws = separate_draws(risks, rng)
    meta: dict[str, Any] = {"source": "risks", **_field_data(risks)}
    findings = []
    for key, what in (("rule", "failure rules"), ("model", "environments")):
        known = {one[key] for one in metas if one.get(key)}
        if len(known) == 1:
            meta[key] = known.pop()
        elif known:
            message = f"These risks are under different {what}, which may be why they differ."
            findings.append(Finding(f"different_{key}", Severity.NOTE, message))
    tree = comparison_tree(risks, draws, rng, prob=prob, meta=meta, findings=findings)
    return Comparison(tree, policies={name: risk.policy for name, risk in risks.items()})


def _field_data(risks: Mapping[str, Risk]) -> dict[str, bool]:
    return {"field_data": any(risk.meta.get("posterior") for risk in risks.values())}
