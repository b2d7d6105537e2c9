"""Plots of an envelope: the map, and the margin's posterior."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from xarray import Dataset, DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.canvas import axis_label, hover_cells, new_figure
from bayesval.present.colours import INK, MUTED, PALETTE, policy_colour
from bayesval.present.summaries.envelope import is_confirmed, margin_text
from bayesval.stats.arrays import Floats

COLOURS = LinearSegmentedColormap.from_list("acceptable", ["#eda56f", "#ffffff", "#9cc9e6"])
PROBABILITY = "P(acceptable)"


def heat_map(data: DataTree, rollouts: bool = False) -> Figure:
    """Where the policy is acceptable. Past two parameters, each pair with the rest at nominal.

    `rollouts=True` also marks where the rollouts went.
    """
    meta, slices = meta_of(data), data["slices"].to_dataset()
    names = list(meta["over"])
    if len(names) == 1:
        return _curve(data, slices.isel(pair=0, row=0))
    size = len(names) - 1
    figure, axes = new_figure(
        size, size, height=4.9 if size == 1 else 5.8, squeeze=False, sharex="col", sharey="row"
    )
    for pair in range(slices.sizes["pair"]):
        plane = slices.isel(pair=pair)
        x, y = plane["x"].item(), plane["y"].item()
        ax = axes[names.index(y) - 1, names.index(x)]
        image = _plane(ax, data, plane, cells=max(24 // size, 6))
        if rollouts:
            sites = data["sites"].to_dataset()["point"].sel(parameter=[x, y]).values
            ax.plot(*sites.T, ".", color=MUTED, markersize=1.5, rasterized=True, label="rollouts")
        ax.set(xlabel=axis_label(data, x), ylabel=axis_label(data, y))
        ax.tick_params(labelsize=9 if size < 3 else 7)
        ax.label_outer()
    for ax in axes[np.triu_indices(size, 1)]:
        ax.set_visible(False)
    figure.colorbar(image, ax=axes, label=PROBABILITY, shrink=0.7, aspect=30)
    entries = {
        text: handle
        for ax in axes.flat
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    title = "Each pair with the others at nominal; the margin is projected" if size > 1 else None
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, title=title)
    return figure


def _plane(ax: Axes, data: DataTree, plane: Dataset, cells: int) -> AxesImage:
    meta, names = meta_of(data), (plane["x"].item(), plane["y"].item())
    prob = plane["prob_acceptable"].values
    x, y = (_axis(meta, name, len(prob)) for name in names)
    extent = (x[0], x[-1], y[0], y[-1])
    image = ax.imshow(
        prob,
        COLOURS,
        vmin=0,
        vmax=1,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="bilinear",
    )
    for layer, style, text in (
        ("slack", "-", "boundary"),
        ("slack_low", ":", "its 95% band"),
        ("slack_high", ":", None),
    ):
        if plane[layer].min() < 0 < plane[layer].max():
            ax.contour(x, y, plane[layer].values, [0], colors=INK, linestyles=style, linewidths=1.1)
            ax.plot([], [], style, color=INK, linewidth=1.1, label=text)
    if is_confirmed(meta):
        (left, right), (bottom, top) = (meta["safe_box"]["ranges"][name] for name in names)
        outline: dict[str, Any] = {"fill": False, "color": PALETTE[0], "linestyle": "--"}
        ax.add_patch(
            Rectangle((left, bottom), right - left, top - bottom, label="safe box", **outline)
        )
    nominal = [meta["nominal"][name] for name in names]
    if (nearest := meta["nearest_unsafe"]) and nearest != meta["nominal"]:
        line = np.transpose([nominal, [nearest[name] for name in names]])
        text = f"margin {margin_text(data)}"
        ax.plot(*line, "-X", markevery=[1], color=INK, linewidth=1.6, label=text, clip_on=False)
    ax.plot(*nominal, "o", color="white", markeredgecolor=INK, label="nominal", clip_on=False)
    picks = np.linspace(0, len(prob) - 1, cells + 1).round().astype(int)
    texts = [
        [
            f"{names[0]} {x[j]:.3g}, {names[1]} {y[i]:.3g}: {numbers.belief(prob[i, j])} acceptable"
            for j in picks
        ]
        for i in picks
    ]
    hover_cells(ax, x[picks], y[picks], texts)
    return image


def _axis(meta: dict[str, Any], name: str, count: int) -> Floats:
    low, high = meta["over"][name]
    return np.linspace(float(low), float(high), count)


def _curve(data: DataTree, line: Dataset) -> Figure:
    meta, name, prob = meta_of(data), line["x"].item(), line["prob_acceptable"].values
    x, nominal = _axis(meta, name, len(prob)), meta["nominal"][name]
    figure, ax = new_figure(height=3.0)
    ax.imshow(prob[None], COLOURS, vmin=0, vmax=1, extent=(x[0], x[-1], -0.05, 1.05), aspect="auto")
    ax.plot(x, prob, color=INK, linewidth=1.1)
    doubt = (line["slack_low"].values < 0) & (line["slack_high"].values > 0)
    for i, edge in enumerate(x[np.flatnonzero(np.diff(doubt))]):
        ax.axvline(edge, color=INK, linestyle=":", linewidth=1, label=None if i else "95% band")
    if is_confirmed(meta):
        ax.plot(meta["safe_box"]["ranges"][name], [0.1, 0.1], "--|", color=PALETTE[0], label="safe")
    if (nearest := meta["nearest_unsafe"]) and nearest != meta["nominal"]:
        text = f"margin {margin_text(data)}"
        ax.plot([nominal, nearest[name]], [0.5, 0.5], "-X", markevery=[1], color=INK, label=text)
    ax.plot(nominal, 0.5, "o", color="white", markeredgecolor=INK, label="nominal", clip_on=False)
    ax.set(xlabel=axis_label(data, name), ylabel=PROBABILITY)
    picks = slice(None, None, 8)
    texts = [
        f"{name} {at:.3g}: {numbers.belief(p)} acceptable" for at, p in zip(x, prob, strict=True)
    ]
    hover_cells(ax, x[picks], [0, 1], [texts[picks]] * 2)
    figure.legend(loc="outside lower center", ncols=4, columnspacing=1.2)
    return figure


def margin(data: DataTree) -> Figure:
    """The margin's posterior draws."""
    meta = meta_of(data)
    figure, ax = new_figure(height=2.6)
    ax.hist(
        data["posterior"].to_dataset()["margin"].values.ravel(),
        40,
        color=policy_colour(meta["policy"]),
    )
    unit = "given scale" if meta["scale_given"] else "standard deviations"
    ax.set(xlabel=f"Margin ({unit}): {margin_text(data)}", ylabel="Posterior draws")
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"map": heat_map, "margin": margin}
