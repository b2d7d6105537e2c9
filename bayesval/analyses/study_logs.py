"""Every analysis that logged trials allow."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesval.analyses.compare import compare
from bayesval.analyses.evaluate import evaluate
from bayesval.analyses.failure_probability import failure_probability
from bayesval.analyses.groups import by_group
from bayesval.problem.expression import Expression, quoted
from bayesval.results.files import file_names
from bayesval.results.result import Result
from bayesval.rollouts.trials import PolicyTrials, Trials
from bayesval.stats.statistics import Tail


def study_logs(
    trials: Trials, metrics: Mapping[str, Tail], prob: float, seed: int
) -> Iterator[tuple[str, Result]]:
    """The results as they are finished, each with a name for its file."""
    if len(trials.policies) > 1:
        yield "comparison", compare(trials, prob=prob, random_seed=seed)
    else:
        yield "risk", failure_probability(trials, random_seed=seed)
    for name, file in file_names("evaluation", trials.policies).items():
        if shown := metrics or _rule_metrics(trials, trials.policies[name]):
            yield file, evaluate(trials, name, metrics=shown, random_seed=seed)
    if trials.groups:
        yield "groups", by_group(trials, random_seed=seed)


def _rule_metrics(trials: Trials, policy: PolicyTrials) -> dict[str, Tail]:
    """The numbers that the rule reads, each with the tail that lies toward failure."""
    rule = trials.required_rule()
    if not set(rule.names) <= policy.metrics.keys():
        return {}
    margins = rule.judge(policy.metrics).margins.overall()
    tails: dict[str, Tail] = {}
    for text in map(quoted, rule.names):
        if not Expression(text).is_flag(policy.metrics):
            values = Expression(text).values(policy.metrics)
            safer, riskier = values[np.argmax(margins)], values[np.argmin(margins)]
            tails[text] = "upper" if riskier > safer else "lower"
    return tails
