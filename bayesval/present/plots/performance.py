"""Several policies' distributions of each metric, on shared axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.canvas import axis_label, hover_points, label, new_figure
from bayesval.present.colours import INK, policy_colour
from bayesval.present.summaries.evaluation import cell, values_of

_MARKERS = {"mean": "o", "cvar": "D"}


def side_by_side(trees: Sequence[DataTree], metrics: Sequence[str]) -> Figure:
    columns = min(len(metrics), 2)
    rows = -(-len(metrics) // columns)
    height = 0.4 + rows * (0.65 + 0.42 * len(trees))
    figure, axes = new_figure(rows, columns, height=height, squeeze=False, sharey=True)
    for ax, metric in zip(axes.flat, metrics, strict=False):
        for row, tree in enumerate(trees):
            _ridge(ax, tree, metric, -row)
        ax.set_xlabel(axis_label(trees[0], metric))
        ax.tick_params(axis="y", length=0, labelcolor=INK)
        ax.spines["left"].set_visible(False)
    for unused in axes.flat[len(metrics) :]:
        unused.set_visible(False)
    names = [label(meta_of(tree)["policy"], 20) for tree in trees]
    axes[0, 0].set_yticks(0.15 - np.arange(len(trees)), names)
    axes[0, 0].set_ylim(0.7 - len(trees), 0.85)
    keys = [Line2D([], [], color=INK, marker=m, ms=4, ls="") for m in _MARKERS.values()]
    texts = ["mean", f"CVaR {numbers.exact(meta_of(trees[0])['alpha'])}"]
    figure.legend(keys, texts, loc="outside upper center", ncols=2, handletextpad=0)
    return figure


def _ridge(ax: Axes, tree: DataTree, metric: str, base: float) -> None:
    colour = policy_colour(meta_of(tree)["policy"])
    sample = tree["sample"].to_dataset()["value"].sel(metric=metric).values
    finite = sample[np.isfinite(sample)]
    counts, edges = np.histogram(finite, int(np.clip(len(finite) ** 0.5, 8, 40)))
    tops = base + 0.15 + 0.6 * counts / counts.max()
    ax.stairs(tops, edges, baseline=base + 0.15, fill=True, color=colour, alpha=0.45)
    for statistic, marker in _MARKERS.items():
        estimate, low, high = values = values_of(tree, metric, statistic)
        if np.isfinite(values).all():
            ax.plot([low, high], [base, base], color=colour)
            ax.plot(estimate, base, marker, color=colour, markersize=4)
            hover_points(ax, [estimate], [base], [f"{statistic} {cell(tree, metric, statistic)}"])
