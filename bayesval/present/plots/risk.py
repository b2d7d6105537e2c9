"""Plots of a risk's posterior and of how it was reached."""

from collections.abc import Callable

import numpy as np
from arviz_plots import plot_dist
from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.canvas import collection, hover_points, new_figure, probability_axis
from bayesval.present.colours import FAILURE, INK, MUTED, policy_colour
from bayesval.present.plots.risk_why import ONLY_THE_CURVE, pairs, require, sensitivity
from bayesval.present.summaries.risk import is_bound
from bayesval.stats.intervals import checked_probability, interval, quantile


def posterior(data: DataTree, prob: float = 0.95, limit: float | None = None) -> Figure:
    """The posterior on a log scale, with its interval and, if given, the limit to be met."""
    prob, colour = checked_probability("prob", prob), _colour(data)
    group = data["posterior"].to_dataset()
    draws, logs = group["p_fail"].to_numpy().ravel(), group[["log10_p_fail"]]
    figure, ax = new_figure(height=2.7)
    plot_dist(
        logs,
        kind="kde",
        plot_collection=collection(logs, {"log10_p_fail": ax}),
        visuals={**ONLY_THE_CURVE, "dist": {"color": colour}},
    )
    x, density = ax.lines[0].get_data()
    low, high = interval(draws, prob)
    level = numbers.exact(prob)
    text = f"{level} interval {numbers.probability_range(low, high)}"
    if is_bound(data):
        low, high = draws.min(), quantile(draws, prob)
        text = f"no failure found: below {numbers.probability(high)} with probability {level}"
    else:
        mean = f"estimate {numbers.probability(draws.mean(), 3)}"
        ax.axvline(np.log10(draws.mean()), ymax=0.76, color=colour, linewidth=1, label=mean)
    inside = np.linspace(np.log10(low), np.log10(high), 200)
    ax.fill_between(inside, np.interp(inside, x, density), color=colour, alpha=0.2, label=text)
    if limit is not None:
        text = f"limit {numbers.exact(checked_probability('limit', limit))}"
        ax.axvline(np.log10(limit), ymax=0.76, color=INK, linestyle="--", linewidth=1, label=text)
    ax.set(xlabel="Failure probability (log scale)", ylim=(0, 1.35 * density.max()))
    probability_axis(ax.xaxis)
    ax.legend(loc="upper left", ncols=2, borderaxespad=0)
    return figure


def convergence(data: DataTree) -> Figure:
    """The estimate and its 95% interval against the rollouts spent."""
    require(data, "convergence", "was not made by one run of an estimator")
    trace, colour = data["convergence"], _colour(data)
    calls, estimate, low, high = (trace[n].to_numpy() for n in ("calls", "estimate", "low", "high"))
    figure, ax = new_figure(height=2.8)
    ax.fill_between(calls, np.log10(low), np.log10(high), color=colour, alpha=0.2, linewidth=0)
    ax.vlines(calls[-1], np.log10(low[-1]), np.log10(high[-1]), color=colour)
    marked = high if is_bound(data) else estimate  # with no failure there is no point value
    ax.plot(calls, np.log10(marked), "o-", color=colour, markersize=3)
    texts = [
        f"{count:,} rollouts: {numbers.probability_range(*ends)}"
        for count, *ends in zip(calls, low, high, strict=True)
    ]
    hover_points(ax, calls, np.log10(marked), texts)
    ax.set(xlabel="Rollouts spent", ylabel="Failure probability", xlim=(0, 1.03 * calls[-1]))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    probability_axis(ax.yaxis)
    return figure


def weights(data: DataTree) -> Figure:
    """The weights of the stored failures, and how few of them carry the risk."""
    require(data, "failures", "holds no failures")
    stats, checks = data["rollout_stats"], data["diagnostics"]
    log_weights = np.sort(stats["log_weight"].to_numpy()[stats["failed"].to_numpy()])[::-1]
    shares = np.exp(log_weights - log_weights[0])
    shares /= shares.sum()
    figure, (sizes, running) = new_figure(1, 2, height=2.3)
    ranks = np.arange(1, len(shares) + 1)
    logs = np.log10(shares + 1e-300)
    sizes.plot(ranks, logs, color=FAILURE, marker=".", markersize=4, markevery=slice(30))
    sizes.set_ylim(max(logs[-1], logs[0] - 4) - 0.3, logs[0] + 0.3)
    probability_axis(sizes.yaxis)
    k = float(checks["pareto_k"])
    sizes.set(
        title="Too few, or tied, for a Pareto k" if np.isnan(k) else f"Pareto k {k:.2f}",
        xlabel="Failures, heaviest first",
        ylabel="Share of the risk",
    )
    running.plot([0, len(shares)], [0, 1], "--", color=MUTED, linewidth=1, label="equal weights")
    running.plot(np.r_[0, ranks], np.r_[0, shares.cumsum()], color=FAILURE)
    running.set(
        title=f"Failure ESS {float(checks['failure_ess']):,.0f} of {len(shares):,}",
        xlabel="Failures, heaviest first",
        ylabel="Running total",
    )
    running.yaxis.set_major_formatter("{x:.0%}")
    running.legend(loc="lower right")
    return figure


def _colour(data: DataTree) -> str:
    return policy_colour(meta_of(data).get("policy", ""))


PLOTS: dict[str, Callable[..., Figure]] = {
    "posterior": posterior,
    "convergence": convergence,
    "weights": weights,
    "pairs": pairs,
    "sensitivity": sensitivity,
}
