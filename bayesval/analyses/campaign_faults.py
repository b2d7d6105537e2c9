"""What becomes of rollouts that break or give NaN: an error that shows φ, or a count."""

from collections import Counter
from weakref import WeakKeyDictionary

import numpy as np

from bayesval.analyses.campaign_target import is_plausible, squared_distance
from bayesval.errors import SimulatorError
from bayesval.estimators.interface import Sample
from bayesval.problem.expression import Expression
from bayesval.rollouts.runner import REMEDY
from bayesval.rollouts.table import Rollouts, breakage
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.findings import Finding, Severity

NEGLIGIBLE_SHARE = 0.01
"""Of the failure weight: above this, breakage far out is no longer the search's own affair."""


class Faults:
    def __init__(self, *, tolerated: bool) -> None:
        self.tolerated = tolerated
        self._counts: Counter[str] = Counter()
        self._counted: WeakKeyDictionary[Rollouts, Flags] = WeakKeyDictionary()
        self._likeliest: dict[str, tuple[float, str]] = {}
        self._latest = ""

    def meet(
        self,
        rollouts: Rollouts,
        undefined: Flags,
        expression: Expression | None = None,
        u: Floats | None = None,
    ) -> None:
        """Count the undefined rows, once each, or raise. Given `u`, those far out never raise."""
        self._latest = policy = rollouts.policy
        if not undefined.any():
            return
        rows = np.flatnonzero(undefined)
        distances = np.zeros(len(rows)) if u is None else squared_distance(u[rows])
        if not self.tolerated:
            vital = rows if u is None else rows[is_plausible(u[rows])]
            if vital.size:
                raise SimulatorError(f"{_account(rollouts, vital[0], expression)}\n{REMEDY}")
        counted = self._counted.get(rollouts, np.zeros_like(undefined))
        self._counts[policy] += int((undefined & ~counted).sum())
        self._counted[rollouts] = counted | undefined
        nearest = distances.argmin()
        if distances[nearest] < self._likeliest.get(policy, (np.inf, ""))[0]:
            account = _account(rollouts, rows[nearest], expression)
            self._likeliest[policy] = distances[nearest], account

    def settle(self, sample: Sample) -> None:
        if self.tolerated or not sample.broken.any():
            return
        weights = np.exp(
            sample.log_weights[sample.failed] - sample.log_weights[sample.failed].max()
        )
        share = weights[sample.broken[sample.failed]].sum() / weights.sum()
        if share > NEGLIGIBLE_SHARE:
            _, account = self._likeliest.get(self._latest) or min(self._likeliest.values())
            raise SimulatorError(
                f"{account}\nThat is far out, but such rollouts would make up {share:.0%} of the "
                f"failure probability. {REMEDY}"
            )

    def finding(self, policy: str, calls: int, *, named: bool) -> Finding | None:
        count = self._counts[policy]
        if not count:
            return None
        under = f" under {policy!r}" if named else ""
        broke = f"{count:,} of {calls:,} rollouts{under} broke or gave NaN"
        example = self._likeliest[policy][1].splitlines()[0]
        if self.tolerated:
            message = f"{broke}, and count as failures. {example}"
            return Finding("broken_rollouts", Severity.WARNING, message, value=count)
        message = f"{broke} far out in the search. They count as failures of negligible weight."
        return Finding("broken_rollouts", Severity.NOTE, f"{message} {example}", value=count)


def _account(rollouts: Rollouts, row: int, expression: Expression | None) -> str:
    what = rollouts.errors.get(row) or f"gave NaN, or no steps, for {str(expression)!r}."
    return breakage(what, rollouts.phi, row)
