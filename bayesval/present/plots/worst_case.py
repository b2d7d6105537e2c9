"""Plots of a worst case: where the adversary pushes, and how the search went."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.layout import meta_of, phi_of
from bayesval.present.canvas import axis_label, hover_points, label, new_figure
from bayesval.present.colours import FAILURE, FAINT, MUTED, policy_colour
from bayesval.present.summaries.worst_case import leading, setting_text, value_text

MARKERS = "oDs^vP"


def conditions(data: DataTree) -> Figure:
    """How far each case pushes each variable, in the environment's standard deviations."""
    meta, names, phi = meta_of(data), leading(data), phi_of(data["phi"].to_dataset())
    scores = data["cases"].to_dataset()["score"].sel(variable=names).values
    edge = max(np.abs(scores[np.isfinite(scores)]).max(initial=0), 3) + 0.5
    count = len(scores)
    height = 1.1 + 0.2 * ((count + 1) // 2) + len(names) * (0.25 + 0.13 * count)
    figure, ax = new_figure(height=height)
    ax.axvspan(-1.96, 1.96, color=FAINT, alpha=0.35, linewidth=0)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    for case, (pushed, marker) in enumerate(zip(scores, MARKERS, strict=False)):
        rows, x = (
            np.arange(len(names)) + 0.7 * ((case + 0.5) / count - 0.5),
            pushed.clip(-edge, edge),
        )
        colour = MUTED if case else policy_colour(meta["policy"])
        title = f"case {case + 1}" if count > 1 else label(meta["metric"])
        text = f"{title}: {value_text(data, case)}"
        ax.hlines(rows, 0, x, color=colour, linewidth=1)
        ax.plot(x, rows, marker, color=colour, markersize=5, label=text)
        settings = [setting_text(data, name, case) for name in names]
        hover_points(ax, x, rows, [f"{n} = {s}" for n, s in zip(names, settings, strict=True)])
        for name, setting, at, row, score in zip(names, settings, x, rows, pushed, strict=True):
            note = ("vector" if phi[name][case].size > 1 else setting) + " (limit)" * bool(
                np.isinf(score)
            )
            side = (
                {"ha": "left", "xytext": (6, 0)} if at >= 0 else {"ha": "right", "xytext": (-6, 0)}
            )
            ax.annotate(note, (at, row), textcoords="offset points", va="center", size=8, **side)
    ax.set_yticks(range(len(names)), [axis_label(data, name) for name in names])
    ax.set(xlim=(-1.45 * edge, 1.45 * edge), ylim=(len(names) - 0.5, -0.5))
    ax.set_xlabel("Standard deviations from typical (shaded: the usual 95%)")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def search(data: DataTree) -> Figure:
    """The search's own values, which luck flatters, against the confirmed one."""
    meta, trace, cases = meta_of(data), data["search"].to_dataset(), data["cases"].to_dataset()
    figure, ax = new_figure(height=2.8)
    calls, values = trace["calls"].values, trace["value"].values
    colour, values = policy_colour(meta["policy"]), np.where(np.isfinite(values), values, np.nan)
    if meta["noisy"]:
        ax.plot(calls, values, ".", color=colour, markersize=4, label="worst of each batch")
    else:
        ax.step(calls, values, where="post", color=colour, label="worst so far")
    value, low, high = (float(cases[part][0]) for part in ("value", "low", "high"))
    if np.isfinite([value, low, high]).all():
        text = f"confirmed: {value_text(data, 0)}"
        ax.axhline(value, color=FAILURE, linestyle="--", linewidth=1, label=text)
        ax.axhspan(low, high, color=FAILURE, alpha=0.15, linewidth=0)
    ax.set(xlabel="Rollouts spent", ylabel=axis_label(data, meta["metric"]), xlim=(0, None))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"conditions": conditions, "search": search}
