"""A comparison in words."""

from itertools import combinations, pairwise
from typing import Any

import numpy as np
import xarray as xr

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.names import listed
from bayesval.present.summary import FigureNote, Summary, Table
from bayesval.stats.intervals import interval

MOST_PAIRS = 6


def summarise(data: xr.DataTree) -> Summary:
    view = _View(data)
    order = view.order
    every = list(combinations(order, 2))
    pairs = every if len(every) <= MOST_PAIRS else list(pairwise(order[: MOST_PAIRS + 1]))
    bars = f"{numbers.exact(view.prob)} interval"
    ranks = Table(
        ("Policy", "Rank", "Failure probability", bars, "P(safest)"),
        [view.rank_row(i) for i in order],
    )
    head_to_head = Table(
        ("Safer", "Riskier", "P(safer)", "Times the risk", "Decision"),
        [view.pair_row(a, b) for a, b in pairs],
        "Every pair" if pairs is every else "Neighbours in the ranking",
    )
    figures = [FigureNote("forest", view.forest_reading())]
    if len(order) > 2:
        figures.append(FigureNote("matrix", view.matrix_reading()))
    spent = numbers.count(int(data.attrs["calls"]), view.unit)
    title = f"Comparison of {len(order):,} policies, from {spent}"
    return Summary(title, view.headline(), [ranks, head_to_head], figures)


def safest_first(data: xr.DataTree) -> list[int]:
    return list(map(int, np.argsort(data["policies/position"].data)))


def risks_in_words(data: xr.DataTree, policies: list[int]) -> list[str]:
    view = _View(data)
    return ["{0}: {2}, {3}".format(*view.rank_row(i)) for i in policies]


class _View:
    def __init__(self, data: xr.DataTree) -> None:
        self.meta = meta_of(data)
        self.prob = self.meta["prob"]
        self.unit = "trial" if self.meta["source"] == "trials" else "rollout"
        self.names = [str(name) for name in data["policies/policy"].data]
        self.order = safest_first(data)
        self.draws = data["posterior/p_fail"].data[0]
        self.of: dict[Any, Any] = {
            name: array.values
            for group in ("policies", "pairs")
            for name, array in data[group].data_vars.items()
        }

    def headline(self) -> str:
        first, second = self.order[:2]
        name, belief = self.names[first], numbers.belief(self.of["prob_safest"][first])
        failing = self.of["found_failure"]
        if not failing.any():
            return "Cannot tell which is safest: no policy failed."
        if self.of["worst_rank"][first] == 1:
            times = f"{self.ratio(second, first)} times the risk"
            return f"{name} is safest, with probability {belief}. {self.names[second]} has {times}."
        leaders = [i for i in self.order if self.of["best_rank"][i] == 1]
        rival = next(i for i in self.order[1:] if not self.of["clearly_safer"][first, i])
        contenders = listed([self.names[i] for i in dict.fromkeys([first, rival, *leaders])])
        if not (failing[first] or failing[rival]):
            outlook = "Policies that never failed cannot be ranked."
        elif not failing[first]:
            outlook = f"{name} never failed, but its bound is too loose."
        elif more := self.more(first, rival):
            outlook = f"P(safest) is {belief} for {name}; {more} might decide it."
        else:
            outlook = "Nothing so far hints at a gap between the leaders."
        return f"Cannot tell which of {contenders} is safest. {outlook}"

    def rank_row(self, i: int) -> list[str]:
        best, worst, low, high = (self.of[k][i] for k in ("best_rank", "worst_rank", "low", "high"))
        counts = self.meta["failures_in_trials"][i]
        seen = "{:,} of {:,}".format(*counts) if counts and counts[1] == self.of["calls"][i] else ""
        rare = numbers.any_rare(self.of["upper"])
        if self.of["found_failure"][i]:
            point, ends = numbers.estimate_and_range(self.of["estimate"][i], low, high, rare=rare)
            risk = point + (seen and f" ({seen})"), ends
        else:
            bound = numbers.probability(self.of["upper"][i], rare=rare)
            risk = seen or "none found", f"below {bound}"
        rank = str(best) if best == worst else f"{best} to {worst}"
        return [self.names[i], rank, *risk, numbers.belief(self.of["prob_safest"][i])]

    def pair_row(self, a: int, b: int) -> list[str]:
        more = self.more(a, b)
        undecided = "cannot tell" + (more and f": {more}")
        decision = "clear" if self.of["clearly_safer"][a, b] else undecided
        if not self.of["found_failure"][[a, b]].any():
            return [self.names[a], self.names[b], "", "neither failed", decision]
        belief = numbers.belief(self.of["prob_safer"][a, b])
        return [self.names[a], self.names[b], belief, self.ratio(b, a), decision]

    def ratio(self, a: int, b: int) -> str:
        ratios = self.draws[:, a] / self.draws[:, b]
        if not self.of["found_failure"][b]:
            return f"over {numbers.number(np.quantile(ratios, 1 - self.prob), 2)}"
        if not self.of["found_failure"][a]:
            return f"under {numbers.number(np.quantile(ratios, self.prob), 2)}"
        return numbers.with_interval(float(np.median(ratios)), *interval(ratios, self.prob))

    def more(self, a: int, b: int) -> str:
        needed = self.of["rollouts_to_decide"][a, b]
        if not 0 < needed < np.inf:
            return ""
        about = "at least" if self.meta.get("field_data") else "about"
        return f"{about} {float(f'{needed:.2g}'):,.0f} more {self.unit}s"

    def forest_reading(self) -> str:
        first, last = self.order[0], self.order[-1]
        name, failing = self.names[first], self.of["found_failure"]
        if not failing[last]:
            return "A policy that never failed has only an upper bound."
        lowest = f"is lowest, at {numbers.probability(self.of['estimate'][first])}"
        return (
            f"{name} {lowest if failing[first] else 'never failed'}; "
            f"{self.names[last]} has {self.ratio(last, first)} times its risk."
        )

    def matrix_reading(self) -> str:
        count = len(self.names)
        clear, pairs = int(self.of["clearly_safer"].sum()), count * (count - 1) // 2
        told = "every pair" if clear == pairs else f"{clear:,} of the {pairs:,} pairs"
        return f"The evidence tells apart {told}, shown in bold."
