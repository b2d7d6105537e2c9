"""A risk in words."""

from typing import Any

import numpy as np
from xarray import DataTree

from bayesval.layout import findings_of, meta_of, phi_of
from bayesval.present import numbers
from bayesval.present.names import listed
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.intervals import interval, quantile

MOST_VARIABLES = 8
_CAUSES = {
    "high": "high {}",
    "low": "low {}",
    "both tails": "extreme {}",
    "the middle": "middling {}",
    "a pattern": "a pattern in {}",
}


def summarise(data: DataTree) -> Summary:
    meta = meta_of(data)
    name = meta.get("policy")
    title = "Failure probability" + (f" of {name}" if name not in (None, "policy") else "")
    tables, figures = [], [FigureNote("posterior", _posterior_reading(data))]
    if "modes" in data:
        tables += [_sensitivity(data, meta), _modes(data, meta)]
        if plotted_variables(data):
            figures.append(FigureNote("pairs", _pairs_reading(data), "why"))
    if "convergence" in data and data["convergence"].sizes["calls"] > 2 and not is_bound(data):
        figures.append(FigureNote("convergence", _convergence_reading(data), "diagnostics"))
    if "failures" in data and "beta" not in meta:
        figures.append(FigureNote("weights", _weights_reading(data), "diagnostics"))
    return Summary(title, _headline(data, meta), tables, figures)


def is_bound(data: DataTree) -> bool:
    """No failure was found, so there is no point value to quote."""
    return any(finding.kind == "no_failure" for finding in findings_of(data))


def plotted_variables(data: DataTree, most: int = 4) -> list[str]:
    """The scalar random variables, those that matter most first."""
    phi = phi_of(data["failures"].to_dataset())
    effects = dict.fromkeys(meta_of(data)["columns"], "")
    if "sensitivity" in data:
        effects = data["sensitivity"].to_dataset()["effect"].to_series().to_dict()
    scalars = [name for name in effects if phi[name].ndim == 2]
    telling = sum(effects[name] != "none clear" for name in scalars)
    return scalars[: min(max(telling, 2), most)]


def _headline(data: DataTree, meta: dict[str, Any]) -> str:
    draws, calls = data["posterior/p_fail"].to_numpy().ravel(), int(data.attrs["calls"])
    failures, trials = meta.get("counts") or (0, -1)
    if is_bound(data):
        seen = f"0 of {trials:,}" if trials == calls else f"No failure found in {calls:,} rollouts"
        return f"{seen}, below {numbers.probability(quantile(draws, 0.95))} with probability 95%."
    mean = float(draws.mean())
    point, ends = numbers.estimate_and_range(mean, *interval(draws))
    source = numbers.count(calls, "rollout")
    if trials == calls:
        source = f"{numbers.count(failures, 'failure')} in {trials:,}"
    return f"{numbers.with_odds(point, mean)}, 95% interval {ends}, from {source}."


def _posterior_reading(data: DataTree) -> str:
    bound = numbers.probability(quantile(data["posterior/p_fail"].to_numpy().ravel(), 0.95))
    if is_bound(data):
        return f"No failure was found, so only the upper end means anything: below {bound}."
    return f"With probability 95% the risk is below {bound}."


def _sensitivity(data: DataTree, meta: dict[str, Any]) -> Table:
    rows = [
        [
            numbers.with_unit(str(name), meta.get("units")),
            f"{share:.0%}",
            effect,
            *("" if np.isnan(median) else numbers.number(median) for median in medians),
        ]
        for name, share, effect, *medians in data["sensitivity"]
        .to_dataset()
        .to_dataframe()[["share", "effect", "nominal_median", "failure_median"]]
        .head(MOST_VARIABLES)
        .itertuples()
    ]
    columns = "Variable", "Share", "Dangerous values", "Usual median", "Median in failures"
    return Table(columns, rows, "What sets failures apart", "why")


def _modes(data: DataTree, meta: dict[str, Any]) -> Table:
    modes, names = data["modes"].to_dataset(), plotted_variables(data, 3)
    phi = phi_of(modes)
    rows = [
        [str(mode), f"{share:.0%}", str(draw), *(numbers.number(phi[n][mode]) for n in names)]
        for mode, (share, draw) in enumerate(
            zip(modes.share.values, modes.draw.values, strict=True)
        )
    ]
    labels = (numbers.with_unit(name, meta.get("units")) for name in names)
    caption = (
        "The distinct ways to fail, each with its likeliest rollout (bv.replay takes its draw)"
    )
    return Table(("Mode", "Share of risk", "Draw", *labels), rows, caption, "why")


def _pairs_reading(data: DataTree) -> str:
    ranked, modes = data["sensitivity"].to_dataset().to_dataframe(), data["modes"].sizes["mode"]
    causes = [
        _CAUSES[effect].format(name)
        for name, share, effect in ranked[["share", "effect"]].head(3).itertuples()
        if share >= 0.1 and effect in _CAUSES
    ]
    ways = "one way" if modes == 1 else f"{modes} distinct ways"
    marked = listed(causes) if causes else "no single variable"
    return f"It fails in {ways}, marked by {marked}."


def _convergence_reading(data: DataTree) -> str:
    calls, low, high = (data["convergence"][name].to_numpy() for name in ("calls", "low", "high"))
    first, last = (
        f"{numbers.probability_range(low[i], high[i])} after {calls[i]:,}" for i in (0, -1)
    )
    return f"The 95% interval was {first} rollouts, and {last}."


def _weights_reading(data: DataTree) -> str:
    stored = int(data["rollout_stats/failed"].sum())
    ess, k = (float(data["diagnostics"][name]) for name in ("failure_ess", "pareto_k"))
    tail = "" if np.isnan(k) else f"; Pareto k is {k:.2f}, where over 0.7 means a few dominate"
    reading = f"The {numbers.count(stored, 'stored failure')} count as {ess:,.0f} equal ones{tail}"
    if meta_of(data).get("method") == "auto":
        reading += " (this bears on the pictures of failures; the risk is judged by its own error)"
    return f"{reading}."
