"""An envelope in words and a table."""

from typing import Any

import numpy as np
from xarray import DataTree

from bayesval.layout import findings_of, meta_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.intervals import interval


def requirement(meta: dict[str, Any]) -> str:
    if meta["metric"] is None:
        return f"a chance of not failing of at least {numbers.exact(meta['level'])}"
    return f"a mean {meta['metric']} of {meta['bound']} {meta['level']:g}"


def margin_text(data: DataTree) -> str:
    draws = data["posterior"].to_dataset()["margin"].values
    median, (low, high) = float(np.median(draws)), interval(draws)
    if meta_of(data)["nearest_unsafe"] is None:
        return f"at least {numbers.number(low)}"
    return "0" if high == 0 else numbers.with_interval(median, low, high)


def box_text(meta: dict[str, Any]) -> str:
    """Such as "friction above 0.45 and noise below 0.3"."""
    parts = [
        f"{name} {words}" for name in meta["over"] if (words := _range_text(meta, name)) != "any"
    ]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "any value searched"


def _range_text(meta: dict[str, Any], name: str) -> str:
    (low, high), (least, most) = meta["safe_box"]["ranges"][name], meta["over"][name]
    unit = f" {meta['units'][name]}" if name in meta["units"] else ""
    if (low, high) == (least, most):
        return "any"
    if name in meta["discrete"]:
        return f"at {low:g}{unit}" if low == high else f"from {low:g} to {high:g}{unit}"
    if low == least:
        return f"below {high:.10g}{unit}"
    return (
        f"above {low:.10g}{unit}" if high == most else f"between {low:.10g} and {high:.10g}{unit}"
    )


def is_confirmed(meta: dict[str, Any]) -> bool:
    return bool(meta["safe_box"] and meta["safe_box"]["status"] == "confirmed")


def summarise(data: DataTree) -> Summary:
    meta = meta_of(data)
    nearest, kinds = meta["nearest_unsafe"], {finding.kind for finding in findings_of(data)}
    unit = "in the given scale" if meta["scale_given"] else "standard deviations"
    margin = f"The margin from the nominal point is {margin_text(data)} {unit}."
    if "unsafe_everywhere" in kinds:
        margin = "The policy is unacceptable throughout, so the margin is 0."
    elif "nominal_unsafe" in kinds:
        margin = "The nominal point is not acceptable, so the margin is 0."
    headline = f"Acceptable means {requirement(meta)}. {margin}"
    step = "Scale" if meta["scale_given"] else "Std"
    columns = {
        "Parameter": [numbers.with_unit(name, meta["units"]) for name in meta["over"]],
        "Range": [f"{low:g} to {high:g}" for low, high in meta["over"].values()],
        "Nominal": [numbers.number(value) for value in meta["nominal"].values()],
        step: [numbers.number(value) for value in meta["scale"].values()],
    }
    if nearest:
        # A thousandth of the range is as well as the point is known.
        columns["Nearest unsafe"] = [
            numbers.number(round(nearest[name], 3 - int(np.log10(high - low) // 1)))
            for name, (low, high) in meta["over"].items()
        ]
    if is_confirmed(meta):
        fresh = numbers.count(meta["safe_box"]["rollouts"], "fresh rollout")
        headline += f" A check on {fresh} confirms it as acceptable with {box_text(meta)}."
        columns["Safe"] = [_range_text(meta, name) for name in meta["over"]]
    share = float((data["grid"].to_dataset()["prob_acceptable"] > 0.5).mean())
    reading = f"{margin.removesuffix('.')}; about {share:.0%} of the range searched is acceptable."
    table = Table(list(columns), list(zip(*columns.values(), strict=True)))
    title = f"Safe envelope of {meta['policy']}"
    return Summary(title, headline, [table], [FigureNote("map", reading)])
