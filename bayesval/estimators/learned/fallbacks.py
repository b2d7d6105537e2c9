"""What the default estimator does where it has no boundary to measure along."""

from dataclasses import replace

import numpy as np

from bayesval.estimators import monte_carlo, subset
from bayesval.estimators.interface import Effort, Estimate, Target
from bayesval.estimators.learned.learning import Guide
from bayesval.stats.findings import Finding, Severity

FEWEST_FOR_SUBSET = 300


def without_surrogate(
    target: Target, guide: Guide, effort: Effort, rng: np.random.Generator
) -> Estimate:
    """Subset simulation if there are failures to walk down to, and else plain Monte Carlo."""
    both_sides = 0 < guide.evidence.failed.mean() < 1
    if guide.rival == "monte_carlo" or not (guide.rival or both_sides):
        return by_counting(target, guide, effort, rng)
    reason = "The margin was too jagged to learn"
    remedy = "Return the metric at every step and reduce it in the rule: that needs fewer rollouts."
    scouts = 0.0 if guide.rival else subset.SCOUT_SHARE  # learning has scouted already
    return _admitting(guide, by_chains(target, effort, rng, reason, remedy, scouts))


def by_chains(
    target: Target,
    effort: Effort,
    rng: np.random.Generator,
    reason: str,
    remedy: str,
    scouts: float = subset.SCOUT_SHARE,
) -> Estimate:
    if effort.left(target) < FEWEST_FOR_SUBSET:
        return monte_carlo.estimate(target, effort, rng)
    return subset.instead(target, effort, rng, reason, remedy, scouts)


def by_counting(target: Target, guide: Guide, effort: Effort, rng: np.random.Generator) -> Estimate:
    return _admitting(guide, monte_carlo.estimate(target, effort, rng))


def _admitting(guide: Guide, found: Estimate) -> Estimate:
    """Never say that no failure was found, if learning met some."""
    met = int((guide.evidence.failed & ~guide.evidence.broken).sum())
    if not met or found.counts is None or found.counts[0]:
        return found
    trials = found.counts[1]
    message = (
        f"The search met {met:,} failures, but could not measure how likely they are. "
        f"The bound is what the {trials:,} rollouts drawn from the environment itself support."
    )
    finding = Finding("no_failure", Severity.WARNING, message, "Raise the budget.", trials)
    return replace(found, findings=(finding,))
