"""What would an adversary do?"""

from numbers import Real
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign, policy_name
from bayesval.analyses.conditions import Box
from bayesval.analyses.worst_case_search import Adversary, Cases
from bayesval.errors import InputError
from bayesval.layout import build_tree, phi_dataset, phi_of
from bayesval.problem.expression import Expression
from bayesval.problem.problem import Problem
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.rollouts.options import RunOptions
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.intervals import interval

DEFAULT_RADIUS = 4.0
SMALLEST_BUDGET = 40
MOST_INPUTS = 2000
ROLLOUTS_PER_INPUT = 20
"""With fewer, the search cannot follow even one gradient to its end."""


class WorstCase(Result):
    """What `worst_case` gives. The properties describe the worst of the distinct `cases`."""

    kind = "worst_case"

    @property
    def phi(self) -> dict[str, Any]:
        """The conditions: the variables of `within`, or all of φ if there was none."""
        return self._phi(0)

    @property
    def value(self) -> Uncertain:
        """The expected metric at `phi`, from rollouts that the search never saw."""
        estimate = self.data["cases"].to_dataset()["value"].values[0]
        return Uncertain(estimate, self.data["posterior"].to_dataset()["value"].values[0, :, 0])

    @property
    def distance(self) -> float:
        """How far `phi` is from the environment's centre, in joint standard deviations."""
        return float(self.data["cases"].to_dataset()["distance"].values[0])

    @property
    def tail_probability(self) -> float:
        """The chance of conditions at least this far out in this direction, to first order."""
        return float(self.data["cases"].to_dataset()["tail_probability"].values[0])

    def cases(self) -> pd.DataFrame:
        """One row for each distinct worst case, with its φ as a mapping."""
        table = (
            self.data["cases"]
            .to_dataset()
            .drop_vars("score")
            .drop_dims("variable", errors="ignore")
        )
        frame = table.to_dataframe()
        return frame.assign(phi=pd.Series([self._phi(case) for case in frame.index]))

    def _phi(self, case: int) -> dict[str, Any]:
        rows = {
            name: values[case] for name, values in phi_of(self.data["phi"].to_dataset()).items()
        }
        return {name: row.copy() if row.ndim else row.item() for name, row in rows.items()}


def worst_case(
    problem: Problem,
    policy: object = None,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    within: dict[str, tuple[Any, Any]] | None = None,
    radius: float | None = None,
    budget: int | None = None,
    **options: Unpack[RunOptions],
) -> WorstCase:
    """Search for the conditions under which a metric is worst on average.

    Parameters
    ----------
    problem : Problem
        It needs no failure rule.
    policy : optional
        Whatever the simulator takes as `policy`.
    minimize, maximize : str
        The metric, as an expression. Give one of the two.
    within : mapping, optional
        `{name: (low, high)}` for the variables that the adversary sets; a vector's ends apply to
        each entry. The others are drawn from the environment.
    radius : float, optional
        Without `within` the adversary sets everything, up to this many joint standard deviations
        from the environment's centre: 4 by default, which one draw in 32,000 passes in any one
        direction.
    budget : int, optional
        A hard cap on rollouts: by default 2,000, or 100 for each input if that is more.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    The value is confirmed on fresh rollouts, so luck does not flatter it. It bounds the true
    worst from one side only: no search can rule out a narrow pit that it never met.
    """
    if (minimize is None) == (maximize is None):
        raise InputError("Give one of minimize= and maximize=, as in minimize='min(gap)'.")
    if not isinstance(problem, Problem):
        raise InputError("A worst case is found by simulating, so it needs a Problem.")
    if within is not None and radius is not None:
        raise InputError("Give within= for a box, or radius= for the plausible region, not both.")
    radius = DEFAULT_RADIUS if radius is None else radius
    if not (isinstance(radius, Real) and 0 < radius <= 10):
        raise InputError(f"radius is in standard deviations, above 0 and up to 10, not {radius!r}.")
    metric = Expression(minimize if maximize is None else maximize)
    box = None if within is None else Box.of(problem.space, within, "within")
    if (inputs := (box or problem.space).dim) > MOST_INPUTS:
        raise InputError(
            f"The search takes at most {MOST_INPUTS:,} inputs, not {inputs:,}. "
            "Name fewer variables in within=."
        )
    budget = max(2000, 100 * inputs) if budget is None else budget
    budget = checked_count("budget", budget, SMALLEST_BUDGET)

    name, sign = policy_name(policy), 1 if maximize is None else -1
    with Campaign(problem, {name: policy}, options, budget=budget, label=name) as campaign:
        cases = Adversary(campaign, metric, sign, box, float(radius)).attack()
    meta = {
        **campaign.provenance(),
        "policy": name,
        "metric": metric.text,
        "direction": "minimize" if sign > 0 else "maximize",
        "within": box and {key: np.asarray(within[key], float).tolist() for key in box.names},
        "radius": None if box else radius,
        "noisy": cases.noisy,
    }
    findings = [*campaign.findings(), *_findings(cases, budget, inputs)]
    groups = _groups(cases, problem)
    return WorstCase(
        build_tree("worst_case", groups, calls=campaign.calls, findings=findings, meta=meta)
    )


def _groups(cases: Cases, problem: Problem) -> dict[str, xr.Dataset]:
    low, high = np.transpose([interval(value.draws) for value in cases.values])
    columns = {
        "value": [value.estimate for value in cases.values],
        "low": low,
        "high": high,
        "distance": cases.distances,
        "tail_probability": special.ndtr(-cases.distances),
    }
    table = xr.Dataset({key: ("case", column) for key, column in columns.items()})
    table["score"] = xr.DataArray(
        np.column_stack(list(cases.scores.values())),
        {"variable": list(cases.scores)},
        ("case", "variable"),
    )
    draws = np.column_stack([value.draws for value in cases.values])
    return {
        "posterior": xr.Dataset({"value": (("chain", "draw", "case"), draws[None])}),
        "cases": table.assign_attrs(confirmed_on=cases.confirmed_on),
        "phi": phi_dataset(cases.phi, problem.space.variables, sample_dims=("case",)),
        "search": xr.Dataset({"value": ("calls", cases.trace[1])}, {"calls": cases.trace[0]}),
    }


def _findings(cases: Cases, budget: int, inputs: int) -> list[Finding]:
    findings = []
    if budget < (needed := ROLLOUTS_PER_INPUT * inputs * (1 + 4 * cases.noisy)):
        message = f"{budget:,} rollouts are few for {inputs:,} inputs, so worse cases are likely."
        remedy = f"Raise the budget to {needed:,} or more."
        findings.append(Finding("short_search", Severity.WARNING, message, remedy, budget, needed))
    if cases.undefined:
        message = "Rollouts that broke have no value, so the search left them out of its averages."
        remedy = "Where the simulator breaks may be worse than any case here."
        findings.append(Finding("no_value", Severity.CRITICAL, message, remedy, cases.undefined))
    if cases.flat:
        message = "The metric was the same in every rollout, so no conditions stand out."
        remedy = "Search on a metric that shows how near the policy came, such as a distance."
        findings.append(Finding("flat_metric", Severity.WARNING, message, remedy))
    return findings
