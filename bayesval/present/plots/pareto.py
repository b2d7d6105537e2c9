"""A Pareto front's plots: the trade-off itself, and how sure each policy's place is."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox

from bayesval.errors import InputError, unknown_name
from bayesval.layout import meta_of
from bayesval.present import canvas, numbers
from bayesval.present.colours import FAINT, INK, MUTED, PALETTE, policy_colours
from bayesval.present.summaries.pareto import front_first, values_in_words
from bayesval.stats.arrays import Floats

MOST_OBJECTIVES = 4
MOST_LABELS = 20
_PLACES = (5, 4), (5, -4), (-5, 4), (-5, -4)


def front(data: xr.DataTree, objectives: Sequence[str] | None = None) -> Figure:
    """A panel for each pair of `objectives`, by default the first four."""
    points = _Points(data)
    shown = points.positions(objectives)
    size = len(shown) - 1
    figure, grid = canvas.new_figure(
        size, size, height=4.2 if size == 1 else 5.8, squeeze=False, sharex="col", sharey="row"
    )
    panels = {grid[b - 1, a]: (shown[a], shown[b]) for a, b in combinations(range(size + 1), 2)}
    for ax in grid.flat:
        ax.set_visible(ax in panels)
    for ax, (x, y) in panels.items():
        points.draw(ax, x, y, staircase=len(points.objectives) == 2)
        ax.label_outer()
    place: Any = "outside upper right" if size == 1 else "upper right"
    figure.legend(handles=points.key(), loc=place, ncols=4 if size == 1 else 1)
    figure.draw_without_rendering()  # labels avoid each other by where they really fall
    for ax, (x, y) in panels.items():
        _annotate(ax, points.at[:, [x, y]], points.labels())
    return figure


def optimal(data: xr.DataTree, most: int = 25) -> Figure:
    """The `most` policies that are likeliest to be on the front."""
    table = data["policies"].to_dataset()
    count = table.sizes["policy"]
    table = table.isel(policy=np.argsort(-table.prob_optimal.values, kind="stable")[:most])
    chances, rows = table.prob_optimal.values, -np.arange(table.sizes["policy"])
    figure, ax = canvas.new_figure(height=1.0 + 0.24 * len(rows))
    bars = ax.barh(rows, chances, 0.7, color=np.where(table.on_front, PALETTE[0], FAINT))
    ax.bar_label(bars, list(map(numbers.belief, chances)), padding=3, size=8)
    ax.set_yticks(rows, [canvas.label(name, 34) for name in table.policy.values])
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.set(xlim=(0, 1.12), ylim=(rows[-1] - 0.6, 0.6))
    ax.set_xlabel("P(optimal); grey is off the estimated front")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_title(f"The likeliest {len(rows)} of {count:,}" if len(rows) < count else "")
    return figure


class _Points:
    """The policies as plotted, the front first. A risk is its log10, or that of its bound."""

    def __init__(self, data: xr.DataTree) -> None:
        self.data, self.meta, order = data, meta_of(data), front_first(data)
        table = data["policies"].to_dataset().isel(policy=order)
        self.names = [str(name) for name in table.policy.values]
        self.objectives, self.risk = list(self.meta["objectives"]), self.meta["risk_position"]
        self.on_front, self.bounded = table.on_front.values, table.risk_bound.notnull().values
        values = np.stack([table.estimate, table.low, table.high])
        if self.risk is not None:
            values[:, self.bounded, self.risk] = table.risk_bound.values[self.bounded]
            values[..., self.risk] = np.log10(values[..., self.risk])
        self.at, self.low, self.high = np.where(np.isfinite(values), values, np.nan)
        self.few = len(order) <= len(PALETTE) and not self.meta["parameters"]
        own = policy_colours(data["policies/policy"].data.astype(str))
        plain = np.where(self.on_front, PALETTE[0], "#9aa3b0")
        self.colours = np.array([own[name] for name in self.names]) if self.few else plain
        self.texts = [
            f"{name}: " + "; ".join(map("{} {}".format, self.objectives, cells))
            for name, cells in zip(self.names, values_in_words(data, order), strict=True)
        ]

    def positions(self, objectives: Sequence[str] | None) -> list[int]:
        wanted = list(self.objectives[:MOST_OBJECTIVES] if objectives is None else objectives)
        for name in wanted:
            if name not in self.objectives:
                raise InputError(unknown_name("objective", name, self.objectives))
        if not 2 <= len(wanted) <= MOST_OBJECTIVES:
            raise InputError(f"Plot 2 to {MOST_OBJECTIVES} objectives, not {len(wanted)}.")
        return list(map(self.objectives.index, wanted))

    def draw(self, ax: Axes, x: int, y: int, *, staircase: bool) -> None:
        at, low, high, colours = self.at, self.low, self.high, self.colours
        if staircase:
            steps = at[self.on_front & ~self.bounded][:, [x, y]]
            steps = steps[np.argsort(steps[:, 0])]
            where = "post" if self.meta["objectives"][self.objectives[x]] == "min" else "pre"
            ax.plot(*steps.T, drawstyle=f"steps-{where}", color=FAINT, lw=1, zorder=0)
        bars: dict[str, Any] = {
            "colors": list(colours),
            "lw": 1,
            "alpha": 0.8 if self.few else 0.5,
            "zorder": 1,
        }
        ax.hlines(at[:, y], low[:, x], high[:, x], **bars)
        ax.vlines(at[:, x], low[:, y], high[:, y], **bars)
        arrow = "v" if y == self.risk else "<" if x == self.risk else "o"
        faces, size = np.where(self.on_front, colours, "white"), 28 if len(at) < 50 else 14
        for marker, which in (("o", ~self.bounded), (arrow, self.bounded)):
            rows = np.flatnonzero(which)[::-1]
            ax.scatter(at[rows, x], at[rows, y], size, faces[rows], marker=marker, ec=colours[rows])
        seen = np.flatnonzero(~np.isnan(at[:, [x, y]]).any(axis=1))
        canvas.hover_points(ax, at[seen, x], at[seen, y], [self.texts[i] for i in seen])
        ax.margins(0.1)
        for axis, objective in ((ax.xaxis, x), (ax.yaxis, y)):
            name = self.objectives[objective]
            better = "lower" if self.meta["objectives"][name] == "min" else "higher"
            shown = canvas.axis_label(self.data, name)
            if objective == self.risk:
                shown = "failure probability"
                canvas.probability_axis(axis)
            axis.set_label_text(f"{shown}\n{better} is better")

    def labels(self) -> dict[int, str]:
        """Every policy if they are few; else some of the front, spread along it."""
        rows = np.flatnonzero(self.on_front | (len(self.names) <= MOST_LABELS))
        rows = rows[
            np.unique(np.linspace(0, len(rows) - 1, min(len(rows), MOST_LABELS)).astype(int))
        ]
        parameters = self.meta["parameters"]

        def text(name: str) -> str:
            values = parameters.get(name, {}).values()
            return ", ".join(f"{value:g}" for value in values) or name

        return {int(row): canvas.label(text(self.names[row]), 24) for row in rows}

    def key(self) -> list[Line2D]:
        colour = INK if self.few else PALETTE[0]
        entries = [(True, "on the front", "o", colour, colour)]
        entries += [(not self.on_front.all(), "dominated", "o", "white", MUTED)]
        entries += [(self.bounded.any(), "no failure: bound", "v", colour, colour)]
        over = canvas.label(", ".join(self.meta.get("over", ())), 30)
        entries += [(bool(over), f"labels: {over}", "", "none", "none")]
        return [
            Line2D([], [], ls="", marker=marker, mfc=face, mec=edge, ms=5, label=text)
            for present, text, marker, face, edge in entries
            if present
        ]


def _annotate(ax: Axes, points: Floats, labels: dict[int, str]) -> None:
    """Put each label beside its point where it covers nothing; hovering shows the rest."""
    pixels = ax.transData.transform(points)
    taken = [Bbox([p - 2, p + 2]) for p in pixels if np.isfinite(p).all()]
    frame = ax.get_window_extent().padded(4)
    for row, text in labels.items():
        for dx, dy in _PLACES if np.isfinite(points[row]).all() else ():
            align: dict[str, Any] = {
                "ha": "left" if dx > 0 else "right",
                "va": "bottom" if dy > 0 else "top",
            }
            offset: dict[str, Any] = {"xytext": (dx, dy / 2), "textcoords": "offset points"}
            note = ax.annotate(text, tuple(points[row]), size=8, in_layout=False, **align, **offset)
            box = note.get_window_extent()
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                break
            note.remove()


PLOTS: dict[str, Callable[..., Figure]] = {"front": front, "optimal": optimal}
