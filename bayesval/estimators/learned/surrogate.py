"""A cheap stand-in for the simulator, which knows how wrong it has been.

It only steers: a poor surrogate costs rollouts, and never biases the estimate.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesval.estimators.learned.clause import ClauseModel, fit_clause
from bayesval.estimators.learned.evidence import Evidence
from bayesval.stats.arrays import Floats
from bayesval.stats.margins import Margins

_BLOCK = 2048
_FIRST_ERROR = 0.1
_LEAST_FUZZ = 1e-3


class Forecast(NamedTuple):
    margin: Floats
    spread: Floats

    @property
    def chance(self) -> Floats:
        """Of failure."""
        chance: Floats = special.ndtr(-self.margin / self.spread)
        return chance

    @property
    def doubt(self) -> Floats:
        """The root of the chance of a wrong call, with the heavy tails that real errors have."""
        doubt: Floats = (1 + (self.margin / self.spread) ** 2 / 3) ** -1.25
        return doubt


@dataclass(frozen=True)
class Surrogate:
    clauses: dict[int, ClauseModel]
    terms: tuple[tuple[int, ...], ...]
    errors: dict[int, float]
    """Each clause's typical error on rollouts that it had not seen."""
    fuzz: float = _FIRST_ERROR
    """How far from its predicted boundary fresh rollouts still went either way."""

    def forecast(self, u: Floats) -> Forecast:
        blocks = range(0, max(len(u), 1), _BLOCK)
        members = np.hstack([self._members(u[i : i + _BLOCK].astype(np.float32)) for i in blocks])
        members = members.astype(float)
        return Forecast(members.mean(axis=0), np.hypot(self.fuzz, members.std(axis=0)))

    def _members(self, u: Floats) -> Floats:
        return self._combined({key: clause(u) for key, clause in self.clauses.items()})

    def _combined(self, margins: dict[int, Floats]) -> Floats:
        by_term = (reduce(np.maximum, (margins[key] for key in term)) for term in self.terms)
        return reduce(np.minimum, by_term)

    def checked(self, fresh: Evidence) -> "Surrogate":
        """The same surrogate, having measured its errors on rollouts that it has not seen."""
        whole = fresh[~fresh.broken]
        if len(whole) < 4:
            return self
        u, margins = whole.u.astype(np.float32), _with_breakage(whole)
        predicted = {key: clause(u).mean(axis=0) for key, clause in self.clauses.items()}
        real = {key: clause.observed(margins.clauses[key]) for key, clause in self.clauses.items()}
        errors = {key: _typical_error(predicted[key], real[key]) for key in self.clauses}
        overall = self._combined(predicted)
        by_size = _typical_error(overall, self._combined(real))
        by_sign = _plausible_fuzz(np.where(whole.failed, -overall, overall))
        return replace(self, errors=errors, fuzz=max(min(by_size, by_sign), _LEAST_FUZZ))


def fit_surrogate(
    evidence: Evidence, previous: Surrogate | None, rng: np.random.Generator
) -> Surrogate:
    margins = _with_breakage(evidence)
    previous = previous or Surrogate({}, (), {})
    *_, breakage = margins.terms
    terms = margins.terms if evidence.broken.any() else margins.terms[:-1]
    if (~evidence.broken).sum() < 4:
        terms = (breakage,)
    clauses = {}
    for key in sorted({key for term in terms for key in term}):
        known = ~np.isnan(margins.clauses[key]).any(axis=1)
        clauses[key] = fit_clause(
            evidence.u[known],
            margins.clauses[key][known],
            evidence.failed[known],
            previous.errors.get(key, _FIRST_ERROR) / 2,
            previous.clauses.get(key),
            rng,
        )
    return replace(previous, clauses=clauses, terms=terms)


def _with_breakage(evidence: Evidence) -> Margins:
    """The rule's margins, and breaking as one more way to fail."""
    margins, flag = evidence.margins, np.where(evidence.broken, -1.0, 1.0)[:, None]
    return Margins((*margins.clauses, flag), (*margins.terms, (len(margins.clauses),)))


def _typical_error(predicted: Floats, real: Floats) -> float:
    """A robust standard deviation of the errors in the half nearest the predicted boundary."""
    near = np.abs(predicted) <= np.median(np.abs(predicted))
    return float(np.quantile(np.abs(predicted - real)[near], 0.68))


def _plausible_fuzz(agreement: Floats) -> float:
    """The widest probit that fits which side rollouts fell on; for flags, sizes say nothing."""
    widths = np.geomspace(_LEAST_FUZZ, 3, 60)
    fit = np.log(0.002 + special.ndtr(agreement / widths[:, None])).sum(axis=1)
    return float(widths[fit >= fit.max() - 1].max())
