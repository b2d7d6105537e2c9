"""The policies that no other beats in every objective.

posterior    joint draws of `value`, by policy and objective
policies     estimates and 95% intervals, the front, P(optimal), and a family's parameters
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bayesval.analyses.pareto_objectives import Objective, risk_position
from bayesval.analyses.pareto_scorer import Scores
from bayesval.analyses.policies import ByName, attributed
from bayesval.errors import InputError, unknown_name
from bayesval.layout import build_tree
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.stats.dominance import non_dominated, prob_non_dominated
from bayesval.stats.findings import Finding
from bayesval.stats.intervals import interval


@dataclass(frozen=True, eq=False, repr=False)
class ParetoFront(Result):
    """The trade-off between objectives, and how sure each policy's place in it is.

    Its plots are "front" and "optimal".
    """

    kind: ClassVar[str] = "pareto"

    @property
    def front(self) -> list[str]:
        """The policies that no other dominates by their estimates. Equal policies all stay."""
        on_front = self.data["policies/on_front"].data
        return [name for name, i in self._positions.items() if on_front[i]]

    @property
    def prob_optimal(self) -> Mapping[str, float]:
        """The probability that no other policy here dominates each one."""
        chances = self.data["policies/prob_optimal"].data.tolist()
        return ByName(zip(self._positions, chances, strict=True))

    @property
    def unusable(self) -> list[str]:
        """The policies that have no value for some objective. The findings say why."""
        lacking = np.isnan(self.data["policies/estimate"].data).any(axis=1)
        return [name for name, i in self._positions.items() if lacking[i]]

    @property
    def parameters(self) -> Mapping[str, dict[str, float]]:
        """For a family, the keywords that make each policy; otherwise empty."""
        return ByName(self.meta["parameters"])

    @property
    def table(self) -> pd.DataFrame:
        """A row per policy: its estimates, `on_front` and `prob_optimal`."""
        policies = self.data["policies"].to_dataset()
        estimates = pd.DataFrame(policies["estimate"].to_pandas()).rename_axis(columns=None)
        return pd.concat([estimates, policies[["on_front", "prob_optimal"]].to_dataframe()], axis=1)

    def value(self, policy: str, objective: str) -> Uncertain:
        """The posterior of one policy's objective."""
        objectives = list(self.meta["objectives"])
        if objective not in objectives:
            raise InputError(unknown_name("objective", objective, objectives))
        at = self._positions[policy], objectives.index(objective)
        draws = self.data["posterior/value"].data[0, :, *at]
        return Uncertain(self.data["policies/estimate"].data[at], draws)

    @cached_property
    def _positions(self) -> ByName[int]:
        return ByName((str(n), i) for i, n in enumerate(self.data["policies/policy"].data))


def front_from(
    scores: Scores,
    objectives: Sequence[Objective],
    *,
    calls: int,
    meta: Mapping[str, Any],
    findings: Iterable[Finding] = (),
) -> ParetoFront:
    rows, signs = list(scores.values()), np.array([one.sign for one in objectives])
    draws = np.array([[score.draws for score in row] for row in rows]).transpose(2, 0, 1)
    standings = [[s.estimate if s.standing is None else s.standing for s in row] for row in rows]
    bars = np.array([[interval(score.draws) for score in row] for row in rows])
    at = risk_position(objectives)
    bounds = [None if at is None else row[at].bound for row in rows]

    both = "policy", "objective"
    coords = {"policy": list(scores), "objective": [one.text for one in objectives]}
    policies = {
        "estimate": (both, np.array([[score.estimate for score in row] for row in rows])),
        "low": (both, bars[..., 0]),
        "high": (both, bars[..., 1]),
        "on_front": ("policy", non_dominated(signs * np.array(standings))),
        "prob_optimal": ("policy", prob_non_dominated(signs * draws)),
        "risk_bound": ("policy", np.array(bounds, dtype=float)),
    }
    posterior = xr.Dataset(
        {"value": (("chain", "draw", *both), draws[None])},
        {"chain": [0], "draw": np.arange(len(draws)), **coords},
    )
    own = {name: [f for score in row for f in score.findings] for name, row in scores.items()}
    described = {"objectives": {one.text: one.direction for one in objectives}, "risk_position": at}
    tree = build_tree(
        ParetoFront.kind,
        {"posterior": posterior, "policies": xr.Dataset(policies, coords)},
        calls=calls,
        findings=dict.fromkeys([*findings, *attributed(own)]),
        meta={"parameters": {}, **meta, **described},
    )
    return ParetoFront(tree)
