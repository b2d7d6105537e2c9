"""Plots of an evaluation: each metric's distribution, and the scenarios side by side."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.errors import InputError
from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.canvas import axis_label, hover_points, label, new_figure
from bayesval.present.colours import FAILURE, INK, policy_colour
from bayesval.present.summaries.evaluation import cell, is_flag, plotted, scenarios_of, values_of


def distribution(data: DataTree) -> Figure:
    """Histograms of the first four metrics, with the mean, VaR and CVaR and their intervals."""
    metrics = _metrics(data, 4)
    figure, axes = new_figure(len(metrics), height=0.6 + 1.7 * len(metrics), squeeze=False)
    for ax, metric in zip(axes.flat, metrics, strict=True):
        _histogram(ax, data, metric)
    return figure


def _histogram(ax: Axes, data: DataTree, metric: str) -> None:
    meta, sample = meta_of(data), data["sample"].to_dataset()["value"].sel(metric=metric).values
    finite = sample[np.isfinite(sample)]
    bins = np.linspace(finite.min(), finite.max(), int(np.clip(len(finite) ** 0.5, 8, 50)) + 1)
    if (finite == finite.round()).all() or bins[0] == bins[-1]:
        width = np.ceil(bins[1] - bins[0]) or 1
        bins = bins[0] - 0.5 + width * np.arange((bins[-1] - bins[0]) // width + 2)
    weights = np.full(len(finite), 1 / len(sample))
    ax.hist(finite, list(bins), weights=weights, color=policy_colour(meta["policy"]), alpha=0.45)

    share = numbers.exact(meta["alpha"])
    marks = {
        "mean": ("mean", INK, "-"),
        "var": (f"VaR {share}", FAILURE, "--"),
        "cvar": (f"CVaR {share}", FAILURE, "-"),
    }
    for statistic, (name, colour, style) in marks.items():
        estimate, low, high = values_of(data, metric, statistic)
        if np.isnan(estimate):
            continue
        text = f"{name}: {cell(data, metric, statistic, brief=True)}"
        at = estimate if np.isfinite(estimate) else np.nan
        ax.axvline(at, ymax=0.8, color=colour, linestyle=style, linewidth=1.3, label=text)
        if np.isfinite([low, high]).all():
            ax.axvspan(low, high, ymax=0.8, color=colour, alpha=0.15, linewidth=0)
    missing = {"never ends": np.isinf(sample).mean(), "has no value": np.isnan(sample).mean()}
    notes = [f"; {numbers.probability(p)} {what}" for what, p in missing.items() if p]
    ax.set(xlabel=axis_label(data, metric) + "".join(notes), ylabel="Rollouts")
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.yaxis.set_major_formatter(lambda y, _: f"{100 * y:.3g}%" if y <= 1 else "")
    ax.legend(loc="upper left", ncols=3, borderaxespad=0, columnspacing=1.2)


def scenarios(data: DataTree) -> Figure:
    """The mean and CVaR of the first two metrics in each scenario, with 95% intervals."""
    if len(trees := scenarios_of(data)) == 1:
        raise InputError("This evaluation has no scenarios. Give evaluate scenarios= to run some.")
    meta, metrics, rows = meta_of(data), _metrics(data, 2), np.arange(len(trees))
    figure, axes = new_figure(
        1, len(metrics), height=1.3 + 0.4 * len(trees), squeeze=False, sharey=True
    )
    marks = {
        "mean": ("mean", policy_colour(meta["policy"]), "o", -0.12),
        "cvar": (f"CVaR {numbers.exact(meta['alpha'])}", FAILURE, "D", 0.12),
    }
    for ax, metric in zip(axes.flat, metrics, strict=True):
        for statistic in ["mean"] if is_flag(data, metric) else marks:
            name, colour, marker, shift = marks[statistic]
            values = np.transpose([values_of(tree, metric, statistic) for tree in trees.values()])
            estimate, low, high = np.where(np.isfinite(values), values, np.nan)
            ax.hlines(rows + shift, low, high, color=colour)
            ax.plot(estimate, rows + shift, marker, color=colour, markersize=4, label=name)
            shown = np.isfinite(estimate)
            texts = np.array([f"{name} {cell(tree, metric, statistic)}" for tree in trees.values()])
            hover_points(ax, estimate[shown], (rows + shift)[shown], texts[shown].tolist())
        ax.set(xlabel=axis_label(data, metric), ylim=(len(trees) - 0.5, -0.5))
        ax.grid(axis="x")
        ax.locator_params(axis="x", nbins=4)
    axes[0, 0].set_yticks(rows, [label(name, 24) for name in trees])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _metrics(data: DataTree, most: int) -> list[str]:
    if not (metrics := plotted(data, most)):
        raise InputError(
            "No rollout has a finite value of this metric, so there is nothing to draw."
        )
    return metrics


PLOTS: dict[str, Callable[..., Figure]] = {"distribution": distribution, "scenarios": scenarios}
