"""A risk in other environments, in words."""

import numpy as np
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.arrays import Floats
from bayesval.stats.intervals import interval

ORIGINAL = "as run"


def environments(data: DataTree) -> list[tuple[str, Floats]]:
    """The name and draws of each environment, after those of the run itself."""
    p_fail = data["posterior"].to_dataset()["p_fail"]
    others = zip(map(str, p_fail["environment"].values), p_fail.values[0].T, strict=True)
    return [(ORIGINAL, np.asarray(data["original/p_fail"]).ravel()), *others]


def summarise(data: DataTree) -> Summary:
    policy, listed = meta_of(data).get("policy"), environments(data)
    owner = f" of {policy}" if policy not in (None, "policy") else ""
    original = listed[0][1].mean()
    rare = numbers.any_rare(float(draws.mean()) for _, draws in listed)
    support = ["", *(f"{ess:,.0f}" for ess in np.asarray(data["diagnostics/failure_ess"]))]
    rows = [
        [
            name,
            *numbers.estimate_and_range(float(draws.mean()), *interval(draws), rare=rare),
            f"×{numbers.number(float(draws.mean() / original), 2)}" if ess else "",
            ess,
        ]
        for (name, draws), ess in zip(listed, support, strict=True)
    ]
    _, (name, risk, bounds, change, _) = max(
        zip((draws.mean() for _, draws in listed[1:]), rows[1:], strict=True)
    )
    headline = f"{risk}, 95% interval {bounds}: {change} the risk as run."
    if len(listed) > 2:
        headline = f"Highest in {name}, at {headline}"
    where = "another environment" if len(listed) == 2 else "other environments"
    reading = f"Reweighted to {name}, the same rollouts give {change} the risk as run."
    return Summary(
        f"Failure probability{owner} in {where}",
        headline,
        [Table(("Environment", "Risk", "95% interval", "Change", "Effective failures"), rows)],
        [FigureNote("forest", reading)],
    )
