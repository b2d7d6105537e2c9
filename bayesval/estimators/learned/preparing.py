"""The first half of the default estimator: how many rounds of learning, and when to give up."""

from dataclasses import replace

import numpy as np

from bayesval.estimators.interface import Effort, Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.learning import Guide, explore, first_guide, is_noisy, taught
from bayesval.estimators.learned.region import polished
from bayesval.stats.mixture import Mixture

LEARNING = 0.5
EXPLORING = 0.25
ROUNDS = 6
SMALLEST_ROUND = 8
ENOUGH_EXACT = 250
LONGEST_SEARCH = 20_000
MANY_INPUTS = 20
MOST_INPUTS = 2500
FEWEST_FOR_CHAINS = 3000


def most_worth_learning(dim: int) -> int:
    return min(1000 + 20 * dim, 4000)


def prepare(target: Target, effort: Effort, rng: np.random.Generator) -> Guide:
    """Learn with up to `LEARNING` of the budget; with less if that may reach the precision."""
    allowed = int(LEARNING * effort.left(target))
    rollouts = min(allowed, most_worth_learning(target.dim))
    if effort.precision is not None:
        rollouts = min(rollouts, 400 + 15 * target.dim)
    end = target.calls + allowed
    guide = _learn(target, rollouts, effort.left(target) - rollouts, rng)
    if guide.rival or guide.evidence.failed.any():
        return guide
    found = _search(target, min(end - target.calls, LONGEST_SEARCH), rollouts, rng)
    if found is None:
        return guide
    guide = replace(first_guide(guide.evidence + found, rng), leads=(found.u,))
    return refined(target, guide, min(rollouts, effort.left(target) // 3), rng)


def _learn(target: Target, rollouts: int, beyond: int, rng: np.random.Generator) -> Guide:
    """Spend about `rollouts` on a guide, unless another method would use those `beyond` better."""
    end = target.calls + rollouts
    guide = first_guide(
        explore(target, max(int(EXPLORING * rollouts), min(rollouts, 12)), rng), rng
    )
    chains = target.dim > MANY_INPUTS and beyond >= FEWEST_FOR_CHAINS
    common = beyond > 0 and guide.evidence.failed[: len(guide.evidence) // 4].sum() >= 3
    if rollouts >= 200 and (chains or common):
        for _ in range(2):
            guide = taught(target, guide, rollouts // (2 * ROUNDS + 4), rng)
        if common and _is_a_lottery(guide, rng):
            return replace(guide, rival="monte_carlo")
        if chains and _only_chains_can_follow(target, guide):
            return replace(guide, rival="subset")
    return refined(target, guide, end - target.calls, rng, spare=min(rollouts, beyond, 500) // 2)


def refined(
    target: Target, guide: Guide, rollouts: int, rng: np.random.Generator, spare: int = 0
) -> Guide:
    """Improve a guide for `rollouts`, and `spare` more while it is unsettled; then polish it."""
    # Small rounds would measure the surrogate's error worse than the last ones did.
    end, smallest = target.calls + rollouts, max(SMALLEST_ROUND, len(guide.evidence) // 8)
    for rounds_left in range(min(ROUNDS, rollouts // smallest), 0, -1):
        if guide.settled < ENOUGH_EXACT:
            guide = taught(target, guide, (end - target.calls) // rounds_left, rng)
    # A mode that was met only just now has not been mapped yet.
    size, end = max(rollouts // ROUNDS, smallest), end + spare
    while guide.unsettled and target.calls + size <= end:
        guide = taught(target, guide, size, rng)
    return replace(guide, region=polished(guide.region, guide.surrogate, rng))


def find_proposal(target: Target, rollouts: int, rng: np.random.Generator) -> Mixture | None:
    """A proposal that covers the failures, scouts included; None if no failure was found."""
    if target.dim > MOST_INPUTS:
        return None
    guide = _learn(target, min(rollouts, most_worth_learning(target.dim)), 0, rng)
    return guide.proposal if guide.evidence.failed.any() else None


def _search(target: Target, rollouts: int, batch: int, rng: np.random.Generator) -> Evidence | None:
    """The first failures that blind exploring meets, where the margin led to none."""
    for done in range(0, rollouts, batch):
        tried = explore(target, min(batch, rollouts - done), rng)
        if tried.failed.any():
            return tried[tried.failed]
    return None


def _is_a_lottery(guide: Guide, rng: np.random.Generator) -> bool:
    """Failures are common, and the inputs say little about which rollouts they will be."""
    forecast = guide.surrogate.forecast(rng.standard_normal((1000, guide.region.main.dim)))
    risk = forecast.chance.mean()
    return bool(risk > 0.01 and forecast.doubt.mean() ** 2 > 0.5 * risk * (1 - risk))


def _only_chains_can_follow(target: Target, guide: Guide) -> bool:
    """There are more ways to fail than the surrogate can learn, but the margin is repeatable."""
    fuzz, normals = guide.surrogate.fuzz, guide.surrogate.downhill(guide.region.roamers)
    in_three_directions = (np.linalg.svdvals(normals)[:3] ** 2).sum() / len(normals)
    if fuzz.size < 1.9 * fuzz.most or in_three_directions > 0.72:
        return False
    margins = guide.evidence.margins.overall()
    return len(np.unique(margins)) > len(margins) / 2 and not is_noisy(target, guide.evidence)
