"""Several policies' evaluations side by side."""

from collections.abc import Sequence
from typing import Any

from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.summaries.evaluation import TAIL_WORDS, cell, is_flag, plotted, values_of
from bayesval.present.summary import Table

type _Entry = tuple[DataTree, dict[str, Any], str]


def _entries(trees: Sequence[DataTree]) -> list[_Entry]:
    """Each evaluation with each of its metrics, but for the rule: the risk tells that better."""
    evaluations = [(tree, meta_of(tree)) for tree in trees if tree.attrs["kind"] == "evaluation"]
    return [
        (tree, meta, metric)
        for tree, meta in evaluations
        for metric in meta["metrics"]
        if metric != meta["rule"]
    ]


def table(trees: Sequence[DataTree]) -> Table | None:
    by_metric: dict[str, list[dict[str, str]]] = {}
    for tree, meta, metric in _entries(trees):
        rows = by_metric.setdefault(metric, [])
        end = TAIL_WORDS[meta["metrics"][metric]]
        rows.append(
            {
                "Metric": "" if rows else numbers.with_unit(metric, meta.get("units")),
                "Policy": meta["policy"],
                "Mean": cell(tree, metric, "mean"),
                "CVaR": cell(tree, metric, "cvar"),
                "Tail": "" if is_flag(tree, metric) else f"{end} {numbers.exact(meta['alpha'])}",
            }
        )
    rows = [row for group in by_metric.values() for row in group]
    return (
        Table.of(
            rows, "Each metric's mean, and its CVaR (the mean of one tail), with 95% intervals"
        )
        if rows
        else None
    )


def by_policy(trees: Sequence[DataTree]) -> dict[str, dict[str, Any]]:
    """The same numbers for JSON: policy, then metric, then statistic."""
    found: dict[str, dict[str, Any]] = {}
    for tree, meta, metric in _entries(trees):
        record = {"tail": meta["metrics"][metric], "alpha": meta["alpha"]}
        for statistic in ("mean", "cvar"):
            estimate, *interval = values_of(tree, metric, statistic)
            record[statistic] = {"estimate": estimate, "interval": interval}
        found.setdefault(meta["policy"], {})[metric] = record
    return found


def shared_metrics(evaluations: Sequence[DataTree], most: int = 6) -> list[str]:
    """What two or more evaluations can be drawn together on: same metric, tail and alpha."""
    metas = [meta_of(tree) for tree in evaluations]
    if len(metas) < 2 or any(
        (meta["metrics"], meta["alpha"]) != (metas[0]["metrics"], metas[0]["alpha"])
        for meta in metas
    ):
        return []
    drawable = [plotted(tree, most) for tree in evaluations]
    return [metric for metric in drawable[0] if all(metric in own for own in drawable)]


def reading(evaluations: Sequence[DataTree], metrics: Sequence[str]) -> str:
    """Which policy leads in each metric."""
    led: dict[str, list[str]] = {}
    for metric in metrics:
        means = [values_of(tree, metric, "mean")[0] for tree in evaluations]
        high_is_good = meta_of(evaluations[0])["metrics"][metric] == "lower"
        best, word = (max, "highest") if high_is_good else (min, "lowest")
        leader = evaluations[means.index(best(means))]
        led.setdefault(meta_of(leader)["policy"], []).append(f"the {word} {metric}")
    claims = (f"{policy} has {' and '.join(its)}" for policy, its in led.items())
    return f"On average in these runs, {'; '.join(claims)}."
