"""What plots share: figures that pyplot never sees, one style, safe labels and hover text."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, Locator, LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from bayesval.errors import InputError, unknown_name
from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.colours import FAINT, INK, MUTED, PALETTE
from bayesval.present.summary import printable
from bayesval.stats.arrays import Floats

WIDTH = 6.4
"""Inches. Keep to it, so that text is the same size in every figure of the report."""

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


class Canvas(Figure):
    """A figure that shows itself in a notebook without pyplot's help."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(data: xr.DataTree, kind: str | None = None, **options: Any) -> Figure:
    """One of a result's `PLOTS`, in the shared style."""
    plots = import_module(f"bayesval.present.plots.{data.attrs['kind']}").PLOTS
    if kind is not None and kind not in plots:
        raise InputError(unknown_name("plot", kind, plots))
    with mpl.rc_context(STYLE):
        figure: Figure = plots[kind or next(iter(plots))](data, **options)
    return figure


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `plt.subplots` gives them; `squeeze=False` keeps the grid."""
    figure = Canvas(figsize=(WIDTH, height), dpi=110, layout="constrained")
    return figure, figure.subplots(rows, columns, **subplots)


def collection(dataset: xr.Dataset, axes: Mapping[str, Axes]) -> Any:
    """The `plot_collection=` that makes ArviZ draw each variable of `dataset` on our axes."""
    from arviz_plots import PlotCollection

    figure = next(iter(axes.values())).figure
    targets = xr.Dataset({name: np.array(ax, dtype=object) for name, ax in axes.items()})
    root = xr.Dataset({"figure": np.array(figure, dtype=object)})
    layout = xr.DataTree.from_dict({"/": root, "plot": targets})
    return PlotCollection(dataset, layout, backend="matplotlib")


def label(text: object, longest: int = 48) -> str:
    """A user's name as Matplotlib must get it: "$" is no formula and "_x" no hidden entry."""
    shown = printable(str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}…{shown[1 - longest // 2 :]}"
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def axis_label(data: xr.DataTree, name: str) -> str:
    """A variable or metric with the unit that the problem gave it."""
    return label(numbers.with_unit(name, meta_of(data).get("units")), longest=70)


class _RoundProbabilities(Locator):
    """Ticks at round probabilities, on an axis whose values are log10 p."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        high = min(high, 0.0)
        if high - low > 2.2:
            ticks = 10.0 ** np.asarray(MaxNLocator(7, integer=True).tick_values(low, high))
        elif high - low > 0.9:
            ticks = np.asarray(LogLocator(subs=(1, 2, 5)).tick_values(10**low, 10**high))
        else:
            ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5]).tick_values(10**low, 10**high))
        return list(np.log10(ticks[(ticks > 0) & (ticks <= 1)]))


class _Probabilities(Formatter):
    """Percentages, unless most of the axis lies below 0.1%."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        p = float(f"{10**x:.6g}")
        low, high = sorted(self.axis.get_view_interval())
        if low > -5 and (low + high) / 2 >= -3:
            return f"{100 * p:.6g}%"
        return numbers.scientific(p).removesuffix("e0")


def probability_axis(axis: Axis) -> None:
    """Mark an axis whose values are log10 p with the probabilities themselves."""
    axis.set_major_locator(_RoundProbabilities())
    axis.set_major_formatter(_Probabilities())


class Hotspots(Artist):
    """Regions that show a text under the pointer in the report. They draw nothing."""

    def __init__(self, corners: Floats, opposite: Floats, texts: Sequence[str]) -> None:
        super().__init__()
        self.corners, self.opposite, self.texts = corners, opposite, texts
        self.set_in_layout(False)


def hover_points(ax: Axes, x: ArrayLike, y: ArrayLike, texts: Sequence[str]) -> None:
    """Give each point a plain text (no `label` needed) to show on hover."""
    points = np.column_stack([x, y])
    ax.add_artist(Hotspots(points, points, texts))


def hover_cells(ax: Axes, x: ArrayLike, y: ArrayLike, texts: Sequence[Sequence[str]]) -> None:
    """Give the cell centred on (x[j], y[i]) the text `texts[i][j]`. Keep to about 25 by 25."""

    def edges(centres: ArrayLike) -> Floats:
        centres = np.asarray(centres, dtype=float)
        return np.concatenate([centres[:1], (centres[1:] + centres[:-1]) / 2, centres[-1:]])

    grid = np.stack(np.meshgrid(edges(x), edges(y)), axis=-1)
    flat = [text for row in texts for text in row]
    ax.add_artist(Hotspots(grid[:-1, :-1].reshape(-1, 2), grid[1:, 1:].reshape(-1, 2), flat))
