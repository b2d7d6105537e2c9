"""A comparison's plots: the risks on one log scale, and who is safer than whom."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayesval.layout import meta_of
from bayesval.present import canvas, numbers
from bayesval.present.colours import INK, MUTED, PALETTE, policy_colours
from bayesval.present.summaries.comparison import risks_in_words, safest_first


def forest(data: xr.DataTree, most: int = 25) -> Figure:
    """ArviZ's forest of the `most` safest. A policy that never failed shows as its bound."""
    from arviz_plots import PlotCollection, plot_forest

    shown, prob = safest_first(data)[:most], meta_of(data)["prob"]
    table = data["policies"].to_dataset().isel(policy=shown)
    names, failing = [str(name) for name in table.policy.values], table.found_failure.values
    own = policy_colours(data["policies/policy"].data.astype(str))
    colours = np.array([own[name] if len(own) <= len(PALETTE) else PALETTE[0] for name in names])
    rows = -np.arange(len(shown))
    figure, ax = canvas.new_figure(height=1.0 + min(0.4 * len(shown), 1.5 + 0.16 * len(shown)))

    if failing.any():
        draws = (
            data["posterior"].to_dataset()[["log10_p_fail"]].isel(policy=np.array(shown)[failing])
        )
        axes = xr.DataArray(np.array([ax], dtype=object), {"column": ["forest"]})
        root = xr.Dataset({"figure": np.array(figure, dtype=object), "plot": axes})
        collection = PlotCollection(draws, xr.DataTree(root), backend="matplotlib")
        for aesthetic, values in ("y", rows), ("color", colours):
            by_policy = draws.policy.copy(data=values[failing]).to_dataset(name="log10_p_fail")
            collection.update_aes_from_dataset(aesthetic, by_policy)
        means = np.log10(table.estimate[failing]).to_dataset(name="log10_p_fail")
        plot_forest(
            xr.DataTree.from_dict({"posterior": draws}),
            combined=True,
            ci_kind="eti",
            ci_probs=(min(0.5, prob / 1.5), prob),
            labels=[],
            plot_collection=collection,
            stats={"point_estimate": means},
            visuals={
                "twig": {"width": 1.4},
                "trunk": {"width": 3.5},
                "point_estimate": {"size": 22, "zorder": 3},
                "ticklabels": False,
                "remove_axis": False,
            },
        )
    at = np.log10(np.where(failing, table.estimate, table.upper))
    start = min(np.log10(table.low.values[failing]).min(initial=0), at.min() - 0.5)
    for row, x, colour in zip(rows[~failing], at[~failing], colours[~failing], strict=True):
        ax.plot([start, x], [row, row], ":", color=colour, marker="<", markevery=[0], ms=5)
        ax.plot(x, row, "|", color=colour, ms=10, mew=2)
        note = {"xytext": (-4, 3), "textcoords": "offset points", "ha": "right", "size": 8}
        ax.annotate("no failure", (x, row), color=MUTED, **note)
    canvas.hover_points(ax, at, rows, risks_in_words(data, shown))

    ax.set_yticks(rows, [canvas.label(name, 28) for name in names])
    ax.set_ylim(rows[-1] - 0.6, 0.6)
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    ax.set_axisbelow(True)
    ax.set_xlabel(f"failure probability (log scale; {numbers.exact(prob)} intervals)")
    ax.set_title(_left_out(data, len(shown)))
    canvas.probability_axis(ax.xaxis)
    return figure


def matrix(data: xr.DataTree, most: int = 10) -> Figure:
    """P(the row is safer than the column) among the `most` safest; bold where it is clear."""
    shown = safest_first(data)[:most]
    pairs = data["pairs"].to_dataset().isel(policy=shown, other=shown)
    names, count = [str(name) for name in pairs.policy.values], len(shown)
    clear, clean = pairs.clearly_safer.values, ~data["policies/found_failure"].data[shown]
    blank = np.eye(count, dtype=bool) | (clean[:, None] & clean)
    chances = np.where(blank, np.nan, pairs.prob_safer.values)

    figure, ax = canvas.new_figure(height=1.5 + min(0.5 * count, 4.0))
    cells = np.arange(count)
    ax.pcolormesh(cells, cells, chances, cmap="RdBu", vmin=-0.6, vmax=1.6, ec="white", lw=2)
    texts = [[""] * count for _ in cells]
    for a, b in zip(*np.nonzero(~np.eye(count, dtype=bool)), strict=True):
        belief = "?" if blank[a, b] else numbers.belief(chances[a, b])
        decided = clear[a, b] or clear[b, a]
        texts[a][b] = f"P({names[a]} is safer than {names[b]}): {belief}"
        weight, size = "bold" if decided else "normal", min(10, 70 / count)
        ax.text(b, a, belief, ha="center", va="center", weight=weight, size=size, color="black")
    canvas.hover_cells(ax, cells, cells, texts)

    labels = [canvas.label(name, 20) for name in names]
    crowded = count * max(map(len, labels)) > 55
    ax.set_xticks(cells, labels, rotation=35 * crowded, ha="right" if crowded else "center")
    ax.set_yticks(cells, labels)
    ax.invert_yaxis()
    ax.tick_params(length=0, labelcolor=INK)
    ax.spines[:].set_visible(False)
    ax.set_title(
        f"P(row is safer than column), in bold where clear\n{_left_out(data, count)}".strip()
    )
    return figure


def _left_out(data: xr.DataTree, shown: int) -> str:
    count = data["policies"].sizes["policy"]
    return f"The safest {shown} of {count:,}" if shown < count else ""


PLOTS: dict[str, Callable[..., Figure]] = {"forest": forest, "matrix": matrix}
