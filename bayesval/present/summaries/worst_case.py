"""A worst case in words and tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from xarray import DataTree

from bayesval.layout import meta_of, phi_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table

MOST_VARIABLES = 10


def value_text(data: DataTree, case: int) -> str:
    value, low, high = (
        float(data["cases"].to_dataset()[part][case]) for part in ("value", "low", "high")
    )
    return numbers.with_interval(value, low, high)


def setting_text(data: DataTree, name: str, case: int) -> str:
    values = phi_of(data["phi"].to_dataset())[name][case]
    if values.dtype.kind != "f" and not values.ndim:
        return str(values)
    if values.size > 3:
        low, high = numbers.number(values.min()), numbers.number(values.max())
        return f"{values.size} values, {low} to {high}"
    return ", ".join(numbers.number(float(value)) for value in values.flat)


def leading(data: DataTree, most: int = MOST_VARIABLES) -> list[str]:
    """The variables that any case pushes furthest."""
    scores = data["cases"].to_dataset()["score"]
    order = np.argsort(-np.abs(scores.values).max(axis=0), kind="stable")
    return [str(name) for name in scores["variable"].values[order[:most]]]


def summarise(data: DataTree) -> Summary:
    meta, cases = meta_of(data), data["cases"].to_dataset()
    units, count = meta["units"], cases.sizes["case"]
    distance, tail = float(cases["distance"][0]), float(cases["tail_probability"][0])
    extreme = "lowest" if meta["direction"] == "minimize" else "highest"
    region = f"{meta['radius']:g} joint standard deviations" if meta["radius"] else "the bounds"
    metric = numbers.with_unit(meta["metric"], units)
    rarity = "at or beyond the limit of what the environment produces"
    if np.isfinite(distance):
        rarity = (
            f"{distance:.2f} standard deviations out, and about {numbers.one_in(tail)} draws go "
            "that far in that direction"
        )
    headline = (
        f"The {extreme} {'expected ' * meta['noisy']}{metric} "
        f"found within {region} is {value_text(data, 0)}, confirmed on "
        f"{numbers.count(int(cases.attrs['confirmed_on']), 'fresh rollout')}. "
        f"Its conditions are {rarity}."
    )
    if count > 1:
        headline += f" There are {count} distinct cases about as bad."
    shown = range(min(count, 5))
    columns = [f"Case {case + 1}" if count > 1 else "Worst case" for case in shown]

    def row(name: str, cells: Iterable[str], bounds: str = "") -> dict[str, str]:
        return {"": name, **dict(zip(columns, cells, strict=True)), "Bounds": bounds}

    rows = [row(metric, (value_text(data, case) for case in shown))]
    for name in leading(data):
        settings = (setting_text(data, name, case) for case in shown)
        rows.append(row(numbers.with_unit(name, units), settings, _bounds_text(meta, name)))
    rows.append(row("distance (σ)", (numbers.number(float(cases["distance"][i])) for i in shown)))
    first = leading(data, 1)[0]
    reading = f"The adversary pushes {first} furthest, to {setting_text(data, first, 0)}."
    spent = int(data["search"].to_dataset()["calls"][-1])
    progress = f"The search spent {spent:,} rollouts before confirming."
    if meta["noisy"]:
        progress += " Its dots vary by luck; the line is the mean of fresh rollouts."
    figures = [FigureNote("conditions", reading), FigureNote("search", progress, "diagnostics")]
    return Summary(f"Worst case for {meta['policy']}", headline, [Table.of(rows)], figures)


def _bounds_text(meta: dict[str, Any], name: str) -> str:
    bounds = (meta["within"] or {}).get(name)
    return "" if bounds is None else f"{np.min(bounds[0]):g} to {np.max(bounds[1]):g}"
