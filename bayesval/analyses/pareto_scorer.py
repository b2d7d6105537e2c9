"""One policy's values on one objective, as a posterior."""

from dataclasses import dataclass, replace

import numpy as np

from bayesval.analyses.pareto_objectives import Objective
from bayesval.stats.arrays import Array, Floats, Ints
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.statistics import Bootstrap, Statistic
from bayesval.stats.weights import no_failure_finding


@dataclass(frozen=True)
class Score(Statistic):
    """One policy on one objective. Its estimate is NaN if the policy is unusable."""

    standing: float | None = None
    """What decides the front in the estimate's place, so that equal risks tie."""
    bound: float | None = None
    """The 95% upper bound on a risk, if no failure was found."""


type Scores = dict[str, list[Score]]


class Scorer:
    """Scores on one bootstrap. Policies with the very same values tie in every draw."""

    def __init__(self, bootstrap: Bootstrap, on_error: str = "raise") -> None:
        self.bootstrap, self.tolerant = bootstrap, on_error == "failure"
        self.known: dict[tuple[object, ...], Score] = {}

    def score(
        self,
        objective: Objective,
        values: Array,
        units: Ints | None = None,
        shares: Floats | None = None,
    ) -> Score:
        if objective.metric is None:
            return self._counted(values, units)
        key = (
            objective.text,
            *(hash(a.tobytes()) for a in (values, units, shares) if a is not None),
        )
        if key not in self.known:
            self.known[key] = self._measured(objective, values, units, shares)
        return self.known[key]

    def _counted(self, failed: Array, units: Ints | None) -> Score:
        draws = self.bootstrap.sample(failed, units=units).mean().draws
        failures, trials = int(failed.sum()), len(failed)
        mean = (failures + 1) / (trials + 2)
        if failures:
            return Score(mean, draws)
        bound = -np.expm1(np.log(0.05) / (trials + 1))
        return Score(mean, draws, (no_failure_finding(trials, trials),), 0.0, bound)

    def _measured(
        self, objective: Objective, values: Floats, units: Ints | None, shares: Floats | None
    ) -> Score:
        missing = np.isnan(values)
        lacking = f"{missing.sum():,} of {len(values):,} rollouts give no {objective.text!r}"
        both_ways = np.isposinf(values).any() and np.isneginf(values).any()
        if both_ways or missing.all() or (missing.any() and not self.tolerant):
            cause = f"{objective.text!r} reaches both -inf and inf" if both_ways else lacking
            message = f"Unusable, and left off the front: {cause}."
            finding = Finding("unusable", Severity.WARNING, message, value=float(missing.sum()))
            return Score(np.nan, np.full(len(self.bootstrap.weights), np.nan), (finding,))
        counted = ~missing if shares is None else ~missing & (shares > 0)
        sample = self.bootstrap.sample(values, units=units, shares=shares, where=counted)
        statistic = objective.of(sample)
        findings = statistic.findings
        if (len(values) if units is None else len(np.unique(units))) < 2:
            message = "One scenario shows nothing of the spread, so P(optimal) means nothing."
            findings += (Finding("one_scenario", Severity.CRITICAL, message, "Run more."),)
        if missing.any():
            message = f"{lacking}, so it describes only the others, which may flatter it."
            findings += (Finding("missing_values", Severity.WARNING, message),)
        return Score(statistic.estimate, statistic.draws, findings)


def add_findings(row: list[Score], findings: tuple[Finding, ...]) -> None:
    """Findings about a policy as a whole go with its first objective."""
    row[0] = replace(row[0], findings=row[0].findings + findings)
