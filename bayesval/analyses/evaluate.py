"""How good is a policy on average, and in its worst few rollouts?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign, policy_name
from bayesval.analyses.evaluate_runs import Run
from bayesval.analyses.evaluation import Evaluation, evaluation_of
from bayesval.analyses.evaluation_sample import WELL_FILLED, Kept
from bayesval.analyses.evaluation_table import Shown, checked_shown, with_tails
from bayesval.analyses.logged import metric_weights
from bayesval.errors import InputError
from bayesval.problem.expression import Expression
from bayesval.problem.problem import Problem
from bayesval.rollouts.options import RunOptions, Settings
from bayesval.rollouts.trials import Trials
from bayesval.stats.statistics import DEEP_TAIL, Tail, check_tail
from bayesval.stats.steps import Metrics

DEFAULT_BUDGET, DEEP_BUDGET = 2000, 10_000
PLAIN_SHARE = 0.25
FEWEST_PER_TAIL = 500


def evaluate(
    problem: Problem | Trials,
    policy: object = None,
    *,
    budget: int | None = None,
    scenarios: Mapping[str, Mapping[str, Any]] | None = None,
    metrics: Shown | None = None,
    alpha: float = 0.05,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Run a policy in its environment, and keep every metric for any statistic of it.

    Parameters
    ----------
    problem : Problem or Trials
        A system, which needs no failure rule, or logged trials, for which `policy` is a name.
    policy : optional
        Whatever the simulator takes as `policy`.
    budget : int, optional
        A hard cap on rollouts, shared equally by the environment and each scenario. By default
        each gets 2,000, or 10,000 for a deep tail.
    scenarios : mapping, optional
        `{"wet night": {"friction": 0.4}}` holds these variables and draws the rest.
    metrics : list or mapping, optional
        The expressions to show, or `{expression: "lower" or "upper"}` to name each one's bad
        tail, which is otherwise the one toward failure. By default, every metric. Any other can
        still be asked for afterwards.
    alpha : float
        The tail's share, for the VaR and CVaR shown. Below 0.01, three quarters of the budget
        are steered toward the bad tails of `metrics`.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    No interval can allow for a rare disaster unlike anything in the sample: that is the question
    of `failure_probability`. With `posterior=`, an estimate is of the posterior predictive, and
    its interval includes what the field data leave unknown.
    """
    check_tail(alpha, "lower")
    asked, alpha = checked_shown(metrics), float(alpha)
    if isinstance(problem, Trials):
        if budget is not None or scenarios is not None:
            raise InputError(
                "Logged trials are taken as they are: leave out budget= and scenarios=."
            )
        return _from_trials(problem, policy, asked, alpha, Settings.of(options).seed or 0)

    suite = _checked_scenarios(scenarios)
    parts = 1 + len(suite)
    if budget is None:
        budget = parts * (DEEP_BUDGET if alpha < DEEP_TAIL else DEFAULT_BUDGET)
    each = (budget := checked_count("budget", budget, 2 * parts)) // parts
    name = policy_name(policy)
    with Campaign(problem, {name: policy}, options, budget=budget, label=name) as campaign:
        for fixed in suite.values():
            problem.space.phi(np.zeros((1, problem.space.dim)), fixed)
        kept, shown = [], dict[str, Tail]()
        for i, fixed in enumerate([{}, *suite.values()]):
            start, run = campaign.calls, Run(campaign, _as_rows(problem, fixed), f"scenario {i}")
            first = run.first(each if alpha >= DEEP_TAIL else max(int(PLAIN_SHARE * each), 1))
            shown = shown or with_tails(asked, first, run.broken[0], problem.failure)
            tails = _deep_tails(shown, first, alpha, each)
            run.plain(int(PLAIN_SHARE * each) if tails else each, remember=bool(tails))
            kept.append((run.finish(tails, alpha, each - run.count), campaign.calls - start))

    meta = {**campaign.provenance(), "policy": name, "alpha": alpha}
    meta["metrics"] = _with_rule(shown, problem.failure)
    named = {
        scenario: evaluation_of(sample, {**meta, "scenario": scenario}, calls, (), {})
        for scenario, (sample, calls) in zip(suite, kept[1:], strict=True)
    }
    findings = list(campaign.findings())
    for scenario, one in named.items():
        own = (found for found in one.findings if found.kind != "thin_tail" or alpha < DEEP_TAIL)
        findings += (replace(found, message=f"In {scenario!r}: {found.message}") for found in own)
    return evaluation_of(kept[0][0], {**meta, "scenarios": suite}, campaign.calls, findings, named)


