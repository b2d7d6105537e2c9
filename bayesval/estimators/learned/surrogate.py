"""A cheap stand-in for the simulator, which knows how wrong it has been.

It only steers: a poor surrogate costs rollouts, and never biases the estimate.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

import numpy as np
import scipy

from bayesval.estimators.learned.clause import ClauseModel, fit_clause
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.fuzz import EXACT, Errors, Fuzz
from bayesval.estimators.learned.readings import holds
from bayesval.estimators.learned.threads import on_one_thread
from bayesval.stats.arrays import Floats
from bayesval.stats.margins import Margins

MOST_WAVES = 24
_BLOCK = 2048
_NOISY = 0.04


@dataclass(frozen=True)
class Forecast:
    scores: Floats
    """Each member's margins, in standard deviations of its error."""

    @cached_property
    def chance(self) -> Floats:
        """Of failure."""
        chance: Floats = scipy.special.ndtr(-np.clip(self.scores, -9, 9)).mean(axis=0)
        return chance

    @property
    def doubt(self) -> Floats:
        """The standard deviation of the outcome, if the errors are normal."""
        return np.sqrt(self.chance * (1 - self.chance))

    @property
    def wary_doubt(self) -> Floats:
        """The same with the heavy tails that real errors have."""
        return np.maximum(self.doubt, 0.5 / (1 + (self.scores**2).min(axis=0) / 4))


@dataclass(frozen=True)
class Surrogate:
    clauses: dict[int, ClauseModel]
    terms: tuple[tuple[int, ...], ...]
    errors: dict[int, Errors]
    fuzz: Fuzz

    def predict(self, u: Floats) -> tuple[Floats, Floats]:
        """Each member's margins, and the standard deviation of their errors."""
        members, spreads = [], []
        for start in range(0, len(u), _BLOCK):
            x = _features(u[start : start + _BLOCK])
            members.append(self._combined({key: c(x) for key, c in self.clauses.items()}))
            spreads.append(self.fuzz(x))
        return np.hstack(members, dtype=float), np.concatenate(spreads)

    def margin(self, u: Floats, luck: Floats | float = 0.0) -> Floats:
        """The margin if the error, or the simulator's noise, is `luck` standard deviations."""
        members, spreads = self.predict(u)
        margin: Floats = members.mean(axis=0) + luck * spreads
        return margin

    @on_one_thread
    def forecast(self, u: Floats, threshold: float = 0.0) -> Forecast:
        members, spreads = self.predict(u)
        return Forecast((members - threshold) / spreads)

    def downhill(self, u: Floats) -> Floats:
        """Unit vectors along which the deciding clause's margin falls fastest."""
        x, dim = _features(u), u.shape[1]
        margins = {key: clause(x).mean(axis=0) for key, clause in self.clauses.items()}
        overall, slopes = self._combined(margins), np.zeros(x.shape)
        for key, clause in self.clauses.items():
            if (decides := margins[key] == overall).any():
                slopes[decides] = clause.gradient(x[decides])
        slopes = slopes[:, :dim] + slopes[:, dim:] @ _slow_waves(dim)
        slopes[~slopes.any(axis=1), 0] = 1
        return -slopes / np.linalg.norm(slopes, axis=1, keepdims=True)

    @on_one_thread
    def checked(self, fresh: Evidence) -> "Surrogate":
        """The same surrogate, having measured its errors on rollouts that it has not seen."""
        whole = fresh[~fresh.broken]
        if len(whole) < 4:
            return self
        x, predicted, real = self._compared(whole)
        errors = {k: Errors.of(predicted[k], real[k], holds(real[k], whole.failed)) for k in real}
        fuzz = self.fuzz.updated(x, self._combined(predicted), self._combined(real), whole.failed)
        return replace(self, errors=errors, fuzz=fuzz)

    def is_exact_on(self, fresh: Evidence) -> bool:
        if fresh.broken.any():
            return False
        _, predicted, real = self._compared(fresh)
        return all(np.abs(predicted[key] - real[key]).max() < EXACT for key in real)

    def _overall(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """Predicted and real margins in the unbroken rollouts; zeros if there is none."""
        if evidence.broken.all():
            return np.zeros(1), np.zeros(1)
        _, predicted, real = self._compared(evidence[~evidence.broken])
        return self._combined(predicted), self._combined(real)

    def _compared(self, whole: Evidence) -> tuple[Floats, dict[int, Floats], dict[int, Floats]]:
        """The features of unbroken rollouts, and each clause's predicted and real margins."""
        x, margins = _features(whole.u), _with_breakage(whole)
        predicted = {key: clause(x).mean(axis=0) for key, clause in self.clauses.items()}
        real = {
            key: clause.observed(margins.clauses[key], whole.failed, predicted[key])
            for key, clause in self.clauses.items()
        }
        return x, predicted, real

    def _combined(self, margins: dict[int, Floats]) -> Floats:
        by_term = (reduce(np.maximum, (margins[key] for key in term)) for term in self.terms)
        return reduce(np.minimum, by_term)


@on_one_thread
def fit_surrogate(
    evidence: Evidence, previous: Surrogate | None, rng: np.random.Generator
) -> Surrogate:
    margins, x = _with_breakage(evidence), _features(evidence.u)
    previous = previous or Surrogate({}, (), {}, Fuzz())
    *_, breakage = margins.terms
    terms = margins.terms if evidence.broken.any() else margins.terms[:-1]
    if (~evidence.broken).sum() < 4:
        terms = (breakage,)
    clauses = {}
    for key in sorted({key for term in terms for key in term}):
        known = ~np.isnan(margins.clauses[key]).any(axis=1)
        clauses[key] = fit_clause(
            x[known].astype(float),
            margins.clauses[key][known],
            evidence.failed[known],
            previous.errors.get(key, Errors()),
            previous.clauses.get(key),
            rng,
        )
    fitted = replace(previous, clauses=clauses, terms=terms)
    ordinary = evidence[: max(len(evidence) // 20, 8)]  # the first rollouts are the likeliest
    fuzz = fitted.fuzz.limited(*fitted._overall(ordinary))
    if evidence.only_flags and max(clause.mislabelled for clause in clauses.values()) > _NOISY:
        # A fit this cautious has not learned its own rollouts, and all of them say more than a few.
        errors = Errors.of(*fitted._overall(evidence), evidence.failed[~evidence.broken])
        fuzz = replace(fuzz, size=errors.side, shape=None)
    return replace(fitted, fuzz=fuzz)


def _features(u: Floats) -> Floats:
    """The inputs, then their slow waves: physical systems smooth out a noise's fast ones."""
    u = u.astype(np.float32)
    return np.hstack([u, u @ _slow_waves(u.shape[1]).T])


@cache
def _slow_waves(dim: int) -> Floats:
    count = min(dim // 4, MOST_WAVES) if dim > 20 else 0
    return np.asarray(2 * scipy.fft.idct(np.eye(count, dim), norm="ortho"), np.float32)


def _with_breakage(evidence: Evidence) -> Margins:
    """The rule's margins, and breaking as one more way to fail."""
    margins, flag = evidence.margins, np.where(evidence.broken, -1.0, 1.0)[:, None]
    return Margins((*margins.clauses, flag), (*margins.terms, (len(margins.clauses),)))
