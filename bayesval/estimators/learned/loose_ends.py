"""Failures where the surrogate saw clear safety, and what they may add to the risk.

Where they turn up they carry almost no weight, so the estimate alone would overlook them. One
that does not come again when repeated is a fluke of the simulator's own noise, which may strike
anywhere. One that does is a way to fail that was met too late to map.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesval.estimators.interface import Estimate, Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.learning import Guide
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity

CLEARLY_SAFE = 6.0
"""In standard deviations of the surrogate's error."""
FREAK = 15.0
"""In standard deviations of the repeats, which are too few to measure theirs well."""
REPEATS = 5
MOST_CHECKS = 4 * REPEATS
EVERYWHERE = 0.75
"""The prior chance that flukes are as common in the environment as where they were seen."""
MOST_UNMAPPED = 0.5
MOST_STRAYS = 5
"""More than this were met early, and learning has followed them in without finding a mode."""


def with_loose_ends(
    found: Estimate,
    target: Target,
    guide: Guide,
    measured: list[Evidence],
    rollouts: int,
    rng: np.random.Generator,
) -> Estimate:
    """Widen the posterior for them, spending at most `rollouts` on repeats."""
    leads, suspects, radii, calm, strays = np.vstack(guide.leads)[:, 0], [], [], 0, 0
    for seen in guide.evidence, *measured:
        safe = guide.surrogate.forecast(seen.u).scores.min(axis=0) > CLEARLY_SAFE
        suspects.append(seen[seen.failed & (safe | np.isin(seen.u[:, 0], leads))])
        aside = safe & guide.surrogate.is_far_from_failing(seen.u)
        radii.append(np.linalg.norm(seen.u[aside], axis=1))
        calm += int(safe.sum())
        strays += int((aside & seen.failed & ~seen.broken).sum())
    if flukes := _count_flukes(sum(suspects[1:], suspects[0]), target, target.calls + rollouts):
        return _with_flukes(found, flukes, calm, rng)
    if 0 < strays <= MOST_STRAYS:
        return _with_strays(found, strays, np.concatenate(radii), target.dim, rng)
    return found


def _with_flukes(found: Estimate, flukes: float, calm: int, rng: np.random.Generator) -> Estimate:
    size = len(found.draws)
    rates = rng.beta(flukes + 1, max(calm, 20), size) * (rng.random(size) < EVERYWHERE)
    message = (
        f"About {flukes:.0f} of {calm:,} rollouts in clearly safe conditions failed by chance, and "
        "were safe when repeated. The interval allows for such failures in all conditions."
    )
    remedy = 'Declare that noise in the model, or measure it with method="monte_carlo".'
    return _plus(
        found, rates, Finding("chance_failures", Severity.WARNING, message, remedy, flukes)
    )


def _with_strays(
    found: Estimate, strays: int, radii: Floats, dim: int, rng: np.random.Generator
) -> Estimate:
    """Take their mode for a half-space that faces any way, as near as their number suggests."""
    distances = np.linspace(0, 12, 121)
    sines = np.maximum(1 - (distances[:, None] / radii) ** 2, 0)
    expected = special.betainc(max(dim - 1, 1e-9) / 2, 0.5, sines).sum(axis=1) / 2
    # The further a mode would outweigh the known ones, the less it is believed.
    log_prior = 0.75 * np.minimum(np.log(found.draws.mean()) - special.log_ndtr(-distances), 0)
    chances = special.softmax(special.xlogy(strays, expected) - expected + log_prior)
    risks = special.ndtr(-rng.choice(distances, len(found.draws), p=chances))
    if (share := np.quantile(risks, 0.975) / found.draws.mean()) < MOST_UNMAPPED:
        return found
    message = (
        f"{strays:,} far failures fit no way to fail that was mapped. The interval allows for "
        "one more, whose risk was not measured."
    )
    finding = Finding("missed_mode", Severity.CRITICAL, message, "Raise the budget.", float(share))
    return _plus(found, risks, finding)


def _plus(found: Estimate, risks: Floats, finding: Finding) -> Estimate:
    draws = found.draws + (1 - found.draws) * risks
    return replace(found, draws=draws, findings=(*found.findings, finding))


def _count_flukes(suspects: Evidence, target: Target, end: int) -> float:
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
    return bool(margins.mean() - suspect.margins.overall()[0] > FREAK * margins.std(ddof=1))
