"""The joint posterior of every policy's objectives, from rollouts or from logs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.conditions import field_effect, posterior_picks
from bayesval.analyses.logged import metric_weights, risks_from_trials
from bayesval.analyses.pareto_objectives import Objective, risk_position
from bayesval.analyses.pareto_scorer import Score, Scorer, Scores, add_findings
from bayesval.analyses.policies import is_counted, joint_draws, paired_risks, separate_draws
from bayesval.analyses.risk import Risk
from bayesval.estimators import crowd
from bayesval.estimators.batches import batch_sizes
from bayesval.rollouts.trials import PolicyTrials, Trials
from bayesval.stats.arrays import Array, Floats, Ints
from bayesval.stats.dominance import with_ties
from bayesval.stats.ranking import with_bounds_spread
from bayesval.stats.statistics import Bootstrap

NOMINAL = 0.3
"""The share of the budget that goes to the metrics, where failures need a search."""
FEWEST_TO_SEARCH = 200


def simulated_scores(
    campaign: Campaign,
    names: Sequence[str],
    objectives: Sequence[Objective],
    budget: int,
    earlier: Mapping[str, Risk] | None = None,
) -> Scores:
    """Every policy meets the same scenarios; rare failures get most of the budget."""
    each, rng = budget // len(names), campaign.rng("scores")
    space, at = campaign.problem.space, risk_position(objectives)
    batches: list[dict[str, list[Array]]] = []
    picks: list[Ints] = []

    def run(count: int) -> None:
        for size in batch_sizes(count, space.dim):
            u = rng.standard_normal((size, space.dim))
            batches.append({n: columns(campaign, n, u, objectives, "score") for n in names})
            picks.append(posterior_picks(space, u))

    def joined(name: str, objective: int) -> Array:
        return np.concatenate([batch[name][objective] for batch in batches])

    field_data = campaign.problem.posterior is not None
    worthwhile = field_data or (1 - NOMINAL) * each >= FEWEST_TO_SEARCH
    may_search = at is not None and worthwhile and not earlier
    plain = max(int(NOMINAL * each), 1) if may_search else each
    run(plain)
    risks = None
    if at is not None and may_search:
        failed = np.column_stack([joined(name, at) for name in names])
        if field_data or not crowd.is_common(failed, each // 5).all():
            risks = paired_risks(campaign, names, (each - plain) * len(names))
        else:
            run(each - plain)
            plain = each

    bootstrap = Bootstrap(plain, rng, _draw_count(names), field_effect(space, picks))
    scorer = Scorer(bootstrap, campaign.problem.on_error)
    scores = {
        name: [scorer.score(one, joined(name, i)) for i, one in enumerate(objectives)]
        for name in names
    }
    if at is not None and earlier:
        _put_risks(scores, at, earlier, separate_draws(earlier, rng), rng)
    if at is not None and risks:
        _put_risks(scores, at, risks, joint_draws(risks), rng)
    for name, row in scores.items():
        add_findings(row, campaign.findings(name))
    return scores


def logged_scores(
    trials: Trials, names: Sequence[str], objectives: Sequence[Objective], rng: np.random.Generator
) -> Scores:
    at, draws = risk_position(objectives), _draw_count(names)
    shared = Scorer(Bootstrap(trials.scenarios, rng, draws)) if trials.scenarios else None
    scores = {}
    for name, (shares, findings) in metric_weights(trials, names).items():
        policy = trials.select(name)
        scorer = shared or Scorer(Bootstrap(len(policy), rng, draws))
        scores[name] = [
            scorer.score(one, _logged_column(policy, one), policy.scenario, shares)
            for one in objectives
        ]
        add_findings(scores[name], tuple(findings))
    if at is not None:
        risks = risks_from_trials(trials, rng, names)
        _put_risks(scores, at, risks, joint_draws(risks), rng)
    return scores


def columns(
    campaign: Campaign, name: str, u: Floats, objectives: Iterable[Objective], phase: str
) -> list[Array]:
    """For each objective, its value in each rollout: NaN where there is none."""
    rollouts = campaign.rollouts(u, name, phase)

    def column(objective: Objective) -> Array:
        if objective.metric is None:
            return campaign.judge(rollouts).failed
        if not rollouts.metrics:
            return np.full(len(u), np.nan)
        # Not `campaign.values`, which would end the run: one unusable policy spoils no other.
        return objective.metric.values(rollouts.metrics, rollouts.broken)

    return list(map(column, objectives))


def _logged_column(policy: PolicyTrials, objective: Objective) -> Array:
    return objective.metric.values(policy.metrics) if objective.metric else policy.failed


def _put_risks(
    scores: Scores, at: int, risks: Mapping[str, Risk], draws: Floats, rng: np.random.Generator
) -> None:
    """Replace each policy's plain count of failures with its risk."""
    each = list(risks.values())
    standings = np.array([risk.estimate for risk in each])
    failing = np.array([risk.found_failure for risk in each])
    if not all("beta" in risk.meta for risk in each):
        standings = with_ties(standings, draws)
    if not all(map(is_counted, each)):
        draws = with_bounds_spread(draws, failing, rng)
    rows = np.resize(rng.permutation(len(draws)), _draw_count(list(risks)))
    for (name, risk), column, standing in zip(risks.items(), draws[rows].T, standings, strict=True):
        others = tuple(f for f in scores[name][at].findings if f.kind != "no_failure")
        score = Score(risk.estimate, column, risk.findings + others, standing)
        bounded = score if risk.found_failure else replace(score, standing=0.0, bound=risk.upper())
        scores[name][at] = bounded


def _draw_count(names: Sequence[str]) -> int:
    return 4000 if len(names) <= 25 else 1000
