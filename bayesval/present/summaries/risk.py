"""A risk in words."""

from typing import Any

import numpy as np
from xarray import DataTree

from bayesval.layout import findings_of, meta_of, phi_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.intervals import interval, quantile

MOST_VARIABLES = 8


def summarise(data: DataTree) -> Summary:
    meta = meta_of(data)
    name = meta.get("policy")
    title = "Failure probability" + (f" of {name}" if name not in (None, "policy") else "")
    tables, figures = [], [FigureNote("posterior", _posterior_reading(data))]
    if "modes" in data:
        tables += [_sensitivity(data, meta), _modes(data, meta)]
        if plotted_variables(data):
            figures.append(FigureNote("pairs", _pairs_reading(data), "why"))
    if "convergence" in data and data["convergence"].sizes["calls"] > 2:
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
    low, high = interval(draws)
    mean = float(draws.mean())
    shown = numbers.probability(mean, numbers.digits_for(low, high))
    odds = f" ({numbers.one_in(mean)})" if mean < 0.1 else ""
    source = numbers.count(calls, "rollout")
    if trials == calls:
        source = f"{numbers.count(failures, 'failure')} in {trials:,}"
    return f"{shown}{odds}, 95% interval {numbers.probability_range(low, high)}, from {source}."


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
    caption = "The distinct ways to fail, each with its likeliest stored rollout"
    return Table(("Mode", "Share of risk", "Draw", *labels), rows, caption, "why")


def _pairs_reading(data: DataTree) -> str:
    ranked, modes = data["sensitivity"], data["modes"].sizes["mode"]
    leader, share = ranked["variable"].to_numpy()[0], ranked["share"].to_numpy()[0]
    return (
        f"Failures, over the usual conditions in grey, form {numbers.count(modes, 'group')}; "
        f"{leader} accounts for {share:.0%} of what sets them apart."
    )


def _convergence_reading(data: DataTree) -> str:
    calls, low, high = (data["convergence"][name].to_numpy() for name in ("calls", "low", "high"))
    first, last = (
        f"{numbers.probability_range(low[i], high[i])} after {calls[i]:,}" for i in (0, -1)
    )
    return f"The 95% interval was {first} rollouts, and {last}."


def _weights_reading(data: DataTree) -> str:
    stored = int(data["rollout_stats/failed"].sum())
    return (
        f"The {numbers.count(stored, 'stored failure')} weigh as much as "
        f"{float(data['diagnostics/failure_ess']):,.0f} equal ones."
    )
