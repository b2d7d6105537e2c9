"""Subset simulation: Markov chains carry a population down the margin, level by level.

The risk is the product of the shares that survive each level. Chains are not independent trials,
but their first-level ancestors are, so the interval comes from how many of those left failed
descendants. A small pilot measures the depth, so that the budget lasts to the bottom.
"""

from dataclasses import replace

import numpy as np

from bayesval.estimators import monte_carlo, weighted
from bayesval.estimators.interface import Effort, Estimate, Sample, Target, relative_half_width
from bayesval.estimators.levels import KEEP, Descent, descend, levels_between
from bayesval.estimators.thinning import scaled, thinned
from bayesval.stats.families import FEWEST_FAMILIES, family_draws, family_findings
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.mixture import SCOUT_SCALE, Mixture
from bayesval.stats.weights import posterior_draws, widened

PILOT_SHARE = 0.07
SCOUT_SHARE = 0.1
LARGEST_PRELUDE = 2000
USUAL_RISK = 1e-6
NOT_RARE = 0.05
FEWEST_LEADS = 12
MOST_VALUES = 1_000_000


def estimate(
    target: Target,
    effort: Effort,
    rng: np.random.Generator,
    scout_share: float = SCOUT_SHARE,
) -> Estimate:
    """Works with any number of inputs, where the margin falls steadily toward failure."""
    start, available = target.calls, effort.left(target)
    prelude = min(max(int(PILOT_SHARE * available), min(30, available)), LARGEST_PRELUDE)
    pilot = descend(target, prelude, USUAL_RISK, "pilot", rng)
    if pilot.nominal.failed.mean() >= NOT_RARE or effort.left(target) < 60:
        return monte_carlo.estimate(target, effort, rng, pilot.nominal)
    scouts = _scout(target, min(int(scout_share * available), LARGEST_PRELUDE), pilot, rng)
    # With many inputs a scout's failure lies too far out to say where the likely ones are.
    leads = scouts[scouts.failed & ~scouts.broken & (scouts.log_weights > np.log(1e-30))]

    expected = pilot.risk or min(pilot.depth**2, USUAL_RISK)
    # If the pilot met no failure, keep rollouts back for a bound in case there is none.
    left = int(effort.left(target) * (1.0 if pilot.risk else 0.65))
    rollouts = _first_rollouts(effort.precision, expected)
    runs: list[Descent] = []
    while True:
        largest = levels_between(1.0, expected) * max(MOST_VALUES // target.dim, 1000)
        run = descend(target, int(min(rollouts, left, largest)), expected, "levels", rng)
        if not runs and len(run.families) < FEWEST_FAMILIES:
            if len(leads) and effort.left(target) > 0.2 * (target.calls - start):
                return _round_scouts(leads, target, effort, rng)
            if not run.risk:
                nominal = Sample.concatenate([pilot.nominal, run.nominal])
                return monte_carlo.estimate(target, effort, rng, nominal)
        runs.append(run)
        expected = run.risk or expected
        found = _pooled(runs, scouts, rng)
        effort.report(found.draws)
        spent, left = sum(run.rollouts for run in runs), effort.left(target)
        if effort.satisfied_by(found.draws) or left < max(0.25 * run.rollouts, 100):
            return found
        if effort.precision is not None:
            shortfall = (relative_half_width(found.draws) / effort.precision) ** 2
            rollouts = spent * float(np.clip(1.15 * shortfall - 1, 0.3, 4.0))


def instead(
    target: Target,
    effort: Effort,
    rng: np.random.Generator,
    reason: str,
    remedy: str = "",
    scout_share: float = SCOUT_SHARE,
) -> Estimate:
    """The estimate in the place of a method that gave up, with a note of the `reason`."""
    found = estimate(target, effort, rng, scout_share)
    message = f"{reason}, so subset simulation made the estimate."
    note = Finding("method_changed", Severity.NOTE, message, remedy)
    return replace(found, findings=(note, *found.findings))


def _first_rollouts(precision: float | None, risk: float) -> float:
    """What uncorrelated chains would need for the precision; real ones need more."""
    if precision is None:
        return np.inf
    return max(levels_between(1.0, risk) ** 2 * (1 - KEEP) / KEEP * (2 / precision) ** 2, 2000)


def _scout(target: Target, count: int, pilot: Descent, rng: np.random.Generator) -> Sample:
    if count < 2:
        return pilot.nominal[:0]
    wide = Mixture.standard(target.dim, SCOUT_SCALE)
    u = wide.sample(count - count // 2, rng)
    first = Sample.of(u, target(u, "scouts"), np.zeros(len(u)))
    onward = weighted.toward_strays(u[first.failed], rng) or wide
    u = onward.sample(count // 2, rng)
    both = Sample.concatenate([first, Sample.of(u, target(u, "scouts"), np.zeros(len(u)))])
    log_weights = Mixture.blend([(len(first), wide), (len(u), onward)]).log_weights(both.u)
    return replace(both, log_weights=both.log_weights + log_weights)


def _pooled(runs: list[Descent], scouts: Sample, rng: np.random.Generator) -> Estimate:
    """The risk where the chains went, plus the scouts' estimate of it where they did not."""
    spent = sum(run.rollouts for run in runs)
    families = np.concatenate([run.families * run.rollouts / spent for run in runs])
    sample = Sample.concatenate([scaled(run.sample, run.rollouts / spent) for run in runs])
    draws, findings = family_draws(families, rng), family_findings(families)
    if scouts.failed.any():
        whole = posterior_draws(scouts.log_weights, scouts.failed, rng)
        if np.quantile(whole, 0.01) > 1.5 * np.quantile(draws, 0.99):
            findings = weighted.missed_mode_findings(float(1 - families.sum() / whole.mean()))
            return Estimate(widened(whole), thinned(scaled(scouts, 1 / len(scouts)), rng), findings)
    missed = _apart(scouts[scouts.failed], sample[sample.failed])
    if len(missed):
        extra = posterior_draws(missed.log_weights, missed.failed, rng, trials=len(scouts))
        missed = scaled(missed, 1 / len(scouts))
        risk = np.exp(missed.log_weights).sum()
        missed_modes = weighted.missed_mode_findings(float(risk / (risk + families.sum())))
        draws = np.minimum(draws + (widened(extra) if missed_modes else extra), 1.0)
        sample, findings = Sample.concatenate([sample, missed]), findings + missed_modes
    return Estimate(draws, thinned(sample, rng), findings)


def _apart(scouts: Sample, failures: Sample) -> Sample:
    """The scouts that are further from every failure than two points of one mode usually are."""
    squares = (scouts.u**2).sum(axis=1)[:, None] - 2 * scouts.u @ failures.u.T
    nearest = (squares + (failures.u**2).sum(axis=1)).min(axis=1)
    return scouts[nearest > 2 * scouts.u.shape[1] + 2]


def _round_scouts(
    seen: Sample, target: Target, effort: Effort, rng: np.random.Generator
) -> Estimate:
    proposal = Mixture.fit(seen.u, np.exp(seen.log_weights - seen.log_weights.max()), rng)
    found = weighted.from_mixture(proposal, target, effort, rng)
    message = (
        "The margin did not lead the chains to failure, so importance sampling round the "
        "failures that scouts met made the estimate."
    )
    if len(seen) >= FEWEST_LEADS:
        note = Finding("method_changed", Severity.NOTE, message)
        return replace(found, findings=(note, *found.findings))
    message += f" They met only {len(seen)}, so other ways to fail may be missing. It is widened."
    doubt = Finding("missed_mode", Severity.CRITICAL, message, "Raise the budget.", len(seen))
    return replace(found, draws=widened(found.draws), findings=(doubt, *found.findings))
