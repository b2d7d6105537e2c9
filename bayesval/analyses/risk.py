"""A failure probability's posterior, with the failures that explain it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv

from bayesval.analyses import why
from bayesval.errors import CoverageError
from bayesval.estimators.interface import Sample
from bayesval.layout import phi_of
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.results.verdict import Verdict, decide
from bayesval.stats.arrays import Array, Floats
from bayesval.stats.intervals import checked_probability

if TYPE_CHECKING:
    from bayesval.analyses.under import WhatIf


@dataclass(frozen=True, eq=False, repr=False)
class Risk(Result, Uncertain):
    """How often a policy fails: `.estimate`, `.interval()`, `.upper()`, `.draws`, `.verdict()`.

    Its plots are "posterior", "convergence", "weights", "pairs" and "sensitivity".

    Notes
    -----
    No search of a black box can rule out a way to fail that it never met. Only plain Monte Carlo's
    bound holds whatever the simulator does.
    """

    kind: ClassVar[str] = "risk"
    policy: object = field(default=None, kw_only=True)
    """The policy itself, for `bv.replay`. A file does not keep it."""

    @property
    def draws(self) -> Floats:
        draws: Floats = self.data["posterior/p_fail"].to_numpy().ravel()
        draws.flags.writeable = False
        return draws

    @property
    def estimate(self) -> float:
        """The posterior mean. If no failure was found, quote `.upper()` instead."""
        if beta := self._beta:
            return beta[0] / (beta[0] + beta[1])
        return float(self.draws.mean())

    def quantile(self, q: float) -> float:
        if beta := self._beta:
            return float(betaincinv(*beta, checked_probability("q", q)))
        return super().quantile(q)

    @property
    def counts(self) -> tuple[int, int] | None:
        """(failures, trials), if the posterior comes from counting plain trials."""
        counts = self.meta.get("counts")
        return (counts[0], counts[1]) if counts else None

    @property
    def found_failure(self) -> bool:
        """If not, the posterior is only a bound."""
        return all(finding.kind != "no_failure" for finding in self.findings)

    def verdict(self, limit: float, prob: float = 0.95) -> Verdict:
        """Pass if `.upper(prob) <= limit`, fail if `.lower(prob) > limit`, else inconclusive.

        A critical finding rules out a pass, and finding no failure rules out a fail. Fix the budget
        or precision beforehand: running again until the verdict is a pass lets far more than
        `1 - prob` of bad policies through.
        """
        verdict = decide(self, limit, prob)
        # With no failure seen, the lower bound comes from the prior alone.
        unfounded = verdict is Verdict.FAIL and not self.found_failure
        return Verdict.INCONCLUSIVE if unfounded else verdict

    @property
    def failures(self) -> xr.Dataset:
        """Equally weighted draws of φ given failure, which ArviZ plots like any posterior.

        Each is a real rollout, some of them repeated, and `bv.replay` reruns draw i.
        """
        self._require_failures()
        return self.data["failures"].to_dataset()

    @property
    def most_likely_failure(self) -> dict[str, Any]:
        """The φ of the stored failure that is fewest standard deviations from the typical.

        It is a real rollout, so the inputs that do not matter have arbitrary values.
        """
        self._require_failures()
        row = why.likeliest_row(self.data)
        phi = {name: values[row] for name, values in self.sample_phi.items()}
        return {name: value.copy() if value.ndim else value.item() for name, value in phi.items()}

    def sensitivity(self) -> pd.DataFrame:
        """A row per random variable, ranked by how much failures distort its distribution.

        `share` sums to one, and `effect` says which values are dangerous. A vector counts as one
        variable, and a variable that depends on others is judged on its own randomness.
        """
        return why.sensitivity_table(self._explanation["sensitivity"])

    def modes(self) -> pd.DataFrame:
        """A row per distinct way to fail: its `share` of the risk, and its likeliest φ.

        `draw` is where that φ stands in `.failures`. Ways that merge into each other, or that hold
        under 1% of the risk, are not told apart.
        """
        return why.modes_table(self._explanation["modes"], self.estimate)

    def under(self, models: Any, **options: Any) -> WhatIf:
        """The risk in another environment, or in several by name, with no new rollouts."""
        from bayesval.analyses.under import under

        return under(self, models, **options)

    @property
    def sample(self) -> Sample:
        """The stored rollouts, weighted so that those that failed add up to about the risk."""
        self._require_rollouts()
        stats = self.data["rollout_stats"]
        names = "u", "log_weight", "failed", "broken", "stream"
        return Sample(*(stats[name].to_numpy() for name in names))

    @property
    def sample_phi(self) -> dict[str, Array]:
        """The φ of each row of `sample`."""
        self._require_rollouts()
        return phi_of(self.data["rollouts"].to_dataset())

    @cached_property
    def _beta(self) -> tuple[float, float] | None:
        beta = self.meta.get("beta")
        return (beta[0], beta[1]) if beta else None

    @cached_property
    def _explanation(self) -> Mapping[str, xr.Dataset]:
        self._require_failures()
        if "modes" not in self.data:
            return why.explain(self.data)
        return {name: self.data[name].to_dataset() for name in ("sensitivity", "modes")}

    def _require_rollouts(self) -> None:
        if "rollouts" not in self.data:
            raise CoverageError(
                "This risk holds no rollouts, so it knows nothing of φ. "
                "Run bv.failure_probability on a Problem."
            )

    def _require_failures(self) -> None:
        self._require_rollouts()
        if not np.any(self.data["rollout_stats/failed"].to_numpy()):
            raise CoverageError(
                f"No failure was found in {self.calls:,} rollouts, so there is none to look at. "
                "Raise the budget, or search with bv.worst_case."
            )
