"""The corrected forecast's posterior: a Bayesian bootstrap, with a prior for unseen mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesval.estimators.interface import POSTERIOR_DRAWS
from bayesval.estimators.learned.measuring import Stage, shares_of
from bayesval.estimators.learned.pool import REPLICATES
from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.findings import Finding
from bayesval.stats.weights import MIN_FAILURE_ESS, too_few_failures

_LONG_SHOTS = 0.6
_HEAVIER = 0.8
_POOL_SKEW = 1.1
"""Student's t on a few skewed replicates is about this much too narrow."""
_EXACT_TERMS = 100
_SHARED_PRIOR = 0.8


@dataclass(frozen=True)
class Tally:
    """All stages together. Arrays end in an axis over policies."""

    estimate: Floats
    scatter: Floats
    """Each replicate of the pool's share in the error of the forecast."""
    corrections: Floats
    unseen: Floats
    long_shots: Floats
    """The standard deviation that failures too unlikely to have been seen would add."""
    failures: Ints

    @classmethod
    def of(cls, stages: Sequence[Stage], noisy: Flags) -> "Tally":
        """The surrogate's long shots are believed only of `noisy` simulators."""
        shares = shares_of(stages)[:, None]
        by_rollout = np.repeat(shares, [len(stage) for stage in stages], axis=0)
        real = by_rollout * np.vstack([stage.real for stage in stages])
        expected = by_rollout * np.hstack([stage.expected for stage in stages])
        # A forecast that overstates the risk on one side would add variance, so it is scaled down.
        fit = (expected * real).sum(axis=1) / ((expected**2).sum(axis=1) + 1e-300)
        belief = np.minimum(fit, 1.0)[:, None]
        corrections = real - (belief * expected).sum(axis=0)

        forecasts = (belief * np.hstack([stage.forecasts for stage in stages])).sum(axis=0)
        by_replicate = np.repeat(shares, REPLICATES, axis=0) / REPLICATES
        forecast, count = (by_replicate * forecasts).sum(axis=0), len(forecasts)
        scatter = by_replicate * (forecasts - forecast) * np.sqrt(count / (count - 1))
        unseen = np.median(shares * [stage.unseen for stage in stages], axis=0)
        estimate = np.maximum(forecast + corrections.sum(axis=0), unseen + 1e-300)
        variance = (shares**2 * [stage.long_shots for stage in stages]).sum(axis=0)
        variance *= np.maximum(belief[1, 0], 0.4)
        return cls(
            estimate,
            scatter,
            corrections,
            unseen,
            np.where(noisy, np.sqrt(variance), 0.0),
            (real > 0).sum(axis=0),
        )

    @property
    def effective_failures(self) -> Floats:
        """The failure ESS of plain importance sampling with the same error; at most the count."""
        variance = (self.corrections**2).sum(axis=0) + (self.scatter**2).sum(axis=0)
        return np.minimum(self.estimate**2 / (variance + 1e-300), self.failures)

    @property
    def is_informative(self) -> bool:
        """False where the rollouts went after failures that the surrogate had imagined."""
        return bool((self.unseen < 0.5 * self.estimate).all())

    def draws(self, rng: np.random.Generator) -> Floats:
        """(draws, policies), paired. Their mean is the estimate."""
        freedom = len(self.scatter) - 1
        student = np.sqrt(freedom / rng.chisquare(freedom, (POSTERIOR_DRAWS, 1)))
        errors = _POOL_SKEW * student * _normal_sum(self.scatter, rng)

        order = np.argsort(-np.abs(self.corrections / self.estimate).max(axis=1))
        heavy, light = np.split(self.corrections[order], [_EXACT_TERMS])
        errors += rng.standard_exponential((POSTERIOR_DRAWS, len(heavy))) @ heavy
        errors += _normal_sum(light, rng)

        # The prior: one more mistake each way, as large as any seen, and mostly common to policies.
        # Failures that were missed are those least likely to be picked, so they weigh the most.
        upward = np.maximum(self.unseen, _LONG_SHOTS * self.long_shots)
        for side, least, spread in (1, upward, _HEAVIER), (-1, self.unseen, 0.0):
            size = np.maximum((side * self.corrections).max(axis=0), least)
            shared = rng.gamma(_SHARED_PRIOR, size=(POSTERIOR_DRAWS, 1))
            size = size * rng.lognormal(0, spread, (POSTERIOR_DRAWS, 1))
            errors += side * size * (shared + rng.gamma(1 - _SHARED_PRIOR, size=errors.shape))

        relative = (errors - errors.mean(axis=0)) / self.estimate
        relative *= np.where(self.effective_failures < MIN_FAILURE_ESS, 2.0, 1.0)
        factors = np.where(relative < 0, np.exp(np.minimum(relative, 0)), 1 + relative)
        return np.minimum(self.estimate * factors / factors.mean(axis=0), 1.0)

    def findings(self, policy: int) -> tuple[Finding, ...]:
        return too_few_failures(float(self.effective_failures[policy]), "Raise the budget.")


def _normal_sum(terms: Floats, rng: np.random.Generator) -> Floats:
    """Draws of Σ Zᵢ termsᵢ, with each Z a standard normal."""
    root = np.linalg.qr(terms, mode="r")
    return rng.standard_normal((POSTERIOR_DRAWS, len(root))) @ root
