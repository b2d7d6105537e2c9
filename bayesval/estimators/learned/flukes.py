"""Failures that the simulator's own noise causes anywhere, such as a sensor that drops out.

Steering cannot find them, and where they turn up they carry almost no weight. So one of them is
enough to make the measured risk only a lower bound.
"""

from dataclasses import replace

import numpy as np

from bayesval.estimators.interface import Estimate, Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.learning import Guide
from bayesval.stats.findings import Finding, Severity

CLEARLY_SAFE = 6.0
"""In standard deviations of the surrogate's error, and of the noise in a repeated rollout."""
REPEATS = 5
MOST_CHECKS = 4 * REPEATS
EVERYWHERE = 0.75
"""The prior chance that flukes are as common in the environment as where they were seen."""


def with_flukes(
    found: Estimate,
    target: Target,
    guide: Guide,
    measured: list[Evidence],
    rollouts: int,
    rng: np.random.Generator,
) -> Estimate:
    """Repeat failures that looked clearly safe, and allow for those that do not come again."""
    calm, suspects = 0, []
    leads = np.vstack(guide.leads)[:, 0]
    for seen in guide.evidence, *measured:
        safe = guide.surrogate.forecast(seen.u).scores.min(axis=0) > CLEARLY_SAFE
        suspects.append(seen[seen.failed & (safe | np.isin(seen.u[:, 0], leads))])
        calm += int(safe.sum())
    flukes = _count(sum(suspects[1:], suspects[0]), target, target.calls + rollouts)
    if not flukes:
        return found
    size = len(found.draws)
    rates = rng.beta(flukes + 1, max(calm, 20), size) * (rng.random(size) < EVERYWHERE)
    message = (
        f"About {flukes:.0f} of {calm:,} rollouts in clearly safe conditions failed by chance, and "
        "were safe when repeated. The interval allows for such failures in all conditions."
    )
    remedy = 'Declare that noise in the model, or measure it with method="monte_carlo".'
    finding = Finding("chance_failures", Severity.WARNING, message, remedy, flukes)
    draws = found.draws + (1 - found.draws) * rates
    return replace(found, draws=draws, findings=(*found.findings, finding))


def _count(suspects: Evidence, target: Target, end: int) -> float:
    """How many suspects are flukes, going by those that there are rollouts to check."""
    verdicts = []
    for row in np.argsort(np.vecdot(suspects.u, suspects.u)):
        if end - target.calls < REPEATS:
            break
        verdicts.append(_is_fluke(suspects[row : row + 1], target))
    return float(np.mean(verdicts) * len(suspects)) if verdicts else 0.0


def _is_fluke(suspect: Evidence, target: Target) -> bool:
    if target(suspect.u, "repeat").failed[0]:
        return False
    again = target(np.repeat(suspect.u, REPEATS - 1, axis=0), "repeat")
    if again.failed.any():
        return False
    margins = np.minimum(again.margins.overall(), 1e100)
    return bool(margins.mean() - suspect.margins.overall()[0] > CLEARLY_SAFE * margins.std(ddof=1))
