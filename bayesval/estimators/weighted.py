"""Importance sampling from a frozen proposal: the last stage of the methods that have one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bayesval.estimators.batches import run_batches
from bayesval.estimators.interface import Effort, Estimate, Sample, Target
from bayesval.estimators.thinning import scaled, thinned
from bayesval.stats import weights
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.mixture import SCOUT_SCALE, Mixture

NOMINAL_SHARE = 0.05
SCOUT_SHARE = 0.15
MOST_MISSED = 0.1
"""The share of the risk that may lie where only scouts go before that is a finding."""
LOWEST_HIT_RATE = 1e-3
"""A mode is missed if, were all the risk there, the proposal would hit it less often than this."""
FEWEST_STRAYS, STRAY_SHARE = 8, 0.2

type Draw = Callable[[int], tuple[Sample, Flags]]
"""Simulates n rollouts, weighted as if each were alone, and flags those that only scouts reach."""


def from_mixture(
    proposal: Mixture, target: Target, effort: Effort, rng: np.random.Generator
) -> Estimate:
    """Spend what is left of the effort on `proposal`, with scouts and some nominal rollouts."""
    guarded = with_guards(proposal)

    def draw(count: int) -> tuple[Sample, Flags]:
        u = guarded.sample(count, rng)
        log_weights = guarded.log_weights(u)
        missed = log_weights - proposal.log_weights(u) < np.log(0.1)
        return Sample.of(u, target(u, "estimate"), log_weights), missed

    return from_draws(draw, target, effort, rng)


def with_guards(proposal: Mixture) -> Mixture:
    """Add the environment, which bounds the weights, and scouts, which meet missed modes."""
    nominal = NOMINAL_SHARE / (1 - SCOUT_SHARE)
    bounded = Mixture.blend([(1 - nominal, proposal), (nominal, Mixture.standard(proposal.dim))])
    return bounded.with_scouts(SCOUT_SHARE)


def toward_strays(u: Floats, rng: np.random.Generator) -> Mixture | None:
    """A proposal near failures that only scouts met; None if they are too few to place it.

    With many inputs nearly all of a scout's weight is lost on those that do not matter, so a mode
    can be met often and still seem to hold no risk. Here each failure counts once, and only the
    centres are kept, drawn in a little, as scouts overshoot.
    """
    if len(u) < FEWEST_STRAYS:
        return None
    fit, unit = Mixture.fit(u / SCOUT_SCALE, np.ones(len(u)), rng), Mixture.standard(u.shape[1])
    centres = 0.85 * SCOUT_SCALE * fit.means[:, None]
    return Mixture.blend(
        [
            (share, replace(unit, means=mean))
            for share, mean in zip(fit.shares, centres, strict=True)
        ]
    )


def from_draws(draw: Draw, target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    """The posterior from independent weighted rollouts, `NOMINAL_SHARE` of them nominal."""
    record = _Record(rng)
    draws = run_batches(target, effort, lambda count: record.add(*draw(count)), record.posterior)
    sample = scaled(Sample.concatenate(record.kept), 1 / record.trials)
    if not record.log_weights.size:
        return Estimate(draws, sample, (weights.no_failure_finding(target.calls, record.nominal),))
    return Estimate(draws, sample, record.findings())


def missed_mode_findings(share: float) -> tuple[Finding, ...]:
    if share <= MOST_MISSED:
        return ()
    message = (
        f"Scouts found about {share:.0%} of the risk where the main search does not go. The "
        "estimate includes it, but other ways to fail may be missing too, so it is widened."
    )
    remedy = "Use the default method, or a proposal that covers every row of `.modes()`."
    return (Finding("missed_mode", Severity.CRITICAL, message, remedy, share, MOST_MISSED),)


class _Record:
    """The weight of every failure, and a thinned sample of the rollouts."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.trials = 0
        self.log_weights: Floats = np.zeros(0)
        self.log_missed = -np.inf
        self.kept: list[Sample] = []

    @property
    def nominal(self) -> int:
        return int(NOMINAL_SHARE * self.trials)

    def add(self, batch: Sample, missed: Flags) -> None:
        self.trials += len(batch)
        possible = batch.log_weights > -np.inf
        failed = batch.failed & possible
        self.log_weights = np.append(self.log_weights, batch.log_weights[failed])
        self.log_missed = logsumexp(np.append(batch.log_weights[failed & missed], self.log_missed))
        self.kept = [thinned(Sample.concatenate([*self.kept, batch[possible]]), self.rng)]

    def findings(self) -> tuple[Finding, ...]:
        missed = float(np.exp(self.log_missed - logsumexp(self.log_weights)))
        return weights.weight_findings(self.log_weights) + missed_mode_findings(missed)

    def posterior(self, size: int) -> Floats:
        if not self.log_weights.size:
            return weights.beta_draws(0, self.nominal, self.rng, size=size)
        failed = np.ones(len(self.log_weights), dtype=bool)
        draws = weights.posterior_draws(
            self.log_weights, failed, self.rng, trials=self.trials, size=size
        )
        if self.findings():
            return weights.widened(draws)
        return weights.widened(draws, weights.skew_allowance(self.log_weights))
