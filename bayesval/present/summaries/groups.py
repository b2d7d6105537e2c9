"""Risks by task or site, in words."""

import numpy as np
import xarray as xr

from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.intervals import interval, quantile

MOST_ROWS = 24


def summarise(data: xr.DataTree) -> Summary:
    posterior, counts = data["posterior"].to_dataset(), data["counts"].to_dataset()
    policies, groups = posterior.policy.values.tolist(), posterior.group.values.tolist()
    order = riskiest_first(data)
    safest = policies[posterior.p_overall.mean(("chain", "draw")).values.argmin()]
    subject = f"{safest} has the lowest estimated risk:" if len(policies) > 1 else "the risk is"
    headline = (
        f"Over the {len(groups):,} groups, {subject} {risk_in_words(data, 'p_overall', safest)}. "
        f"In a new group it is {risk_in_words(data, 'p_new_group', safest)}."
    )
    overall = Table(
        ("Policy", "Failed", "Overall risk", "Risk in a new group"),
        [
            (
                policy,
                failed_in_words(counts.sel(policy=policy)),
                risk_in_words(data, "p_overall", policy),
                risk_in_words(data, "p_new_group", policy),
            )
            for policy in policies
        ],
        "Means and 95% intervals, or 95% bounds. Every policy is judged on the same mix of groups.",
    )
    shown = order[: max(MOST_ROWS // len(policies), 1)]
    cells = [{"group": groups[group], "policy": policy} for group in shown for policy in policies]
    by_group = Table(
        ("Group", "Policy", "Failed", "Risk"),
        [
            (
                *cell.values(),
                failed_in_words(counts.sel(cell)),
                risk_in_words(data, "p_group", **cell),
            )
            for cell in cells
        ],
        f"The riskiest {len(shown)} of {len(groups):,} groups."
        if len(shown) < len(groups)
        else "By group, the riskiest first.",
    )
    checks = {name: value.item() for name, value in data["diagnostics"].data_vars.items()}
    sampler = Table(
        ("Largest R-hat", "Smallest ESS", "Divergences"),
        [(f"{checks['r_hat']:.3f}", f"{checks['ess']:,.0f}", f"{checks['divergences']:,}")],
        "The hierarchical model's chains.",
        "diagnostics",
    )
    reading = (
        f"Failure is likeliest in {groups[order[0]]} and least likely in {groups[order[-1]]}. "
        "A group with few trials is drawn toward the others."
    )
    if not counts.failures.any():
        reading = "No trial failed, so only the right end of each interval says anything."
    return Summary(
        "Risk by group", headline, (overall, by_group, sampler), (FigureNote("forest", reading),)
    )


def riskiest_first(data: xr.DataTree) -> list[int]:
    risks = data["posterior"].to_dataset().p_group.mean(("chain", "draw", "policy"))
    return [int(group) for group in np.argsort(-risks.values, kind="stable")]


def risk_in_words(data: xr.DataTree, variable: str, policy: str, **cell: str) -> str:
    """For a policy that never failed the data give only a bound, so no estimate is shown."""
    draws = data["posterior"].to_dataset()[variable].sel({"policy": policy, **cell}).values.ravel()
    if not data["counts"].to_dataset().failures.sel(policy=policy).any():
        return f"below {numbers.probability(quantile(draws, 0.95))}"
    return "{} ({})".format(*numbers.estimate_and_range(draws.mean(), *interval(draws)))


def failed_in_words(counts: xr.Dataset) -> str:
    failures, trials = int(counts.failures.sum()), int(counts.trials.sum())
    return f"{failures:,} of {trials:,}" if trials else "not tried"
