"""Every policy's risk posterior on one log scale, against the limit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from bayesval.present import numbers
from bayesval.present.canvas import hover_points, label, new_figure, probability_axis
from bayesval.present.colours import INK, MUTED, policy_colours
from bayesval.present.overview import Overview, Standing


def posteriors(overview: Overview) -> Figure:
    standings = overview.standings
    figure, ax = new_figure(height=1.1 + 0.5 * len(standings))
    colours = policy_colours(one.name for one in standings)
    rows = np.arange(len(standings))[::-1]
    for row, one in zip(rows, standings, strict=True):
        (_posterior if one.failure_seen else _bound)(ax, one, row, colours[one.name])
    texts = [f"{one.name}: {overview.in_words(one)}" for one in standings]
    hover_points(ax, np.log10([one.upper for one in standings]), rows, texts)
    if overview.limit is not None:
        at = np.log10(overview.limit)
        ax.axvline(at, color=INK, linestyle="--", linewidth=1)
        text = f"limit {numbers.exact(overview.limit)}"
        ax.text(at, 1.01, text, transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.set_yticks(rows + 0.1, [label(one.name, 24) for one in standings])
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(-0.35, len(standings) - 0.15)
    ax.set_xlabel(f"failure probability (bars: one-sided {numbers.exact(overview.prob)} bounds)")
    ax.grid(axis="x")
    ax.set_axisbelow(True)
    probability_axis(ax.xaxis)
    return figure


def _posterior(ax: Axes, one: Standing, row: int, colour: str) -> None:
    logs = np.log10(one.draws[one.draws > 0])
    counts, edges = np.histogram(logs, 60, tuple(np.quantile(logs, [0.002, 0.998])))
    density = gaussian_filter1d(counts.astype(float), 2.5, mode="constant")
    top = row + 0.1 + 0.6 * density / density.max()
    ax.fill_between((edges[1:] + edges[:-1]) / 2, row + 0.1, top, color=colour, alpha=0.45, lw=0)
    ax.hlines(row, *np.log10([one.lower, one.upper]), color=colour, linewidth=3)
    ax.plot(np.log10(one.estimate), row, "|", color=INK, markersize=7)


def _bound(ax: Axes, one: Standing, row: int, colour: str) -> None:
    """With no failure seen, the posterior's shape and lower end are only the prior's."""
    end = np.log10(one.upper)
    ax.hlines(row, end - 1, end, color=colour, linewidth=3)
    ax.plot(end - 1, row, "<", color=colour, markersize=8)
    ax.text(end - 1, row + 0.2, "no failure seen", color=MUTED, fontsize=9)
