"""Learning where a system fails: explore widely, then test the surrogate where it doubts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.stats import qmc

from bayesval.estimators.interface import Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.pool import Pool, blended, choose, stakes
from bayesval.estimators.learned.region import Region, map_region, polished
from bayesval.estimators.learned.surrogate import Surrogate, fit_surrogate
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture

ROUNDS = 6
EXPLORING = 0.25
SCOUTING = 0.2


@dataclass(frozen=True)
class Guide:
    """All that has been learned about one target."""

    evidence: Evidence
    surrogate: Surrogate
    region: Region
    surprises: Floats
    """The last round's failures at points that the surrogate had called safe."""

    @property
    def scout_scale(self) -> float:
        """Wide enough that about one scout in twenty meets any mode as near as the known ones."""
        return max(self.region.radius / 1.8, 1.5)

    @property
    def proposal(self) -> Mixture:
        dim, region = self.region.main.dim, self.region
        scouts, nominal = Mixture.standard(dim, self.scout_scale), Mixture.standard(dim)
        parts = (0.82, region.main), (0.12, region.outposts), (0.04, scouts), (0.02, nominal)
        return Mixture.blend(parts)


def learn(target: Target, rollouts: int, rng: np.random.Generator) -> Guide:
    """Spend at most `rollouts` on a first guide."""
    end = target.calls + rollouts
    guide = explore(target, max(int(EXPLORING * rollouts), min(rollouts, 12)), rng)
    return refine(target, guide, end - target.calls, ROUNDS, rng)


def explore(target: Target, rollouts: int, rng: np.random.Generator) -> Guide:
    """Start from points at many scales, which meet modes that following the margin would miss."""
    points = qmc.LatinHypercube(target.dim, rng=rng).random(rollouts)
    u = special.ndtri(points) * np.linspace(1, 3.2, rollouts)[:, None]
    evidence = Evidence.of(u, target(u, "explore"))
    surrogate = fit_surrogate(evidence, None, rng)
    return Guide(evidence, surrogate, map_region(surrogate, u[evidence.failed], rng), u[:0])


def refine(
    target: Target, guide: Guide, rollouts: int, rounds: int, rng: np.random.Generator
) -> Guide:
    """Spend at most `rollouts` on improving a guide."""
    end = target.calls + rollouts
    for left in range(min(rounds, rollouts // 8), 0, -1):
        u = _questions(guide, (end - target.calls) // left, rng)
        guide = updated(guide, Evidence.of(u, target(u, "learn")), rng)
    return replace(guide, region=polished(guide.region, guide.surrogate, rng))


def updated(guide: Guide, fresh: Evidence, rng: np.random.Generator) -> Guide:
    checked = guide.surrogate.checked(fresh)
    surprising = fresh.failed & (checked.forecast(fresh.u).chance < 1e-3)
    evidence = guide.evidence + fresh
    surrogate = fit_surrogate(evidence, checked, rng)
    seeds = np.vstack([guide.region.roamers[::2], fresh.u[fresh.failed]])
    return Guide(evidence, surrogate, map_region(surrogate, seeds, rng), fresh.u[surprising])


def _questions(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    """The next points to simulate: near surprises, far and wide, and along the boundary."""
    surprises, dim = guide.surprises, guide.evidence.u.shape[1]
    follow_ups = rng.integers(len(surprises) or 1, size=min(4 * len(surprises), count // 4))
    inward = surprises[follow_ups] * rng.uniform(0.5, 1, (len(follow_ups), 1))
    inward += 0.5 * rng.standard_normal(inward.shape)
    scouts = _scouts(guide, int(SCOUTING * count), rng)

    count -= len(inward) + len(scouts)
    region = guide.region
    proposal = Mixture.blend([(0.6, region.main), (0.4, region.outposts)])
    pool = Pool.draw(proposal, 4096, 4 * count, rng)
    forecast = guide.surrogate.forecast(pool.u, region.threshold)
    doubt = forecast.wary_doubt**1.5
    scores = blended((0.7, stakes(pool.log_weights, forecast) * doubt), (0.3, doubt))
    return np.vstack([inward, scouts, pool.u[choose(scores, count, rng)[0]]]).reshape(-1, dim)


def _scouts(guide: Guide, count: int, rng: np.random.Generator) -> Floats:
    """Far points that the surrogate calls safe; a failure among them is news."""
    scales = guide.scout_scale * rng.uniform(0.8, 1.5, (4 * count, 1))
    u = scales * rng.standard_normal((4 * count, guide.evidence.u.shape[1]))
    return u[np.argsort(guide.surrogate.margin(u) <= 0, kind="stable")[:count]]
