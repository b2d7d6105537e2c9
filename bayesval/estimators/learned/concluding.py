"""The second half of the default estimator: measure in stages, or change method."""

from collections.abc import Sequence

import numpy as np

from bayesval.estimators.batches import largest_batch
from bayesval.estimators.interface import Effort, Estimate, Target, relative_half_width
from bayesval.estimators.learned.fallbacks import by_counting, without_surrogate
from bayesval.estimators.learned.learning import Guide, is_noisy, surprising, updated
from bayesval.estimators.learned.loose_ends import MOST_CHECKS, REPEATS, LooseEnds
from bayesval.estimators.learned.measuring import Stage, measure, sample
from bayesval.estimators.learned.posterior import Tally
from bayesval.estimators.learned.preparing import most_worth_learning, refined
from bayesval.estimators.thinning import thinned

SMALLEST_STAGE = 100
LARGEST_STAGE = 8192
MOST_RESTARTS = 2
NEARLY_CERTAIN = 0.9
SHARP = 0.03
FINEST_FORECAST = 1e-3


def conclude(
    targets: Sequence[Target], guides: Sequence[Guide], effort: Effort, rng: np.random.Generator
) -> list[Estimate]:
    """Paired estimates, from rollouts at the same points. An unusable guide must come alone."""
    if not guides[0].usable:
        return [without_surrogate(targets[0], guides[0], effort, rng)]

    noisy = np.array(
        [is_noisy(t, guide.evidence) for t, guide in zip(targets, guides, strict=True)]
    )
    stages: list[Stage] = []
    restarts, needed = 0, 0.0
    good_enough = max(FINEST_FORECAST, (effort.precision or 0) / 5)
    ends = [LooseEnds.of(guide, guide.evidence) for guide in guides]
    kept_back = _kept_back(min(map(effort.left, targets)))
    while (left := min(map(effort.left, targets)) - kept_back) > 0:
        fits = min(max(largest_batch(t.dim, t.width), 1000) for t in targets)
        size = min(_stage_size(stages, left, needed, effort), fits)
        stages.append(measure(targets, guides, size, good_enough, rng))
        tally, spent = Tally.of(stages, noisy), sum(map(len, stages))
        draws, left = tally.draws(rng), left - len(stages[-1])
        effort.report(draws[:, 0])
        if len(targets) == 1 and _better_counted(tally, spent, left):
            return [by_counting(targets[0], guides[0], effort, rng)]

        if effort.precision is not None:
            shortfall = max(map(relative_half_width, draws.T)) / effort.precision
            needed = min(spent * (shortfall**2 - 1), left)
        lesson = _worth_learning(guides, stages[-1], tally, needed, left)
        if lesson and restarts < MOST_RESTARTS and left >= 2 * spent:
            guides = _relearned(targets, guides, stages[-1], lesson, rng)
            ends = [LooseEnds.of(guide, guide.evidence) for guide in guides]
            stages, restarts = [], restarts + 1
            continue
        fresh = map(LooseEnds.of, guides, stages[-1].evidence)
        ends = [old + new for old, new in zip(ends, fresh, strict=True)]
        stages[-1] = stages[-1].retired(rng)
        if effort.precision is not None and needed <= 0 and len(stages) > 1:
            break
    estimates = []
    for policy, target in enumerate(targets):
        kept = thinned(sample(stages, policy), rng)
        found = Estimate(draws[:, policy], kept, tally.findings(policy))
        checks = min(effort.left(target), MOST_CHECKS)
        estimates.append(ends[policy].widening(found, target, checks, rng))
    return estimates


def _kept_back(left: int) -> int:
    """Rollouts for repeating odd failures at the end."""
    return min(max(left // 20, REPEATS), left // 5, MOST_CHECKS)


def _stage_size(stages: list[Stage], left: int, needed: float, effort: Effort) -> int:
    """A small first stage, while there is still time to learn from it; then larger ones."""
    spent = sum(map(len, stages))
    wanted = max(left // 5 + 1, 2 * spent)
    if effort.precision is not None:
        wanted = min(wanted, int(np.clip(needed, SMALLEST_STAGE, max(spent, SMALLEST_STAGE))))
    if not any(stage.real.any() for stage in stages):  # keep some back for a bound
        wanted = min(wanted, max(2 * left // 3, 1))
    return min(wanted, left, LARGEST_STAGE)


def _better_counted(tally: Tally, spent: int, left: int) -> bool:
    """Whether to spend the rest on plain rollouts: nearly all fail, or none of those measured."""
    if tally.failures.any():
        return bool(tally.estimate.min() > NEARLY_CERTAIN and spent >= left / 2 > 0)
    return spent >= min(3 * left, 2000) and left > 0


def _worth_learning(
    guides: Sequence[Guide], stage: Stage, tally: Tally, needed: float, left: int
) -> int:
    """Rollouts to spend on learning more: after a surprise, or where the precision is far off."""
    learned, dim = guides[0].evidence.u.shape
    if needed > 8 * learned and learned < most_worth_learning(dim):
        return min(learned, left // 4)
    if not tally.is_informative:
        return min(learned // 4, left // 6)
    for guide, fresh, seen in zip(guides, stage.evidence, stage.samples, strict=True):
        missed = surprising(guide.surrogate, fresh)
        # A sharp surrogate that misses even a far failure has overlooked a whole mode.
        astray = missed & (guide.settled > 0 or guide.is_aside(fresh.u))
        weighty = np.exp(seen.log_weights[missed]).sum() > 0.2 * tally.estimate.min()
        if weighty or (astray.any() and guide.surrogate.fuzz.size < SHARP):
            return min(learned // 2, left // 4)
    return 0


def _relearned(
    targets: Sequence[Target],
    guides: Sequence[Guide],
    stage: Stage,
    rollouts: int,
    rng: np.random.Generator,
) -> list[Guide]:
    better = []
    for target, guide, fresh in zip(targets, guides, stage.evidence, strict=True):
        news = np.argsort(~surprising(guide.surrogate, fresh), kind="stable")[:500]
        candidate = refined(target, updated(guide, fresh[news], rng), rollouts, rng)
        better.append(candidate if candidate.usable else guide)
    return better