def _from_trials(
    trials: Trials, policy: object, asked: dict[str, Tail | None] | None, alpha: float, seed: int
) -> Evaluation:
    own, meta = trials.select(policy), trials.provenance()
    rows = len(own)
    units = np.arange(rows) if own.scenario is None else own.scenario
    shares, mixed = metric_weights(trials, [own.name])[own.name]
    kept = Kept(own.metrics, np.zeros(rows, bool), rows, np.ones(rows), units, shares, seed)
    # A rule over words, such as outcome == 'crash', cannot be reapplied to the numbers kept.
    reusable = trials.rule and set(trials.rule.names) <= own.metrics.keys()
    rule = meta["rule"] if reusable else None
    shown = _with_rule(with_tails(asked, own.metrics, kept.broken, rule), rule)
    if not shown:
        raise InputError("These trials have no column of numbers or flags to evaluate.")
    meta |= {"policy": own.name, "alpha": alpha, "metrics": shown, "seed": seed}
    return evaluation_of(kept, meta, rows, (*trials.findings, *mixed), {})


def _with_rule(shown: dict[str, Tail], rule: str | None) -> dict[str, Tail]:
    return {**shown, rule: "upper"} if rule else shown


def _deep_tails(
    shown: Mapping[str, Tail], first: Metrics, alpha: float, rollouts: int
) -> dict[str, Tail]:
    """The tails to steer toward. Trying each expression now shows a slip before the long run."""
    tails = {text: tail for text, tail in shown.items() if not Expression(text).is_flag(first)}
    if alpha >= DEEP_TAIL or alpha * rollouts >= WELL_FILLED:
        return {}
    if (1 - PLAIN_SHARE) * rollouts < FEWEST_PER_TAIL * len(tails):
        needed = FEWEST_PER_TAIL * len(tails) / (1 - PLAIN_SHARE)
        raise InputError(
            f"A tail of alpha={alpha:g} in {', '.join(map(repr, tails))} needs at least "
            f"{np.ceil(needed):,.0f} rollouts for the environment and for each scenario. "
            "Raise the budget, or name fewer in metrics=."
        )
    return tails


def _checked_scenarios(scenarios: object) -> dict[str, dict[str, Any]]:
    scenarios = {} if scenarios is None else scenarios
    example = "as in scenarios={'wet night': {'friction': 0.4}}"
    if not isinstance(scenarios, Mapping):
        raise InputError(f"scenarios must map names to the variables that they hold, {example}.")
    for name, fixed in scenarios.items():
        if name == "nominal":
            raise InputError(
                "'nominal' names the environment itself. Give the scenario another name."
            )
        if not (isinstance(name, str) and isinstance(fixed, Mapping)):
            raise InputError(
                f"The scenario {name!r} must be a name with values to hold, {example}."
            )
        for variable, value in fixed.items():
            if np.asarray(value).dtype.kind not in "biuf" or not np.isfinite(value).all():
                raise InputError(
                    f"In {name!r}, {variable!r} must be a finite number, not {value!r}."
                )
    return {name: dict(fixed) for name, fixed in scenarios.items()}


def _as_rows(problem: Problem, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """With a leading axis, so that a vector as long as a batch is not read as one value a row."""
    shapes = {name: problem.space.variables[name].shape for name in fixed}
    return {name: np.broadcast_to(value, (1, *shapes[name])) for name, value in fixed.items()}
