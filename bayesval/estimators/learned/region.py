"""Mapping where the surrogate fails, and covering it with a proposal. Spends no rollouts."""

from dataclasses import dataclass, replace

import numpy as np

from bayesval.estimators.descent import Population, Walker, move, next_threshold, regrow
from bayesval.estimators.learned.proposal import FEW_INPUTS, FUZZ, blend_of, improved, proposals
from bayesval.estimators.learned.surrogate import Surrogate
from bayesval.estimators.learned.threads import on_one_thread
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture

PARTICLES = 800
ROAMERS = 200
MOST_LEVELS = 45


@dataclass(frozen=True)
class Region:
    main: Mixture
    """Follows the failure modes in proportion to their risk."""
    outposts: Mixture
    """Gives every mode that has been seen a share, however unlikely it now looks."""
    roamers: Floats
    threshold: float
    """Zero, or the lowest margin that the surrogate reaches if it never fails."""
    log_risk: float
    """Rough, and too high by as much as the surrogate is unsure."""

    @property
    def radius(self) -> float:
        """The length of the nearest failures, along the directions that matter."""
        return _radius(self.log_risk)


@on_one_thread
def map_region(surrogate: Surrogate, seeds: Floats, rng: np.random.Generator) -> Region:
    """Descend the surrogate's margin, and walk in from `seeds`, which may lie in other modes."""

    def margin_of(points: Floats) -> Floats:
        # The last coordinate stands for simulator noise and for the surrogate's own error.
        return surrogate.margin(points[:, :-1], FUZZ * points[:, -1])

    dim = seeds.shape[1]
    start = rng.standard_normal((PARTICLES, dim + 1))
    population, walker = Population.of(start, margin_of(start)), Walker(0)
    threshold, log_risk = float(population.margins.max()), 0.0
    for _ in range(MOST_LEVELS):
        lower = next_threshold(population.margins, 0.2)
        if lower is None or threshold - lower < 1e-4:
            break
        threshold, survivors = lower, population[population.margins <= lower]
        log_risk += np.log(len(survivors) / PARTICLES)
        population, walker = regrow(survivors, PARTICLES, threshold, margin_of, walker, rng)
    wide = max(_radius(log_risk) / 1.7, 1.5) * rng.standard_normal((2 * ROAMERS, dim))
    found = np.pad(np.vstack([seeds, wide, population.u[:20, :-1]]), ((0, 0), (0, 1)))
    roamers = Population.of(found, margin_of(found))
    if threshold > 0 and (inside := roamers[roamers.margins <= 0]):  # the descent met a shelf
        threshold, log_risk = 0.0, max(log_risk, -np.vecdot(inside.u, inside.u).min() / 2)
        population, walker = regrow(inside, PARTICLES, threshold, margin_of, Walker(0), rng)
    threshold = max(threshold, 0.0)
    for _ in range(8):
        population, walker = move(population, threshold, margin_of, walker, rng)

    roamers = Population.concatenate([roamers[roamers.margins <= threshold], population[:10]])
    roamers, walker = roamers[rng.permutation(len(roamers))[:ROAMERS]], Walker(0)
    for _ in range(30):
        roamers, walker = move(roamers, threshold, margin_of, walker, rng)

    outposts = blend_of(proposals(surrogate, roamers.u[:, :-1], np.ones(len(roamers)), rng))
    main = blend_of(proposals(surrogate, population.u[:, :-1], np.ones(len(population)), rng))
    rough = Mixture.blend([(0.6, main), (0.4, outposts)])
    main, weighed = improved(rough, surrogate, threshold, 3000, rng)
    return Region(main, outposts, roamers.u[:, :-1], threshold, weighed or log_risk)


@on_one_thread
def polished(region: Region, surrogate: Surrogate, rng: np.random.Generator) -> Region:
    """The same region with a closer proposal, which only the estimate needs."""
    mains = [region.main]
    for _ in range(1 if region.main.dim <= FEW_INPUTS else 4):
        rough = Mixture.blend([(0.9, mains[-1]), (0.1, region.outposts)])
        size = min(12_000, 2**21 // rough.dim)
        mains.append(improved(rough, surrogate, region.threshold, size, rng)[0])
    # With a sharp surrogate the error lies in the pool, and several fits leave fewer gaps than one.
    sharp = surrogate.fuzz.size < 0.01 and len(mains) > 2
    return replace(region, main=blend_of(mains[-3:]) if sharp else mains[-1])


def _radius(log_risk: float) -> float:
    return float(np.sqrt(-2 * min(log_risk, 0)))
