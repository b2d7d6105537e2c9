"""Several policies' evaluations side by side."""

from collections.abc import Sequence
from typing import Any

from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.summaries.evaluation import cell, is_flag, values_of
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
        end = "lowest" if meta["metrics"][metric] == "lower" else "highest"
        rows.append(
            {
                "metric": "" if rows else numbers.with_unit(metric, meta.get("units")),
                "policy": meta["policy"],
                "mean": cell(tree, metric, "mean"),
                "CVaR": cell(tree, metric, "cvar"),
                "of the": "" if is_flag(tree, metric) else f"{end} {numbers.exact(meta['alpha'])}",
            }
        )
    rows = [row for group in by_metric.values() for row in group]
    return Table.of(rows, "Nominal performance, with 95% intervals") if rows else None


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
