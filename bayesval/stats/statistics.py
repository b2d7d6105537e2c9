"""Posteriors of a metric's mean, standard deviation, quantiles and CVaR.

The Bayesian bootstrap (Rubin, 1981) gives each independent unit an Exp(1) weight. Alone it
believes that nothing lies beyond the sample, so its intervals are too narrow wherever few
rollouts decide. Here each draw gains an unseen unit beyond one end of the sample, on a tail scaled
to the outermost values. A flag gains one at 0 and one at 1, which gives the exact Beta.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from scipy import special

from bayesval.errors import InputError, unknown_name
from bayesval.stats.arrays import Array, Flags, Floats, Ints
from bayesval.stats.field_effect import FieldEffect
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.intervals import checked_probability
from bayesval.stats.unseen import below_the_sample
from bayesval.stats.weights import DRAWS

type Tail = Literal["lower", "upper"]

MAX_BLOCKS = 1000
UNSEEN_IN_A_CVAR = 1.5
"""A CVaR's error is mostly what the sample lacks, so its unseen unit weighs this many."""
DEEP_TAIL = 0.01
"""A tail thinner than this is worth steering rollouts toward."""
THIN_TAIL = 10
"""With fewer units than this in a tail, its statistics rest on the extrapolation."""


@dataclass(frozen=True)
class Statistic:
    """The sample's own value, and posterior draws of the population's."""

    estimate: float
    draws: Floats
    findings: tuple[Finding, ...] = ()

    def __neg__(self) -> "Statistic":
        return replace(self, estimate=-self.estimate, draws=-self.draws)


def random_blocks(units: int, rng: np.random.Generator) -> Ints:
    """Each unit's block. Where units are many, a block shares one weight: the spread of the block
    means carries the same information, and the cost no longer grows as units × draws."""
    return rng.permutation(units) % MAX_BLOCKS


class Bootstrap:
    """Random weights for `units` independent units: rollouts, or scenarios that were repeated.

    Samples made from one bootstrap share each unit's weight, so their draws are paired. With
    `field`, each draw is also under one posterior draw of the environment.
    """

    def __init__(
        self,
        units: int,
        rng: np.random.Generator,
        draws: int = DRAWS,
        field: FieldEffect | None = None,
    ) -> None:
        self.blocks = random_blocks(units, rng)
        self.weights: Floats = rng.standard_exponential((draws, min(units, MAX_BLOCKS)))
        self.rng, self.field = rng, field
        if field:
            self.scores: Floats = rng.choice(field.scores, draws)

    def sample(
        self,
        values: Array,
        *,
        units: Ints | None = None,
        shares: Floats | None = None,
        weights: Floats | None = None,
        where: Flags | None = None,
        seed: int | None = None,
    ) -> "MetricSample":
        """One metric's values, which may be infinite but not NaN.

        `units` gives each row's unit (by default row i is unit i), and `shares` how much of a unit
        each row counts for (by default, repeats add up to one). `weights` are importance weights,
        not normalised. `where` conditions on some of the rows. `seed` fixes the unseen units.
        """
        units = np.arange(len(values)) if units is None else units
        shares = 1 / np.bincount(units)[units] if shares is None else shares
        rows = np.arange(len(values)) if where is None else np.flatnonzero(where)
        rows = rows[np.argsort(values[rows], kind="stable")]
        values = values[rows]
        binary = bool(np.isin(values, (0, 1)).all())
        return MetricSample(
            values.astype(float),
            weights=(shares if weights is None else shares * weights)[rows],
            shares=shares[rows],
            units=units[rows],
            ends=(0.0, 1.0) if binary else None,
            is_flag=binary and bool(values.dtype == bool or values[0] < values[-1]),
            bootstrap=self,
            seed=int(self.rng.integers(2**63)) if seed is None else seed,
        )


