"""An evaluation in words and tables."""

import numpy as np
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table

TAIL_WORDS = {"lower": "lowest", "upper": "highest"}


def values_of(data: DataTree, metric: str, statistic: str) -> list[float]:
    """The estimate and the ends of its 95% interval."""
    row = data["statistics"].to_dataset().sel(metric=metric, statistic=statistic)
    return [float(row[part]) for part in ("estimate", "low", "high")]


def is_flag(data: DataTree, metric: str) -> bool:
    return bool(data["statistics"].to_dataset()["is_flag"].sel(metric=metric))


def cell(data: DataTree, metric: str, statistic: str, *, brief: bool = False) -> str:
    estimate, low, high = values_of(data, metric, statistic)
    if np.isnan(estimate):
        return "" if is_flag(data, metric) and statistic != "mean" else "undefined"
    if not is_flag(data, metric):
        if brief or low == high == estimate:
            return numbers.number(estimate, 4 if 100 <= abs(estimate) < 1000 else 3)
        return numbers.with_interval(estimate, low, high)
    if estimate == 0:
        return f"never (below {numbers.probability(high)})"
    if estimate == 1:
        return f"always (above {numbers.probability(low)})"
    return "{} ({})".format(*numbers.estimate_and_range(estimate, low, high))


def scenarios_of(data: DataTree) -> dict[str, DataTree]:
    """The environment itself, then each scenario."""
    names = meta_of(data).get("scenarios", ())
    return {"nominal": data} | {
        name: data.children[f"scenario_{i}"] for i, name in enumerate(names)
    }


def plotted(data: DataTree, most: int) -> list[str]:
    """The first metrics that have a distribution to draw; flags only if there is nothing else."""
    sample = data["sample"].to_dataset()["value"]
    finite = [str(m) for m in sample["metric"].values if np.isfinite(sample.sel(metric=m)).any()]
    return ([metric for metric in finite if not is_flag(data, metric)] or finite)[:most]


def summarise(data: DataTree) -> Summary:
    meta, scenarios = meta_of(data), scenarios_of(data)
    share, units, tails = numbers.exact(meta["alpha"]), meta.get("units"), meta["metrics"]
    rows = [
        [
            numbers.with_unit(metric, units),
            cell(data, metric, "mean"),
            cell(data, metric, "std", brief=True),
            cell(data, metric, "median", brief=True),
            "" if is_flag(data, metric) else TAIL_WORDS[tail],
            cell(data, metric, "cvar"),
        ]
        for metric, tail in tails.items()
    ]
    tables = [Table(["Metric", "Mean", "Std", "Median", "Tail", f"CVaR {share}"], rows)]
    unit = "trial" if "sources" in meta else "rollout"
    source = numbers.count(int(data.attrs["calls"]), unit) + " in all" * (len(scenarios) > 1)
    headline, figures = f"From {source}; brackets hold 95% intervals.", []
    for first in plotted(data, 1):
        reading = f"{first} averages {cell(data, first, 'mean')}"
        if not is_flag(data, first):
            end = TAIL_WORDS[tails[first]]
            reading += f", and {cell(data, first, 'cvar')} in its {end} {share} of {unit}s"
        headline = f"{reading}. {headline}"
        figures.append(FigureNote("distribution", f"{reading}."))
        if len(scenarios) > 1:
            tables.append(_scenario_table(data, plotted(data, 2)))
            pick, extreme = min if tails[first] == "lower" else max, TAIL_WORDS[tails[first]]
            hardest = pick(scenarios, key=lambda name: values_of(scenarios[name], first, "mean")[0])
            mean = cell(scenarios[hardest], first, "mean")
            figures.append(
                FigureNote("scenarios", f"{first} is {extreme} in {hardest}, at {mean}.")
            )
    where = f" in {meta['scenario']}" if "scenario" in meta else ""
    return Summary(f"Performance of {meta['policy']}{where}", headline, tables, figures)


def _scenario_table(data: DataTree, metrics: list[str]) -> Table:
    meta = meta_of(data)
    columns = {f"Mean {metric}": metric for metric in metrics}
    if meta["rule"] in meta["metrics"]:
        columns["Fails"] = meta["rule"]
    rows = [
        [name, *(cell(tree, metric, "mean") for metric in columns.values())]
        for name, tree in scenarios_of(data).items()
    ]
    return Table(["Scenario", *columns], rows)
