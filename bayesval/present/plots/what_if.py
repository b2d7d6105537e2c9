"""A risk in each environment, on one log scale."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import canvas, numbers
from bayesval.present.colours import INK, MUTED, policy_colour
from bayesval.present.summaries.what_if import environments
from bayesval.stats.intervals import checked_probability, interval


def forest(data: DataTree, limit: float | None = None) -> Figure:
    """Each risk's estimate with its 50% and 95% intervals and, if given, the limit to be met."""
    names, risks = zip(*environments(data), strict=True)
    rows, colour = -np.arange(len(names)), policy_colour(meta_of(data).get("policy") or "")
    colours = [MUTED, *[colour] * (len(names) - 1)]
    figure, ax = canvas.new_figure(height=1.0 + 0.35 * len(names))
    for prob, width in (0.95, 1.4), (0.5, 3.5):
        ends = np.log10([interval(draws, prob) for draws in risks])
        ax.hlines(rows, *ends.T, colors=colours, linewidth=width)
    means = np.log10([draws.mean() for draws in risks])
    ax.scatter(means, rows, s=22, facecolors="white", edgecolors=colours, zorder=3)
    texts = [numbers.probability_range(*interval(draws)) for draws in risks]
    canvas.hover_points(ax, means, rows, texts)
    if limit is not None:
        text = f"limit {numbers.exact(checked_probability('limit', limit))}"
        ax.axvline(np.log10(limit), color=INK, linestyle="--", linewidth=1, label=text)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    ax.set_yticks(rows, [canvas.label(name, 28) for name in names])
    ax.set(ylim=(rows[-1] - 0.6, 0.6), xlabel="Failure probability (log scale; 95% intervals)")
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    ax.set_axisbelow(True)
    canvas.probability_axis(ax.xaxis)
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"forest": forest}
