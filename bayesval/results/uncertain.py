"""The one type of every number that is known only up to a posterior."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bayesval.present import numbers
from bayesval.stats import intervals
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding


class Uncertain:
    """A point estimate and the posterior draws behind it.

    A result that is itself such a number inherits from `Result` and then this class. It overrides
    `estimate` and `draws`, and `quantile` too where it knows the posterior exactly.
    """

    def __init__(self, estimate: float, draws: ArrayLike, findings: Iterable[Finding] = ()) -> None:
        self._findings = tuple(findings)
        self._estimate = float(estimate)
        self._draws = np.array(draws, dtype=float).ravel()
        self._draws.flags.writeable = False

    @property
    def estimate(self) -> float:
        """A risk's posterior mean, a statistic's sample value, or a ratio's or margin's median."""
        return self._estimate

    @property
    def draws(self) -> Floats:
        """The posterior draws, as a flat array."""
        return self._draws

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What weakens this number, such as too few rollouts in a tail."""
        return self._findings

    def quantile(self, q: float) -> float:
        """The value that the number stays below with posterior probability `q`."""
        return intervals.quantile(self.draws, intervals.checked_probability("q", q))

    def interval(self, prob: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval."""
        prob = intervals.checked_probability("prob", prob)
        return self.quantile((1 - prob) / 2), self.quantile((1 + prob) / 2)

    def upper(self, prob: float = 0.95) -> float:
        """The one-sided upper bound."""
        return self.quantile(intervals.checked_probability("prob", prob))

    def lower(self, prob: float = 0.95) -> float:
        """The one-sided lower bound."""
        return self.quantile(1 - intervals.checked_probability("prob", prob))

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        estimate, low, high = numbers.alike(self.estimate, *self.interval())
        return "\n".join([f"{estimate} (95% interval {low} to {high})", *map(str, self.findings)])
