"""Every analysis that logged trials allow."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesval.analyses.compare import compare
from bayesval.analyses.evaluate import evaluate
from bayesval.analyses.failure_probability import failure_probability
from bayesval.analyses.groups import by_group
from bayesval.problem.expression import quoted
from bayesval.results.files import file_names
from bayesval.results.result import Result
from bayesval.rollouts.trials import Trials
from bayesval.stats.statistics import Tail
from bayesval.stats.steps import Steps


def study_logs(
    trials: Trials, metrics: Sequence[str], costs: Sequence[str], prob: float, seed: int
) -> Iterator[tuple[str, Result]]:
    """The results as they are finished, each with a name for its file.

    A metric is bad when low and a cost when high. With neither, the rule's numbers are shown.
    """
    if len(trials.policies) > 1:
        yield "comparison", compare(trials, prob=prob, random_seed=seed)
    else:
        yield "risk", failure_probability(trials, random_seed=seed)
    asked: dict[str, Tail] = dict.fromkeys(metrics, "lower")
    asked |= dict.fromkeys(costs, "upper")
    shown = asked or _rule_numbers(trials)
    for name, file in file_names("evaluation", trials.policies).items():
        # One trial has no spread, and an extra that nobody asked for must not stop the verdict.
        if asked or (shown and trials.policies[name].independent > 1):
            yield file, evaluate(trials, name, metrics=shown, random_seed=seed)
    if trials.groups:
        yield "groups", by_group(trials, random_seed=seed)


def _rule_numbers(trials: Trials) -> dict[str, Tail]:
    """The numbers that the rule reads, but for flags, each with its tail toward failure."""
    rule, policies = trials.required_rule(), trials.policies.values()
    if not all(set(rule.names) <= one.metrics.keys() for one in policies):
        return {}
    margins = np.concatenate([rule.judge(one.metrics).margins.overall() for one in policies])
    tails: dict[str, Tail] = {}
    for name in rule.names:
        columns = [c for one in policies if not isinstance(c := one.metrics[name], Steps)]
        if len(columns) < len(policies) or np.isin(values := np.concatenate(columns), (0, 1)).all():
            continue
        safest, riskiest = values[margins.argmax()], values[margins.argmin()]
        tails[quoted(name)] = "upper" if riskiest > safest else "lower"
    return tails
