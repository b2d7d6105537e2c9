"""The statistics that an evaluation shows without being asked."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from bayesval.analyses.evaluation_sample import DRAWS, Column, Kept
from bayesval.errors import InputError
from bayesval.problem.expression import Expression, quoted
from bayesval.problem.rule import Rule
from bayesval.stats.arrays import Flags
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.intervals import interval
from bayesval.stats.statistics import Statistic, Tail, check_tail
from bayesval.stats.steps import Metrics, Steps

type Shown = str | Sequence[str] | Mapping[str, Tail]
"""Expressions, or a mapping from each to its bad tail."""

STATISTICS = ("mean", "std", "p5", "median", "p95", "var", "cvar")
MOST_BY_DEFAULT = 24
MOST_PLOTTED = 20_000


def checked_shown(metrics: Shown | None) -> dict[str, Tail | None] | None:
    if metrics is None:
        return None
    if isinstance(metrics, str):
        metrics = [metrics]
    if not isinstance(metrics, Mapping | Sequence) or not metrics:
        raise InputError("metrics must list expressions, or map each to 'lower' or 'upper'.")
    if not isinstance(metrics, Mapping):
        return {Expression(text).text: None for text in metrics}
    for tail in metrics.values():
        check_tail(1, tail)
    return {Expression(text).text: tail for text, tail in metrics.items()}


def with_tails(
    shown: Mapping[str, Tail | None] | None, metrics: Metrics, broken: Flags, rule: str | None
) -> dict[str, Tail]:
    """Where no tail is named, the one that clearly lies toward failure; failing that, the lower."""
    margins = None if rule is None else Rule(rule).judge(metrics, broken).margins.overall()

    def bad_tail(text: str) -> Tail:
        values = Expression(text).values(metrics, broken)
        rows = ~np.isnan(values)
        if margins is None or min(len(np.unique(x[rows])) for x in (values, margins)) < 2:
            return "lower"
        from scipy.stats import spearmanr  # slow to import

        test = spearmanr(values[rows], margins[rows])
        return "upper" if test.statistic < 0 and test.pvalue < 0.01 else "lower"

    return {text: tail or bad_tail(text) for text, tail in (shown or _every(metrics)).items()}


def _every(metrics: Metrics) -> dict[str, Tail | None]:
    """Each metric as it is; one with steps by its extremes and its mean, or `any` if a flag."""
    shown: dict[str, Tail | None] = {}
    for name, column in metrics.items():
        text = quoted(name)
        if not isinstance(column, Steps):
            shown[text] = None
        elif column.values.dtype == bool:
            shown[f"any({text})"] = None
        else:
            shown |= {f"min({text})": "lower", f"mean({text})": None, f"max({text})": "upper"}
    return dict(list(shown.items())[:MOST_BY_DEFAULT])


def tabulate(
    kept: Kept, shown: Mapping[str, Tail], alpha: float
) -> tuple[dict[str, xr.Dataset], list[Finding]]:
    """The groups that the summary and plots read, and what weakens them."""
    numbers = np.full((3, len(shown), len(STATISTICS)), np.nan)
    draws = np.full((len(STATISTICS), 1, DRAWS, len(shown)), np.nan)
    plotted, facts, findings = [], [], list[Finding]()
    for row, (text, tail) in enumerate(shown.items()):
        values, undefined = kept.values(text)
        plain = np.where(undefined, np.nan, values)[: kept.plain]
        lacking = int(np.isnan(plain).sum())
        plotted.append(plain[:: 1 + len(plain) // MOST_PLOTTED])
        facts.append((tail, values.dtype == bool, int(np.isinf(plain).sum()), lacking))
        if lacking and (lacking >= kept.plain - 1 or not kept.tolerant):
            message = f"{text!r} has no value in {lacking:,} of {kept.plain:,} rollouts."
            remedy = "For the statistics of the others, say which count with given=."
            findings.append(Finding("no_value", Severity.WARNING, message, remedy, lacking))
            continue
        for name, statistic in _statistics(kept.column(text), alpha, tail).items():
            column = STATISTICS.index(name)
            numbers[:, row, column] = statistic.estimate, *interval(statistic.draws)
            draws[column, 0, :, row] = statistic.draws
            findings += statistic.findings if name in ("mean", "cvar") else ()

    coords = {"metric": list(shown)}
    per_statistic = zip(("estimate", "low", "high"), numbers, strict=True)
    per_metric = zip(
        ("tail", "is_flag", "infinite", "undefined"), zip(*facts, strict=True), strict=True
    )
    statistics = xr.Dataset(
        {name: (("metric", "statistic"), part) for name, part in per_statistic}
        | {name: (("metric",), np.array(part)) for name, part in per_metric},
        {**coords, "statistic": list(STATISTICS)},
    )
    dims = ("chain", "draw", "metric")
    posterior = xr.Dataset({n: (dims, x) for n, x in zip(STATISTICS, draws, strict=True)}, coords)
    sample = xr.Dataset({"value": (("metric", "rollout"), np.array(plotted))}, coords)
    return {"statistics": statistics, "posterior": posterior, "sample": sample}, findings


def _statistics(column: Column, alpha: float, tail: Tail) -> dict[str, Statistic]:
    if column.values.dtype == bool:
        return {"mean": column.mean()}
    quantiles = {"p5": 0.05, "median": 0.5, "p95": 0.95}
    if alpha < 1:
        quantiles["var"] = alpha if tail == "lower" else 1 - alpha
    drawn = {q: column.quantile(q) for q in set(quantiles.values())}
    return {
        "mean": column.mean(),
        "std": column.std(),
        **{name: drawn[q] for name, q in quantiles.items()},
        "cvar": column.cvar(alpha, tail),
    }
