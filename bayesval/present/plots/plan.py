"""The plot of a plan."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.canvas import new_figure, probability_axis
from bayesval.present.colours import INK, MUTED


def curve(data: DataTree) -> Figure:
    """What each number of rollouts buys, and where that meets the aim."""
    meta, reached = meta_of(data), data["curve"].to_dataset()["reached"]
    aim, prob = meta["limit"] or meta["precision"], numbers.exact(meta["prob"])
    figure, ax = new_figure(height=2.9)
    ax.semilogx(reached["rollouts"].values, np.log10(reached.values))
    text = f"limit {numbers.exact(aim)}" if meta["limit"] else f"aim ±{numbers.exact(aim)}"
    ax.axhline(np.log10(aim), color=MUTED, linestyle="--", linewidth=1, label=text)
    needed = numbers.count(meta["rollouts"], "rollout")
    ax.plot(meta["rollouts"], np.log10(aim), "o", color=INK, label=needed)
    quantity = f"{prob} upper bound" if meta["limit"] else f"Precision at {prob}"
    ax.set(xlabel="Plain rollouts", ylabel=quantity)
    probability_axis(ax.yaxis)
    ax.legend(loc="upper right")
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"curve": curve}
