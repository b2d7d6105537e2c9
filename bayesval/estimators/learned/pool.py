"""A large pool of candidate rollouts, scored by the surrogate, and choosing a few to simulate."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesval.estimators.learned.surrogate import Forecast
from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.mixture import Mixture

REPLICATES = 8
_MOST_NUMBERS = 2**22


@dataclass(frozen=True)
class Pool:
    """`REPLICATES` independent Sobol sets in a row, whose scatter shows the pool's own error."""

    u: Floats
    log_weights: Floats
    """Divided by the pool's size already, so that they sum to about one."""

    @classmethod
    def draw(cls, proposal: Mixture, size: int, least: int, rng: np.random.Generator) -> "Pool":
        """About `size` points; fewer where many inputs make them costly, but at least `least`."""
        size = max(min(size, _MOST_NUMBERS // proposal.dim), least)
        power = int(np.ceil(np.log2(size / REPLICATES)))
        sets = (scipy.stats.qmc.Sobol(1 + proposal.rank, rng=rng) for _ in range(REPLICATES))
        u = proposal.transform(np.vstack([s.random_base2(power) for s in sets]), rng)
        return cls(u, proposal.log_weights(u) - np.log(len(u)))


def stakes(log_weights: Floats, forecast: Forecast) -> Floats:
    """The weights, capped at those of the heaviest predicted failures.

    Ordinary safe points weigh far more than the whole risk. Uncapped, the faintest doubt about
    them would take every rollout.
    """
    likely = np.sort(log_weights[forecast.chance >= 0.1 * forecast.chance.max()])
    mass = np.cumsum(np.exp(likely - likely[-1]))
    cap = float(likely[np.searchsorted(mass, 0.98 * mass[-1])]) + 1
    return np.exp(np.minimum(log_weights, cap))


def choose(scores: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most `count` distinct rows, and the chance that each had: its score's share, up to 1."""
    ranked = np.sort(scores)[::-1]
    remaining = np.cumsum(ranked[::-1])[::-1][:count]
    factors = (count - np.arange(count)) / remaining
    certain = int(np.argmax(ranked[:count] * factors <= 1))
    chances = np.minimum(scores * factors[certain], 1.0)
    # Evenly spaced marks along a shuffled list: a Sobol order has periods that marks could hit.
    order = rng.permutation(len(scores))
    ends = np.cumsum(chances[order])
    marks = np.arange(count) + rng.random()
    rows = np.unique(order[np.searchsorted(ends, marks[marks < ends[-1]])])
    return rows, chances[rows]


def blended(*parts: tuple[float, Floats]) -> Floats:
    """Scores that give each part its share of the picks, and no row a zero chance."""
    scores: Floats = np.sum([share * s / (s.sum() or 1) for share, s in parts], axis=0)
    return scores + 1e-3 / len(scores)
