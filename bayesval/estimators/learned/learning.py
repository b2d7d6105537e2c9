"""Learning where a system fails: explore widely, then test the surrogate where it doubts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from bayesval.estimators.interface import Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.pool import Pool, blended, stakes
from bayesval.estimators.learned.region import Region, map_region
from bayesval.estimators.learned.surrogate import Surrogate, fit_surrogate
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.mixture import Mixture

WIDEST = 3.2
SCOUTING = 0.2
LEAD_ROUNDS = 3
_DISTANCES_DIFFER = 8


@dataclass(frozen=True)
class Guide:
    """All that has been learned about one target."""

    evidence: Evidence
    surrogate: Surrogate
    region: Region
    leads: tuple[Floats, ...]
    """The last few rounds' failures at points that the surrogate had called safe."""
    settled: int = 0
    """How many rollouts in a row the surrogate has predicted exactly."""
    unsettled: bool = False
    """There are leads to follow, or the last round changed the forecast risk by much."""
    rival: Literal["monte_carlo", "subset"] | None = None
    """A method that learning has shown to suit this target better."""

    @property
    def usable(self) -> bool:
        """Whether there is a boundary to measure along."""
        failed = self.evidence.failed
        return bool(failed.any() and not (failed.all() or self.rival or self.region.threshold))

    @property
    def scout_scale(self) -> float:
        """Wide enough that about one scout in twenty meets any mode as near as the known ones."""
        return float(np.clip(self.region.radius / 1.6, 1.5, 6))

    @property
    def scouts(self) -> Mixture:
        return Mixture.standard(self.region.main.dim, self.scout_scale)

    @property
    def proposal(self) -> Mixture:
        region, nominal = self.region, Mixture.standard(self.region.main.dim)
        parts = (0.82, region.main), (0.1, region.outposts), (0.06, self.scouts), (0.02, nominal)
        return Mixture.blend(parts)

    def is_aside(self, u: Floats) -> Flags:
        """Where a failure would be a new mode, and not a known one that was extrapolated badly.

        Nowhere, if most rollouts fail once they are far enough out, as with many skewed inputs.
        """
        squares = np.vecdot(self.evidence.u, self.evidence.u)
        mostly_fails = self.evidence.failed[squares >= np.quantile(squares, 0.9)].mean() > 0.5
        return (self.surrogate.margin(u) > 0.3) & (not mostly_fails)


def explore(target: Target, rollouts: int, rng: np.random.Generator) -> Evidence:
    """Points at many scales, which meet modes that following the margin would miss."""
    points = scipy.stats.qmc.LatinHypercube(target.dim, rng=rng).random(rollouts)
    u = scipy.special.ndtri(points) * np.linspace(1, WIDEST, rollouts)[:, None]
    return Evidence.of(u, target(u, "explore"))


def first_guide(evidence: Evidence, rng: np.random.Generator) -> Guide:
    surrogate, failures = fit_surrogate(evidence, None, rng), evidence.u[evidence.failed]
    return Guide(evidence, surrogate, map_region(surrogate, failures, rng), (failures[:0],))


def taught(target: Target, guide: Guide, rollouts: int, rng: np.random.Generator) -> Guide:
    """One round: simulate near surprises, far and wide, and along the boundary; then refit."""
    scouts = _scouts(guide, int((0.9 if guide.settled else SCOUTING) * rollouts), rng)
    left = rollouts - len(scouts)
    neglected = _neglected(guide, int((0.6 if guide.unsettled else 0.35) * left), rng)
    u = np.vstack([scouts, neglected, _boundary(guide, left - len(neglected), rng)])
    return updated(guide, Evidence.of(u, target(u, "learn")), rng)


