"""The joint posterior of every policy's objectives, from rollouts or from logs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.logged import risks_from_trials
from bayesval.analyses.pareto_objectives import Objective, risk_position
from bayesval.analyses.policies import is_counted, paired_risks
from bayesval.analyses.risk import Risk
from bayesval.estimators import crowd
from bayesval.rollouts.trials import Trials
from bayesval.stats.arrays import Array, Floats, Ints
from bayesval.stats.dominance import with_ties
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.ranking import with_bounds_spread
from bayesval.stats.statistics import Bootstrap, Statistic
from bayesval.stats.weights import no_failure_finding

NOMINAL = 0.3
"""The share of the budget that goes to the metrics, where failures need a search."""
FEWEST_TO_SEARCH = 200


@dataclass(frozen=True)
class Score(Statistic):
    """One policy on one objective. Its estimate is NaN if the policy is unusable."""

    standing: float | None = None
    """What decides the front in the estimate's place, so that equal risks tie."""
    bound: float | None = None
    """The 95% upper bound on a risk, if no failure was found."""


type Scores = dict[str, list[Score]]


def simulated_scores(
    campaign: Campaign, names: Sequence[str], objectives: Sequence[Objective], budget: int
) -> Scores:
    """Every policy meets the same scenarios; rare failures get most of the budget."""
    each, rng = budget // len(names), campaign.rng("scores")
    dim, at = campaign.problem.space.dim, risk_position(objectives)

    def run(count: int) -> list[dict[str, list[Array]]]:
        batches = (rng.standard_normal((size, dim)) for size in crowd.batch_sizes(count, dim))
        return [{n: columns(campaign, n, u, objectives, "score") for n in names} for u in batches]

    def joined(name: str, objective: int) -> Array:
        return np.concatenate([batch[name][objective] for batch in batches])

    field_data = campaign.problem.posterior is not None
    may_search = at is not None and (field_data or (1 - NOMINAL) * each >= FEWEST_TO_SEARCH)
    plain = max(int(NOMINAL * each), 1) if may_search else each
    batches, risks = run(plain), None
    if at is not None and may_search:
        failed = np.column_stack([joined(name, at) for name in names])
        if field_data or not crowd.is_common(failed, each // 5).all():
            risks = paired_risks(campaign, names, (each - plain) * len(names))
        else:
            batches, plain = batches + run(each - plain), each

    scorer = Scorer(Bootstrap(plain, rng, _draw_count(names)), campaign.problem.on_error)
    scores = {
        name: [scorer.score(one, joined(name, i)) for i, one in enumerate(objectives)]
        for name in names
    }
    return _with_risks(scores, at, risks, rng)


def logged_scores(
    trials: Trials, names: Sequence[str], objectives: Sequence[Objective], rng: np.random.Generator
) -> Scores:
    at, draws = risk_position(objectives), _draw_count(names)
    risks = None if at is None else risks_from_trials(trials, rng, names)
    shared = Scorer(Bootstrap(trials.scenarios, rng, draws)) if trials.scenarios else None
    scores = {}
    for name in names:
        policy = trials.select(name)
        scorer = shared or Scorer(Bootstrap(len(policy), rng, draws))
        values = (
            one.metric.values(policy.metrics) if one.metric else policy.failed for one in objectives
        )
        scores[name] = [
            scorer.score(one, column, policy.scenario)
            for one, column in zip(objectives, values, strict=True)
        ]
    return _with_risks(scores, at, risks, rng)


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


class Scorer:
    """Scores on one bootstrap. Policies with the very same values tie in every draw."""

    def __init__(self, bootstrap: Bootstrap, on_error: str = "raise") -> None:
        self.bootstrap, self.tolerant = bootstrap, on_error == "failure"
        self.known: dict[tuple[str, int, int], Score] = {}

    def score(self, objective: Objective, values: Array, units: Ints | None = None) -> Score:
        if objective.metric is None:
            return self._counted(values, units)
        key = objective.text, hash(values.tobytes()), 0 if units is None else hash(units.tobytes())
        if key not in self.known:
            self.known[key] = self._measured(objective, values, units)
        return self.known[key]

    def _counted(self, failed: Array, units: Ints | None) -> Score:
        draws = self.bootstrap.sample(failed, units=units).mean().draws
        failures, trials = int(failed.sum()), len(failed)
        mean = (failures + 1) / (trials + 2)
        if failures:
            return Score(mean, draws)
        bound = -np.expm1(np.log(0.05) / (trials + 1))
        return Score(mean, draws, (no_failure_finding(trials, trials),), 0.0, bound)

    def _measured(self, objective: Objective, values: Floats, units: Ints | None) -> Score:
        missing = np.isnan(values)
        lacking = f"{missing.sum():,} of {len(values):,} rollouts give no {objective.text!r}"
        both_ways = np.isposinf(values).any() and np.isneginf(values).any()
        if both_ways or missing.all() or (missing.any() and not self.tolerant):
            cause = f"{objective.text!r} reaches both -inf and inf" if both_ways else lacking
            message = f"Unusable, and left off the front: {cause}."
            finding = Finding("unusable", Severity.WARNING, message, value=float(missing.sum()))
            return Score(np.nan, np.full(len(self.bootstrap.weights), np.nan), (finding,))
        statistic = objective.of(self.bootstrap.sample(values, units=units, where=~missing))
        findings = statistic.findings
        if missing.any():
            message = f"{lacking}, so it describes only the others, which may flatter it."
            findings += (Finding("missing_values", Severity.WARNING, message),)
        return Score(statistic.estimate, statistic.draws, findings)


def _with_risks(
    scores: Scores, at: int | None, risks: Mapping[str, Risk] | None, rng: np.random.Generator
) -> Scores:
    if risks is None or at is None:
        return scores
    each = list(risks.values())
    draws = np.column_stack([risk.draws for risk in each])
    standings, failing = (
        np.array([getattr(r, k) for r in each]) for k in ("estimate", "found_failure")
    )
    if not all("beta" in risk.meta for risk in each):
        standings = with_ties(standings, draws)
    if not all(map(is_counted, each)):
        draws = with_bounds_spread(draws, failing, rng)
    rows = np.resize(rng.permutation(len(draws)), _draw_count(list(risks)))
    for (name, risk), column, standing in zip(risks.items(), draws[rows].T, standings, strict=True):
        score = Score(risk.estimate, column, risk.findings, standing)
        bounded = score if risk.found_failure else replace(score, standing=0.0, bound=risk.upper())
        scores[name][at] = bounded
    return scores


def _draw_count(names: Sequence[str]) -> int:
    return 4000 if len(names) <= 25 else 1000
