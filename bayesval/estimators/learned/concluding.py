"""The second half of the default estimator: measure in stages, or change method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesval.estimators import monte_carlo, subset
from bayesval.estimators.interface import Effort, Estimate, Target, relative_half_width
from bayesval.estimators.learned.learning import Guide, surprising, updated
from bayesval.estimators.learned.measuring import Stage, measure, sample
from bayesval.estimators.learned.posterior import Tally
from bayesval.estimators.learned.preparing import most_worth_learning, refined
from bayesval.estimators.thinning import thinned
from bayesval.stats.findings import Finding, Severity

SMALLEST_STAGE = 100
LARGEST_STAGE = 8192
MOST_RESTARTS = 2
NEARLY_CERTAIN = 0.9


def conclude(
    targets: Sequence[Target], guides: Sequence[Guide], effort: Effort, rng: np.random.Generator
) -> list[Estimate]:
    """Paired estimates, from rollouts at the same points. An unusable guide must come alone."""
    if guides[0].lost:
        return [_by_chains(targets[0], effort, rng)]
    if not guides[0].usable:
        return [monte_carlo.estimate(targets[0], effort, rng)]

    stages: list[Stage] = []
    restarts, needed = 0, 0.0
    while (left := min(map(effort.left, targets))) > 0:
        stages.append(measure(targets, guides, _stage_size(stages, left, needed, effort), rng))
        tally, spent = Tally.of(stages), sum(map(len, stages))
        draws, left = tally.draws(rng), left - len(stages[-1])
        effort.report(draws[:, 0])
        one_sided = not tally.failures.any() or tally.estimate.min() > NEARLY_CERTAIN
        if len(targets) == 1 and one_sided and len(stages) > 1 and spent >= left / 2 > 0:
            return [monte_carlo.estimate(targets[0], effort, rng)]

        if effort.precision is not None:
            shortfall = max(map(relative_half_width, draws.T)) / effort.precision
            needed = min(spent * (shortfall**2 - 1), left)
        lesson = _worth_learning(guides, stages[-1], tally, needed, left)
        if lesson and restarts < MOST_RESTARTS and left >= 2 * spent:
            guides = _relearned(targets, guides, stages[-1], lesson, rng)
            stages, restarts = [], restarts + 1
        elif effort.precision is not None and needed <= 0 and len(stages) > 1:
            break
    return [
        Estimate(column, thinned(sample(stages, policy), rng), tally.findings(policy))
        for policy, column in enumerate(draws.T)
    ]


def _stage_size(stages: list[Stage], left: int, needed: float, effort: Effort) -> int:
    """A small first stage, while there is still time to learn from it; then larger ones."""
    spent = sum(map(len, stages))
    wanted = max(left // 5 + 1, 2 * spent)
    if effort.precision is not None:
        wanted = min(wanted, int(np.clip(needed, SMALLEST_STAGE, max(spent, SMALLEST_STAGE))))
    return min(wanted, left, LARGEST_STAGE)


def _worth_learning(
    guides: Sequence[Guide], stage: Stage, tally: Tally, needed: float, left: int
) -> int:
    """Rollouts to spend on learning more: after a surprise, or where the precision is far off."""
    learned, dim = guides[0].evidence.u.shape
    if needed > 8 * learned and learned < most_worth_learning(dim):
        return min(learned, left // 4)
    for guide, fresh, seen in zip(guides, stage.evidence, stage.samples, strict=True):
        # An exact surrogate that misses even a far failure has overlooked a whole mode.
        missed = seen.log_weights[surprising(guide.surrogate, fresh)]
        if missed.size and (guide.settled or np.exp(missed).sum() > 0.2 * tally.estimate.min()):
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


def _by_chains(target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    found = subset.estimate(target, effort, rng, scout_share=0.0)
    note = Finding(
        "method_changed",
        Severity.NOTE,
        "The margin was too jagged to learn, so subset simulation made the estimate.",
        "Return the metric at every step and reduce it in the rule: that needs far fewer rollouts.",
    )
    return replace(found, findings=(note, *found.findings))
