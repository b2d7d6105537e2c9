"""The estimate: the surrogate's risk, corrected by its mistakes on real rollouts.

With pool weights w, forecast chances of failure c, real outcomes f and the known chance π that
a point was simulated, Σ w c + Σ (simulated) w (f - c) / π is unbiased whatever the surrogate
says. Several policies may be measured on the same rollouts, which pairs their posteriors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesval.estimators.interface import Sample, Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.learning import Guide
from bayesval.estimators.learned.pool import REPLICATES, Pool, blended, choose, stakes
from bayesval.estimators.learned.surrogate import Forecast
from bayesval.estimators.thinning import thinned
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture

POOL_PER_ROLLOUT = 100
LARGEST_POOL = 2**16
SOBOL_GAIN = 8
LONG_SHOT = 0.01
SHARPER, SHARPEST_POOL = 6, 2**18


@dataclass(frozen=True)
class Stage:
    """One unbiased estimate for each policy. Arrays end in an axis over policies.

    Forecasts are kept apart by the side of the predicted boundary that they come from.
    """

    forecasts: Floats
    """(sides, replicates, policies): Σ w c by each replicate of the pool."""
    expected: Floats
    """(sides, rollouts, policies): w c / π."""
    real: Floats
    """(rollouts, policies): w f / π."""
    unseen: Floats
    """The size that a mistake would likely have had, for when few or none were seen."""
    long_shots: Floats
    """The variance that the surrogate expects from failures too unlikely to have been seen."""
    samples: list[Sample]
    evidence: list[Evidence]

    def __len__(self) -> int:
        return len(self.real)

    def retired(self, rng: np.random.Generator) -> "Stage":
        """Only what the result needs, so that memory does not grow with the budget."""
        return replace(self, samples=[thinned(s, rng) for s in self.samples], evidence=[])

    def is_limited_by(self, predicted: Floats, good_enough: float) -> bool:
        """Whether a larger pool, which costs no rollouts, would cut the error.

        Not judged by the replicates' scatter: keeping those that agree by luck would hide error.
        """
        mistakes = ((self.real - self.expected.sum(axis=0)) ** 2).sum(axis=0) + self.unseen**2
        least = np.maximum(mistakes / 4, (good_enough * predicted.sum(axis=(0, 1))) ** 2)
        return bool(((predicted**2).sum(axis=(0, 1)) / SOBOL_GAIN > least).any())


def measure(
    targets: Sequence[Target],
    guides: Sequence[Guide],
    rollouts: int,
    good_enough: float,
    rng: np.random.Generator,
) -> Stage:
    """Run the same `rollouts` points, or a few less, on each target.

    A relative error of `good_enough` in the forecast is not worth reducing.
    """
    proposal = Mixture.blend([(1.0, guide.proposal) for guide in guides])
    pool = Pool.draw(proposal, min(POOL_PER_ROLLOUT * rollouts, LARGEST_POOL), 4 * rollouts, rng)
    forecasts = [guide.surrogate.forecast(pool.u) for guide in guides]
    appraisals = [_Appraisal.of(pool, *both) for both in zip(guides, forecasts, strict=True)]
    scores, doubted, caps = (np.array(part).T for part in zip(*appraisals, strict=True))
    rows, chances = choose(scores.sum(axis=1), rollouts, rng)

    u, log_weights = pool.u[rows], pool.log_weights[rows] - np.log(chances)
    outcomes = [target(u, "measure") for target in targets]
    predicted = _predicted(pool, forecasts, caps)
    expected = predicted[:, rows] / chances[:, None]
    odds = np.column_stack([forecast.chance[rows] for forecast in forecasts])
    stage = Stage(
        _by_replicate(predicted),
        expected,
        np.column_stack([np.exp(log_weights) * outcome.failed for outcome in outcomes]),
        np.median(doubted[rows] / chances[:, None], axis=0),
        (expected.sum(axis=0) ** 2 / odds * (odds < LONG_SHOT)).sum(axis=0),
        [Sample.of(u, outcome, log_weights) for outcome in outcomes],
        [Evidence.of(u, outcome) for outcome in outcomes],
    )
    if not stage.is_limited_by(predicted, good_enough):
        return stage
    larger = Pool.draw(proposal, min(SHARPER * POOL_PER_ROLLOUT * rollouts, SHARPEST_POOL), 4, rng)
    if len(larger.u) <= len(pool.u):
        return stage
    forecasts = [guide.surrogate.forecast(larger.u) for guide in guides]
    predicted = _predicted(larger, forecasts, caps * len(pool.u) / len(larger.u))
    return replace(stage, forecasts=_by_replicate(predicted))


class _Appraisal(NamedTuple):
    scores: Floats
    """Each pool point's share of the rollouts."""
    doubted: Floats
    """The weight of each that is in doubt."""
    cap: float
    """The most that a point may weigh in the forecast."""

    @classmethod
    def of(cls, pool: Pool, guide: Guide, forecast: Forecast) -> "_Appraisal":
        stake, chance = stakes(pool.log_weights, forecast), forecast.chance
        cap = 100 * float(stake.max())
        weights = np.minimum(np.exp(pool.log_weights), cap)
        doubted = np.maximum(weights * forecast.doubt, stake * forecast.wary_doubt)
        # Besides doubt: typical failures, which users study, and two guards against false calm.
        far = np.linalg.norm(pool.u, axis=1) > 0.8 * guide.region.radius
        scouting = far * np.exp(pool.log_weights - guide.scouts.log_weights(pool.u))
        unsure = min(guide.surrogate.fuzz.size, 0.25)
        guards = (
            (0.05 + unsure, 1 - chance),
            (0.3 if guide.settled else 0.08, (1 - chance) * scouting),
        )
        return cls(blended((0.67, doubted), (0.2, weights * chance), *guards), doubted, cap)


def _predicted(pool: Pool, forecasts: Sequence[Forecast], caps: Floats) -> Floats:
    """(sides, points, policies): w c."""
    chances = np.column_stack([forecast.chance for forecast in forecasts])
    weights = np.minimum(np.exp(pool.log_weights)[:, None], caps)
    predicted: Floats = weights * chances * np.array([chances > 0.5, chances <= 0.5])
    return predicted


def _by_replicate(predicted: Floats) -> Floats:
    sums: Floats = predicted.reshape(2, REPLICATES, -1, predicted.shape[-1]).sum(axis=2)
    return REPLICATES * sums


def sample(stages: Sequence[Stage], policy: int) -> Sample:
    """All of one policy's rollouts, weighted as one sample."""
    parts = [stage.samples[policy] for stage in stages]
    weighted = zip(parts, np.log(shares_of(stages)), strict=True)
    return Sample.concatenate([replace(p, log_weights=p.log_weights + s) for p, s in weighted])


def shares_of(stages: Sequence[Stage]) -> Floats:
    sizes = np.array([len(stage) for stage in stages])
    shares: Floats = sizes / sizes.sum()
    return shares