@dataclass(frozen=True)
class MetricSample:
    """Values in rising order, with what is needed to draw their statistics."""

    values: Floats
    weights: Floats
    shares: Floats
    """How much of a unit each row is."""
    units: Ints
    ends: tuple[float, float] | None
    """The only two values seen, where the metric may be a flag."""
    is_flag: bool
    bootstrap: Bootstrap
    seed: int

    def __neg__(self) -> "MetricSample":
        return replace(
            self,
            values=-self.values[::-1],
            weights=self.weights[::-1],
            shares=self.shares[::-1],
            units=self.units[::-1],
            ends=self.ends and (-self.ends[1], -self.ends[0]),
        )

    def mean(self) -> Statistic:
        if (infinite := self.values[np.isinf(self.values)]).size:
            return self._certain(infinite[0] if infinite[0] == infinite[-1] else np.nan)
        centre = float(np.average(self.values, weights=self.weights))
        draws, shift = centre + self._moments(centre)[0], self._field_shift(self.values - centre)
        if self.is_flag and np.any(shift):
            log_odds = special.logit(draws.clip(0, 1)) + shift / (centre * (1 - centre))
            return Statistic(centre, special.expit(log_odds))
        return Statistic(centre, draws + shift)

    def std(self) -> Statistic:
        if np.isinf(self.values).any():
            return self._certain(np.inf)
        centre = float(np.average(self.values, weights=self.weights))
        first, second = self._moments(centre)
        variance = np.average((self.values - centre) ** 2, weights=self.weights)
        unbiased = variance * len(self.values) / max(len(self.values) - 1, 1)
        stretch = self._field_shift(((self.values - centre) ** 2 - variance) / (variance or 1))
        draws = np.sqrt(np.maximum(second - first**2, 0) * np.exp(stretch))
        return Statistic(float(np.sqrt(unbiased)), draws)

    def quantile(self, q: float) -> Statistic:
        q = checked_probability("q (0.05 means 5%)", q)
        if q > 0.5:
            # Importance weights are trustworthy only when summed from the near end.
            return -(-self).quantile(1 - q)
        levels, ranks = self._levels_near(q)
        total, unseen, beyond = self._unseen_tail(q)
        below = self._below(levels[ranks], self.weights) / total[:, None]
        below += unseen[:, None] * (beyond[:, None] <= levels[ranks])
        after = np.minimum((below < q).sum(axis=1), len(ranks) - 1)
        before, rows = np.maximum(after - 1, 0), np.arange(len(after))
        rise = np.maximum(below[rows, after] - below[rows, before], np.finfo(float).tiny)
        share = np.clip(q - below[rows, before], 0, rise) / rise
        rank = np.ceil(ranks[before] + share * (ranks[after] - ranks[before])).astype(int)
        draws = np.where(unseen >= q, beyond, levels[rank])
        estimate, (low, high) = self._sample_quantile(q), (self._rank(q * s) for s in (0.5, 1.5))
        if np.isfinite(self.values[[low, high]]).all():
            sparsity = (self.values[high] - self.values[low]) / q
            draws = draws + self._field_shift((q - (self.values <= estimate)) * sparsity)
        return Statistic(estimate, draws, self._thin_tail(q))

    def cvar(self, alpha: float = 0.05, tail: Tail = "lower") -> Statistic:
        """The mean of the worst `alpha` share, splitting the rollout that straddles its edge."""
        check_tail(alpha, tail)
        if tail == "upper":
            return -(-self).cvar(alpha)
        if alpha == 1:
            return self.mean()
        edge = self.values[self._rank(alpha)]
        if np.isinf(self.values[0]):
            return self._certain(self.values[0])
        if np.isinf(edge):
            return self._certain(edge)

        # CVaR = max over t of t - E[(t - X)+] / alpha (Rockafellar and Uryasev, 2000).
        levels, ranks = self._levels_near(alpha)
        t = levels[ranks][np.isfinite(levels[ranks])]
        offsets = np.where(np.isfinite(self.values), self.values - edge, 0)
        total, unseen, beyond = self._unseen_tail(alpha, 1 if self.ends else UNSEEN_IN_A_CVAR)
        mass = self._below(t, self.weights) / total[:, None]
        shortfall = (t - edge) * mass - self._below(t, self.weights * offsets) / total[:, None]
        shortfall += unseen[:, None] * np.maximum(t - beyond[:, None], 0)
        draws = np.where(unseen >= alpha, beyond, (t - shortfall / alpha).max(axis=1))
        if np.isinf(self.values[-1]):
            draws[mass[:, -1] + unseen < alpha] = np.inf
        influence = np.minimum(offsets, 0) / alpha
        estimate = float(edge + self.weights @ influence / self.shares.sum())
        return Statistic(estimate, draws + self._field_shift(influence), self._thin_tail(alpha))

    def _field_shift(self, influence: Floats) -> Floats | float:
        """What each draw's own posterior draw of the environment adds to a statistic."""
        if not (field := self.bootstrap.field):
            return 0.0
        slopes = field.slopes(self.weights * influence / self.shares.sum(), self.units)
        return self.bootstrap.scores @ slopes

    def _certain(self, value: float) -> Statistic:
        return Statistic(float(value), np.full(len(self.bootstrap.weights), value))

    def _total(self, column: Floats) -> Floats:
        """Each draw's weighted sum of a column."""
        weights = self.bootstrap.weights
        return weights @ np.bincount(self.bootstrap.blocks[self.units], column, weights.shape[1])

    def _below(self, levels: Floats, column: Floats) -> Floats:
        """Each draw's weighted sum of a column over the rows at or below each level."""
        shape = (self.bootstrap.weights.shape[1], len(levels) + 1)
        cells = self.bootstrap.blocks[self.units] * shape[1] + np.searchsorted(levels, self.values)
        sums = np.bincount(cells, column, minlength=shape[0] * shape[1]).reshape(shape)
        return self.bootstrap.weights @ sums[:, :-1].cumsum(axis=1)

    def _moments(self, centre: float) -> tuple[Floats, Floats]:
        offsets = self.values - centre
        sums = np.array([self._total(self.weights * offsets**power) for power in range(3)])
        beyond = (self._beyond(1.0), -(-self)._beyond(1.0))
        for weight, value in zip(self._unseen_weights(), beyond, strict=True):
            sums += weight * (value - centre) ** np.c_[0:3]
        return sums[1] / sums[0], sums[2] / sums[0]

    def _unseen_weights(self) -> Floats:
        """Each draw's weight below the sample and above it: both for a flag, else one of them."""
        rng, draws = np.random.default_rng([0, self.seed]), len(self.bootstrap.weights)
        weights = rng.standard_exponential((2, draws))
        present = self.is_flag | (rng.integers(2, size=draws) == np.c_[0:2])
        return np.where(present, weights, 0.0)

    def _unseen_tail(self, share: float, units: float = 1) -> tuple[Floats, Floats, Floats]:
        """Each draw's total weight, the unseen lower unit's share of it, and that unit's value."""
        heaviest = (self.weights / self.shares)[: self._rank(share) + 1].max()
        low, high = self._unseen_weights()
        total = self._total(self.shares) + units * low + high
        unseen = heaviest * units * low / total
        depth = np.log(np.maximum(unseen / share, 1))
        return total, unseen, self._beyond(heaviest, depth)

    def _beyond(self, weight: float, depth: Floats | float = 0.0) -> Floats:
        """Where an unseen rollout of this weight might lie, `depth` e-folds into the lower tail."""
        rng, draws = np.random.default_rng([1, self.seed]), len(self.bootstrap.weights)
        finite = np.isfinite(self.values)
        if np.isinf(self.values[0]):
            return np.full(draws, self.values[0])
        if self.ends:
            return np.full(draws, self.ends[0])
        rows = self.values[finite], self.weights[finite], self.shares[finite]
        return below_the_sample(*rows, weight, np.broadcast_to(depth, draws), rng)

    def _rank(self, share: float) -> int:
        """The first row at which the weight so far reaches this share of the population."""
        needed = share * self.shares.sum() * (1 - 1e-12)
        return min(int(np.searchsorted(self.weights.cumsum(), needed)), len(self.values) - 1)

    def _levels_near(self, share: float) -> tuple[Floats, Ints]:
        """The distinct values, and a choice of them that is densest around a quantile."""
        levels = np.unique(self.values)
        steps = np.geomspace(1, len(levels), 64).round().astype(int)
        centre = np.searchsorted(levels, self.values[self._rank(share)])
        return levels, np.unique(np.clip(centre + np.r_[-steps, 0, steps], 0, len(levels) - 1))

    def _sample_quantile(self, q: float) -> float:
        if np.ptp(self.weights) <= 1e-5 * self.weights.max() and np.isfinite(self.values).all():
            return float(np.quantile(self.values, q))
        return float(self.values[self._rank(q)])

    def _thin_tail(self, share: float) -> tuple[Finding, ...]:
        tail = slice(self._rank(share) + 1)
        typical = np.average((self.weights / self.shares)[tail], weights=self.weights[tail])
        count = float(share * self.shares.sum() / typical)
        if count >= THIN_TAIL * (1 - 1e-9):
            return ()
        message = (
            f"Too few rollouts for a tail of {share:.3g}: it holds {count:.2g} independent ones, "
            "so its interval rests on extrapolation and is widened on the bad side."
        )
        remedy = f"About {THIN_TAIL / share:,.0f} plain rollouts would fill it."
        if share < DEEP_TAIL:
            remedy += " Far fewer do, if evaluate is given this alpha and metric."
        return (Finding("thin_tail", Severity.WARNING, message, remedy, count, THIN_TAIL),)


def check_tail(alpha: float, tail: str) -> None:
    if not (isinstance(alpha, Real) and 0 < float(alpha) <= 1):
        raise InputError(f"alpha is the tail's share, above 0 and at most 1, not {alpha!r}.")
    if tail not in ("lower", "upper"):
        raise InputError(unknown_name("tail", tail, ("lower", "upper")))