def updated(guide: Guide, fresh: Evidence, rng: np.random.Generator) -> Guide:
    checked, evidence = guide.surrogate.checked(fresh), guide.evidence + fresh
    leads = (*guide.leads, fresh.u[surprising(checked, fresh)])[-LEAD_ROUNDS:]
    if checked.is_exact_on(fresh):
        region = guide.region if guide.settled else map_region(checked, guide.region.roamers, rng)
        return Guide(evidence, checked, region, leads, guide.settled + len(fresh))
    surrogate = fit_surrogate(evidence, checked, rng)
    seeds = np.vstack([guide.region.roamers[::2], fresh.u[fresh.failed]])
    region = map_region(surrogate, seeds, rng)
    moved = len(fresh) < 50 and abs(region.log_risk - guide.region.log_risk) > np.log(2)
    return Guide(evidence, surrogate, region, leads, unsettled=moved or any(map(len, leads)))


def is_noisy(target: Target, evidence: Evidence) -> bool:
    """Whether rollouts differ when run again. A flag shows that only near the boundary."""
    count = min(1 + len(evidence) // 100, 8) if evidence.only_flags else 1
    first = evidence[np.argsort(evidence.failed & ~evidence.broken, kind="stable")[-count:]]
    again = target(first.u, "repeat").margins.overall()
    return not np.allclose(again, first.margins.overall(), rtol=1e-6, atol=0)


def surprising(surrogate: Surrogate, fresh: Evidence) -> Flags:
    return fresh.failed & (surrogate.forecast(fresh.u).chance < 1e-4)


def _neglected(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    """Points in the modes that few rollouts have tested: near their failures, and further in.

    A mode that rests on one or two far failures may be much nearer than the surrogate thinks.
    """
    failures = guide.evidence.u[guide.evidence.failed][-500:]
    surprises, roamers = np.vstack(guide.leads), guide.region.roamers
    seeds = np.vstack([failures, surprises, roamers])
    normals = guide.surrogate.downhill(seeds)
    support = (normals @ normals[: len(failures)].T > 0.8).sum(axis=1)
    kind = np.repeat([0, 1, 2], [len(failures), len(surprises), len(roamers)])
    need = np.where(kind == 1, 1.0, 1 / (1 + support) ** 2) * np.where(kind == 2, 0.1, 1.0)
    rows = rng.choice(len(seeds), count, p=need / need.sum())
    scatter = np.where(kind[rows] == 2, 0.2, 0.7)[:, None]
    shrunk = seeds[rows] * (1 + scatter * rng.uniform(-0.4, 0.2, (count, 1)))
    return shrunk + scatter * rng.standard_normal(shrunk.shape)


def _boundary(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    region = guide.region
    proposal = Mixture.blend([(0.6, region.main), (0.4, region.outposts)])
    pool = Pool.draw(proposal, 4096, 4 * count, rng)
    forecast = guide.surrogate.forecast(pool.u, region.threshold)
    doubt = forecast.wary_doubt**1.5
    scores = blended((0.85, stakes(pool.log_weights, forecast) * doubt), (0.15, doubt))
    return _spread_out(pool.u, scores, guide.evidence.u, count, rng)


def _scouts(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    """Far points that the surrogate calls safe; a failure among them is news."""
    usual = guide.scout_scale if guide.evidence.failed.any() else WIDEST
    scales = usual * rng.uniform(0.7, 1.4, (4 * count + 100, 1))
    u = scales * rng.standard_normal((len(scales), guide.evidence.u.shape[1]))
    # Nearer ones would be ordinary rollouts.
    length = np.linalg.norm(u, axis=1) / max(guide.region.radius, 1)
    telling = (guide.surrogate.margin(u) > 0) * np.minimum(length, 1) ** 6
    return _spread_out(u, blended((1.0, telling)), guide.evidence.u, count, rng)


def _spread_out(
    u: Floats, scores: Floats, seen: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draw rows by their score times their distance from all points seen or drawn so far."""
    if u.shape[1] > _DISTANCES_DIFFER:
        return u[rng.choice(len(u), count, replace=False, p=scores / scores.sum())]
    gaps, rows = scipy.spatial.distance.cdist(u, seen).min(axis=1), []
    for mark in rng.random(count):
        ends = np.cumsum(scores * gaps)
        rows.append(np.searchsorted(ends, mark * ends[-1]))
        gaps = np.minimum(gaps, scipy.spatial.distance.cdist(u[rows[-1:]], u)[0])
    return u[rows]
