"""Each policy's risk in each group, beside what was counted there."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bayesval.present import canvas
from bayesval.present.colours import FAINT, INK, policy_colours
from bayesval.present.summaries.groups import risk_in_words, riskiest_first


def forest(data: xr.DataTree, most: int = 16, most_policies: int = 6) -> Figure:
    """The `most` riskiest groups, then overall and a new group. Crosses are the raw shares."""
    posterior, counts = data["posterior"].to_dataset(), data["counts"].to_dataset()
    shown = riskiest_first(data)[:most]
    policies = posterior.policy.values.tolist()[:most_policies]
    names = [canvas.label(name, 28) for name in posterior.group.values[shown]]
    rows = np.r_[np.arange(len(shown)), len(shown) + 0.4 + np.arange(2)]
    figure, ax = canvas.new_figure(height=1.2 + len(rows) * (0.17 + 0.085 * len(policies)))

    for place, (policy, colour) in enumerate(policy_colours(policies).items()):
        fit, seen = posterior.sel(policy=policy), counts.sel(policy=policy).isel(group=shown)
        risks = [*(fit.p_group.isel(group=g) for g in shown), fit.p_overall, fit.p_new_group]
        draws = np.array([risk.values.ravel() for risk in risks])
        y = rows + 0.7 * ((place + 0.5) / len(policies) - 0.5)
        low, lower_quartile, upper_quartile, high = np.quantile(
            draws, [0.025, 0.25, 0.75, 0.975], 1
        )
        ax.hlines(y, low, high, color=colour, lw=1.2)
        ax.hlines(y, lower_quartile, upper_quartile, color=colour, lw=3.2)
        ax.plot(
            draws.mean(axis=1),
            y,
            "o",
            color=colour,
            ms=5,
            mec="white",
            label=canvas.label(policy, 24),
        )
        observed = seen.failures / seen.trials.where(seen.trials > 0)
        label = "share that failed" if policy == policies[-1] else None
        ax.plot(observed, y[:-2], "x", color=INK, ms=4, mew=0.8, label=label, clip_on=False)
        texts = [risk_in_words(data, "p_group", policy, group=g) for g in seen.group.values]
        texts += [
            risk_in_words(data, variable, policy) for variable in ("p_overall", "p_new_group")
        ]
        canvas.hover_points(ax, draws.mean(axis=1), y, [f"{policy}: {text}" for text in texts])

    ax.axhline(len(shown) - 0.3, color=FAINT, lw=1)
    ax.set_yticks(rows, [*names, "overall", "a new group"])
    ax.set_ylim(rows[-1] + 0.6, -0.6)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("failure probability (mean, 50% and 95% intervals)")
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.grid(axis="x")
    ax.set_axisbelow(True)
    if (len(policies), len(shown)) != counts.trials.shape:
        total_policies, total_groups = counts.trials.shape
        ax.set_title(
            f"The riskiest {len(shown)} of {total_groups:,} groups; "
            f"{len(policies)} of {total_policies:,} policies"
        )
    figure.legend(loc="outside upper center", ncols=4)
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {"forest": forest}
