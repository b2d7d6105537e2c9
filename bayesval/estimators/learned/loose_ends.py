"""Failures where the surrogate saw clear safety, and what they may add to the risk.

Where they turn up they carry almost no weight, so the estimate alone would overlook them. One
that does not come again when repeated is a fluke of the simulator's own noise, which may strike
anywhere. One that does is a way to fail that was met too late to map.
"""

from dataclasses import dataclass, replace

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
REPEATS, FEWEST_REPEATS = 5, 3
MOST_CHECKS = 4 * REPEATS
EVERYWHERE = 0.75
"""The prior chance that flukes are as common in the environment as where they were seen."""
MOST_UNMAPPED = 0.5
MOST_STRAYS = 5
"""So many more are no late discovery: with many inputs, wide scouts fail by sheer noise."""


@dataclass(frozen=True)
class LooseEnds:
    suspects: Evidence
    calm: int
    """How many rollouts looked clearly safe."""
    strays: int
    """The suspects that lie far from every mapped way to fail."""
    radii: Floats
    """The lengths of all the rollouts that lie so far, failed or not."""

    @classmethod
    def of(cls, guide: Guide, seen: Evidence) -> "LooseEnds":
        surrogate = guide.surrogate
        safe = surrogate.forecast(seen.u).scores.min(axis=0) > CLEARLY_SAFE
        aside = safe & guide.is_aside(seen.u)
        if seen.only_flags:  # repeats cannot tell a fluke from ordinary noise near the boundary
            odd = safe = safe & (surrogate.margin(seen.u) > surrogate.margin(0 * seen.u[:1]) / 2)
        else:
            odd = safe | np.isin(seen.u[:, 0], np.vstack(guide.leads)[:, 0])
        strays = int((aside & seen.failed & ~seen.broken).sum())
        radii = np.linalg.norm(seen.u[aside], axis=1)
        return cls(seen[seen.failed & odd], int(safe.sum()), strays, radii)

    def __add__(self, other: "LooseEnds") -> "LooseEnds":
        return LooseEnds(
            self.suspects + other.suspects,
            self.calm + other.calm,
            self.strays + other.strays,
            np.concatenate([self.radii, other.radii]),
        )

    def widening(
        self, found: Estimate, target: Target, rollouts: int, rng: np.random.Generator
    ) -> Estimate:
        """The estimate that allows for them, for at most `rollouts` repeats."""
        if flukes := _count_flukes(self.suspects, target, target.calls + rollouts):
            return _with_flukes(found, flukes, self.calm, rng)
        if 0 < self.strays <= MOST_STRAYS:
            return _with_strays(found, self.strays, self.radii, target.dim, rng)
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
    typical = np.quantile(radii, (np.arange(500) + 0.5) / 500)
    sines = np.maximum(1 - (distances[:, None] / typical) ** 2, 0)
    expected = len(radii) * special.betainc(max(dim - 1, 1e-9) / 2, 0.5, sines).mean(axis=1) / 2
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
        if (repeats := min(end - target.calls, REPEATS)) < FEWEST_REPEATS:
            break
        verdicts.append(_is_fluke(suspects[row : row + 1], target, repeats))
    return float(np.mean(verdicts) * len(suspects)) if verdicts else 0.0


def _is_fluke(suspect: Evidence, target: Target, repeats: int) -> bool:
    if target(suspect.u, "repeat").failed[0]:
        return False
    again = target(np.repeat(suspect.u, repeats - 1, axis=0), "repeat")
    if again.failed.any():
        return False
    margins = np.minimum(again.margins.overall(), 1e100)
    return bool(margins.mean() - suspect.margins.overall()[0] > FREAK * margins.std(ddof=1))
