"""Learning where a system fails: explore widely, then test the surrogate where it doubts."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesval.estimators.interface import Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.pool import Pool, blended, choose, stakes
from bayesval.estimators.learned.region import Region, map_region
from bayesval.estimators.learned.surrogate import Surrogate, fit_surrogate
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.mixture import Mixture

WIDEST = 3.2
SCOUTING = 0.2


@dataclass(frozen=True)
class Guide:
    """All that has been learned about one target."""

    evidence: Evidence
    surrogate: Surrogate
    region: Region
    surprises: Floats
    """The last round's failures at points that the surrogate had called safe."""
    settled: int = 0
    """How many rounds in a row the surrogate has predicted exactly."""
    lost: bool = False
    """The margin cannot be learned, but can be followed."""

    @property
    def usable(self) -> bool:
        """Whether there is a boundary to measure along."""
        failed = self.evidence.failed
        return bool(failed.any() and not (failed.all() or self.lost or self.region.threshold))

    @property
    def scout_scale(self) -> float:
        """Wide enough that about one scout in twenty meets any mode as near as the known ones."""
        return float(np.clip(self.region.radius / 1.8, 1.5, 6))

    @property
    def proposal(self) -> Mixture:
        dim, region = self.region.main.dim, self.region
        scouts, nominal = Mixture.standard(dim, self.scout_scale), Mixture.standard(dim)
        parts = (0.82, region.main), (0.12, region.outposts), (0.04, scouts), (0.02, nominal)
        return Mixture.blend(parts)


def explore(target: Target, rollouts: int, rng: np.random.Generator) -> Evidence:
    """Points at many scales, which meet modes that following the margin would miss."""
    points = scipy.stats.qmc.LatinHypercube(target.dim, rng=rng).random(rollouts)
    u = scipy.special.ndtri(points) * np.linspace(1, WIDEST, rollouts)[:, None]
    return Evidence.of(u, target(u, "explore"))


def first_guide(evidence: Evidence, rng: np.random.Generator) -> Guide:
    surrogate, failures = fit_surrogate(evidence, None, rng), evidence.u[evidence.failed]
    return Guide(evidence, surrogate, map_region(surrogate, failures, rng), failures[:0])


def taught(target: Target, guide: Guide, rollouts: int, rng: np.random.Generator) -> Guide:
    """One round: simulate near surprises, far and wide, and along the boundary; then refit."""
    follow_ups = _follow_ups(guide.surprises, rollouts // 4, rng)
    scouts = _scouts(guide, int((0.9 if guide.settled else SCOUTING) * rollouts), rng)
    boundary = _boundary(guide, rollouts - len(follow_ups) - len(scouts), rng)
    u = np.vstack([follow_ups, scouts, boundary])
    return updated(guide, Evidence.of(u, target(u, "learn")), rng)


def updated(guide: Guide, fresh: Evidence, rng: np.random.Generator) -> Guide:
    checked, evidence = guide.surrogate.checked(fresh), guide.evidence + fresh
    surprises = fresh.u[surprising(checked, fresh)]
    if checked.is_exact_on(fresh):
        region = guide.region if guide.settled else map_region(checked, guide.region.roamers, rng)
        return Guide(evidence, checked, region, surprises, guide.settled + 1)
    surrogate = fit_surrogate(evidence, checked, rng)
    seeds = np.vstack([guide.region.roamers[::2], fresh.u[fresh.failed]])
    return Guide(evidence, surrogate, map_region(surrogate, seeds, rng), surprises)


def surprising(surrogate: Surrogate, fresh: Evidence) -> Flags:
    return fresh.failed & (surrogate.forecast(fresh.u).chance < 1e-4)


def _follow_ups(surprises: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Between each surprise and the origin, where the likelier part of its mode would be."""
    u = np.repeat(surprises, 4, axis=0)[rng.permutation(4 * len(surprises))[:most]]
    return u * rng.uniform(0.5, 1, (len(u), 1)) + 0.5 * rng.standard_normal(u.shape)


def _boundary(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    region = guide.region
    proposal = Mixture.blend([(0.6, region.main), (0.4, region.outposts)])
    pool = Pool.draw(proposal, 4096, 4 * count, rng)
    forecast = guide.surrogate.forecast(pool.u, region.threshold)
    doubt = forecast.wary_doubt**1.5
    scores = blended((0.7, stakes(pool.log_weights, forecast) * doubt), (0.3, doubt))
    return pool.u[choose(scores, count, rng)[0]]


def _scouts(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    """Far points that the surrogate calls safe; a failure among them is news."""
    usual = guide.scout_scale if guide.evidence.failed.any() else WIDEST
    scales = usual * rng.uniform(0.7, 1.5, (4 * count + 1, 1))
    u = scales * rng.standard_normal((len(scales), guide.evidence.u.shape[1]))
    return u[np.argsort(guide.surrogate.margin(u) <= 0, kind="stable")[:count]]
