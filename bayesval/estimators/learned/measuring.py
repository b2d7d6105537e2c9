"""The estimate: the surrogate's risk, corrected by its mistakes on real rollouts.

With pool weights w, forecast chances of failure c, real outcomes f and the known chance π that
a point was simulated, Σ w c + Σ (simulated) w (f - c) / π is unbiased whatever the surrogate
says. Several policies may be measured on the same rollouts, which pairs their posteriors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesval.estimators.interface import Sample, Target
from bayesval.estimators.learned.evidence import Evidence
from bayesval.estimators.learned.learning import Guide
from bayesval.estimators.learned.pool import REPLICATES, Pool, blended, choose, stakes
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import Mixture

POOL_PER_ROLLOUT = 100
LARGEST_POOL = 2**16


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
    samples: list[Sample]
    evidence: list[Evidence]

    def __len__(self) -> int:
        return len(self.real)


def measure(
    targets: Sequence[Target], guides: Sequence[Guide], rollouts: int, rng: np.random.Generator
) -> Stage:
    """Run the same `rollouts` points, or a few less, on each target."""
    proposal = Mixture.blend([(1.0, guide.proposal) for guide in guides])
    pool = Pool.draw(proposal, min(POOL_PER_ROLLOUT * rollouts, LARGEST_POOL), 4 * rollouts, rng)
    predicted, doubted, scores = [], [], np.zeros(len(pool.u))
    for guide in guides:
        forecast = guide.surrogate.forecast(pool.u)
        stake, chance = stakes(pool.log_weights, forecast), forecast.chance
        weights = np.minimum(np.exp(pool.log_weights), 100 * stake)
        predicted.append(weights * chance * np.array([chance > 0.5, chance <= 0.5]))
        doubted.append(np.maximum(weights * forecast.doubt, stake * forecast.wary_doubt))
        # Besides doubt: typical failures, which users study, and two guards against false calm.
        far = np.linalg.norm(pool.u, axis=1) > 0.8 * guide.region.radius
        scouting = far * np.exp(pool.log_weights - guide.scouts.log_weights(pool.u))
        guards = (0.05, 1 - chance), (0.08, (1 - chance) * scouting)
        scores += blended((0.67, doubted[-1]), (0.2, weights * chance), *guards)
    rows, chances = choose(scores, rollouts, rng)

    u, log_weights = pool.u[rows], pool.log_weights[rows] - np.log(chances)
    outcomes = [target(u, "measure") for target in targets]
    expected = np.stack(predicted, axis=-1)
    return Stage(
        REPLICATES * expected.reshape(2, REPLICATES, -1, len(guides)).sum(axis=2),
        expected[:, rows] / chances[:, None],
        np.column_stack([np.exp(log_weights) * outcome.failed for outcome in outcomes]),
        np.median(np.column_stack(doubted)[rows] / chances[:, None], axis=0),
        [Sample.of(u, outcome, log_weights) for outcome in outcomes],
        [Evidence.of(u, outcome) for outcome in outcomes],
    )


def sample(stages: Sequence[Stage], policy: int) -> Sample:
    """All of one policy's rollouts, weighted as one sample."""
    parts = [stage.samples[policy] for stage in stages]
    weighted = zip(parts, np.log(shares_of(stages)), strict=True)
    return Sample.concatenate([replace(p, log_weights=p.log_weights + s) for p, s in weighted])


def shares_of(stages: Sequence[Stage]) -> Floats:
    sizes = np.array([len(stage) for stage in stages])
    shares: Floats = sizes / sizes.sum()
    return shares
