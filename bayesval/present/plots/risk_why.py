"""Plots of where a policy fails."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from arviz_plots import plot_dist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesval.errors import CoverageError, InputError, unknown_name
from bayesval.layout import phi_of
from bayesval.present.canvas import axis_label, collection, label, new_figure
from bayesval.present.colours import FAILURE, MUTED
from bayesval.present.summaries.risk import plotted_variables
from bayesval.stats.arrays import Array

MOST_PAIRED = 6
MOST_BARS = 12
_GROUPS = {"nominal": ("usual conditions", MUTED), "failures": ("failures", FAILURE)}
ONLY_THE_CURVE = dict.fromkeys(
    ("title", "point_estimate", "point_estimate_text", "credible_interval"), False
)


def pairs(data: xr.DataTree, var_names: Sequence[str] | None = None) -> Figure:
    """Failures over the nominal cloud. Name one entry of a vector as in `"gust[3]"`."""
    require(data, "failures", "holds no failures")
    clouds = {group: _scalars(data[group]) for group in _GROUPS}
    names = [var_names] if isinstance(var_names, str) else list(var_names or ())
    names = names or plotted_variables(data) or list(clouds["failures"])[:4]
    for name in names:
        if name not in clouds["failures"]:
            raise InputError(unknown_name("scalar variable", name, clouds["failures"]))
    if len(names) > MOST_PAIRED:
        raise InputError(f"A pair plot shows at most {MOST_PAIRED} variables, not {len(names)}.")

    count = len(names)
    figure, grid = new_figure(
        count, count, height=min(1.6 + 1.0 * count, 6.0), squeeze=False, sharex="col"
    )
    for (row, column), ax in np.ndenumerate(grid):
        ax.set_visible(column <= row)
        for group, (_, colour) in _GROUPS.items():
            x, y = clouds[group][names[column]], clouds[group][names[row]]
            if column == row:
                _marginal(ax, x, colour)
            elif column < row:
                alpha = float(np.clip(300 / len(x), 0.25, 0.9))
                ax.scatter(x, y, 5, colour, alpha=alpha, linewidths=0, rasterized=True)
                ax.yaxis.set_major_locator(_ticks(y))
                ax.tick_params(labelleft=column == 0)
        ax.xaxis.set_major_locator(_ticks(x))
        ax.tick_params(labelbottom=row == count - 1)
        ax.set_xlabel(axis_label(data, names[column]) if row == count - 1 else "")
        ax.set_ylabel(axis_label(data, names[row]) if column == 0 < row else "")
    handles = [Line2D([], [], color=colour, label=text) for text, colour in _GROUPS.values()]
    figure.legend(handles=handles, loc="upper right" if count > 1 else "outside upper right")
    return figure


def sensitivity(data: xr.DataTree) -> Figure:
    """Each variable's share of what sets failures apart, and which of its values are dangerous."""
    require(data, "sensitivity", "holds no ranking of its variables")
    ranked = data["sensitivity"].to_dataset().isel(variable=slice(MOST_BARS))
    rows = np.arange(ranked.sizes["variable"])
    figure, ax = new_figure(height=1.0 + 0.32 * len(rows))
    bars = ax.barh(rows, ranked["share"].values, color=FAILURE, height=0.6)
    ax.bar_label(bars, list(ranked["effect"].values), padding=4)
    ax.set_yticks(rows, [label(name) for name in ranked["variable"].values])
    ax.set(xlabel="Share of what sets failures apart", xlim=(0, 1.15), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xticks(np.linspace(0, 1, 6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def require(data: xr.DataTree, group: str, lack: str) -> None:
    if group not in data:
        raise CoverageError(f"This plot cannot be drawn: the risk {lack}.")


def _scalars(group: xr.DataTree | xr.DataArray) -> dict[str, Array]:
    assert isinstance(group, xr.DataTree)
    return {
        name + (str(list(index)) if index else ""): np.moveaxis(values[0], 0, -1)[index]
        for name, values in phi_of(group).items()
        for index in np.ndindex(values.shape[2:])
    }


def _ticks(values: Array) -> MaxNLocator:
    return MaxNLocator(4, integer=values.dtype.kind != "f")


def _marginal(ax: Axes, values: Array, colour: str) -> None:
    """Scaled to one height, since failures may be packed far more tightly than the usual."""
    distinct, counts = np.unique(values, return_counts=True)
    if values.dtype.kind != "f" or len(distinct) < 20:
        width = 5 if colour == MUTED else 2
        ax.vlines(distinct, 0, counts / counts.max(), color=colour, linewidth=width)
    else:
        # Silverman's rule, for the draws that differ: the default takes repeats for detail.
        bandwidth = float(values.std() * (counts.sum() ** 2 / (counts**2).sum()) ** -0.2)
        one = xr.Dataset({"value": (("chain", "draw"), values[None])})
        plot_dist(
            one,
            kind="kde",
            plot_collection=collection(one, {"value": ax}),
            visuals={**ONLY_THE_CURVE, "dist": {"color": colour}},
            stats={"dist": {"bw": bandwidth}},
        )
        density = np.asarray(ax.lines[-1].get_ydata())
        ax.lines[-1].set_ydata(density / density.max())
    ax.set(ylim=(0, 1.1), yticks=[])
    ax.spines["left"].set_visible(False)
