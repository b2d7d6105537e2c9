"""Several policies' risks side by side, and which differences are real.

posterior    joint draws of p_fail, and its log10, by policy
policies     each one's estimate, interval, P(safest) and possible ranks
pairs        for each policy and other: P(safer), whether that is clear, what would decide it
risks/<i>    the whole Risk of the i-th policy
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bayesval.analyses.policies import ByName, attributed, is_counted
from bayesval.analyses.risk import Risk
from bayesval.layout import build_tree
from bayesval.present.names import listed
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.stats import ranking
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.findings import Finding, Severity


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Which policy is safest, by how much, and where the evidence cannot tell.

    Its plots are "forest" and "matrix".
    """

    kind: ClassVar[str] = "comparison"
    policies: Mapping[str, object] = field(default_factory=dict, kw_only=True)
    """The policies themselves, for `bv.replay` on their risks. A file does not keep them."""

    @cached_property
    def risks(self) -> Mapping[str, Risk]:
        """Each policy's own risk, in the order given."""
        risks: ByName[Risk] = ByName()
        for name, position in self._positions.items():
            tree = self.data["risks"].children[str(position)].copy()
            tree.name = None
            risks[name] = Risk(tree, policy=self.policies.get(name))
        return risks

    @property
    def prob_safest(self) -> Mapping[str, float]:
        """The probability that each policy has the lowest risk of all."""
        chances = self.data["policies/prob_safest"].data.tolist()
        return ByName(zip(self._positions, chances, strict=True))

    @property
    def safest(self) -> str | None:
        """The policy that is clearly safer than every other, or None if there is no telling."""
        clear = self.data["policies/worst_rank"].data == 1
        return list(self._positions)[clear.argmax()] if clear.any() else None

    @property
    def ranking(self) -> pd.DataFrame:
        """A row per policy, safest first. Its rank lies from `best_rank` to `worst_rank`.

        The two differ where some pair cannot be told apart. Where `found_failure` is false, only
        `upper`, the one-sided bound, means anything.
        """
        table = self.data["policies"].to_dataset().to_dataframe()
        return table.sort_values("position").drop(columns="position")

    def prob_safer(self, a: str, b: str) -> float:
        """The probability that `a` fails less often than `b`."""
        return float(self._pair("prob_safer", a, b))

    def ratio(self, a: str, b: str) -> Uncertain:
        """The risk of `a` over that of `b`. Its estimate is the median, as it may have no mean."""
        draws = self.data["posterior/p_fail"].data[0]
        ratios = draws[:, self._positions[a]] / draws[:, self._positions[b]]
        failing = self.data["policies/found_failure"].data
        findings = [
            Finding("no_failure", Severity.WARNING, f"{name} never failed, so this is {bound}.")
            for name, bound in ((a, "only an upper bound"), (b, "only a lower bound"))
            if not failing[self._positions[name]]
        ]
        return Uncertain(float(np.median(ratios)), ratios, findings)

    def safer(self, a: str, b: str) -> str | None:
        """Whichever of the two is clearly safer, or None if the evidence cannot tell."""
        if self._pair("clearly_safer", a, b):
            return a
        return b if self._pair("clearly_safer", b, a) else None

    def rollouts_to_decide(self, a: str, b: str) -> float:
        """Roughly how many more rollouts, for the two together, give an even chance of a decision.

        It is 0 if they are told apart already, and infinite if nothing hints at a gap. It takes
        the gap seen so far as real. With `posterior=` it is a floor, since the uncertainty from
        field data does not shrink.
        """
        return float(self._pair("rollouts_to_decide", a, b))

    @cached_property
    def _positions(self) -> ByName[int]:
        return ByName((str(n), i) for i, n in enumerate(self.data["policies/policy"].data))

    def _pair(self, variable: str, a: str, b: str) -> Any:
        return self.data["pairs"][variable].data[self._positions[a], self._positions[b]]


def comparison_tree(
    risks: Mapping[str, Risk],
    draws: Floats,
    rng: np.random.Generator,
    *,
    prob: float,
    meta: Mapping[str, Any],
    findings: Iterable[Finding] = (),
) -> xr.DataTree:
    """`draws` are the risks' joint draws, of shape (draws, policies)."""
    names, each = list(risks), list(risks.values())
    failing = np.array([risk.found_failure for risk in each])
    calls = np.array([risk.calls for risk in each])
    lower = ranking.prob_lower(draws)
    clear, level = ranking.clearly_lower(draws, lower, failing, prob)
    if not failing.all() and not all(map(is_counted, each)):
        draws = ranking.with_bounds_spread(draws, failing, rng)
        lower = ranking.prob_lower(draws)

    growth = ranking.growth_to_decide(lower, level)
    more = np.where(failing[:, None] | failing, (growth - 1) * (calls[:, None] + calls), np.inf)
    low, high = np.array([risk.interval(prob) for risk in each]).T
    centre = np.median(draws, axis=0) * np.where(failing, 1.0, 0.5)
    policies = {
        "best_rank": 1 + clear.sum(axis=0),
        "worst_rank": len(names) - clear.sum(axis=1),
        "estimate": np.array([risk.estimate for risk in each]),
        "low": low,
        "high": high,
        "upper": np.array([risk.upper(prob) for risk in each]),
        "prob_safest": ranking.prob_lowest(draws),
        "found_failure": failing,
        "calls": calls,
        "position": np.argsort(np.argsort(centre, kind="stable")),
    }
    pairs = {
        "prob_safer": lower,
        "clearly_safer": clear,
        "rollouts_to_decide": np.where(clear | clear.T, 0.0, np.ceil(more)),
    }
    dims = "chain", "draw", "policy"
    groups: dict[str, xr.Dataset | xr.DataTree] = {
        "posterior": xr.Dataset(
            {"p_fail": (dims, draws[None]), "log10_p_fail": (dims, np.log10(draws[None]))},
            {"chain": [0], "draw": np.arange(len(draws)), "policy": names},
        ),
        "policies": xr.Dataset({k: ("policy", v) for k, v in policies.items()}, {"policy": names}),
        "pairs": xr.Dataset(
            {key: (("policy", "other"), value) for key, value in pairs.items()},
            {"policy": names, "other": names},
        ),
        "risks": xr.DataTree(children={str(i): risk.data for i, risk in enumerate(each)}),
    }
    own = attributed({name: risk.findings for name, risk in risks.items()})
    return build_tree(
        Comparison.kind,
        groups,
        calls=int(calls.sum()),
        findings=dict.fromkeys([*findings, *own, *_unranked(names, failing)]),
        meta={**meta, "prob": prob, "failures_in_trials": [risk.counts for risk in each]},
    )


def _unranked(names: list[str], failing: Flags) -> list[Finding]:
    clean = [name for name, failed in zip(names, failing, strict=True) if not failed]
    if len(clean) < 2:
        return []
    message = f"{listed(clean)} never failed, so they cannot be ranked against each other."
    remedy = "Run more, or make the failure rule stricter, so that near misses count."
    return [Finding("unranked", Severity.WARNING, message, remedy, len(clean))]
