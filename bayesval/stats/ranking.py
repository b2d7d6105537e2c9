"""Which of several risks is lowest, from joint posterior draws of shape (draws, policies)."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesval.stats.arrays import Flags, Floats, Ints

MOST_GROWTH = 300.0
_FEWEST_CROSSINGS = 5


def prob_lower(draws: Floats) -> Floats:
    """Entry [a, b] is the probability that a's risk is below b's. A tie counts half."""
    rows = np.ascontiguousarray(draws.T)
    below = np.array([np.count_nonzero(a < rows, axis=1) for a in rows])
    chances: Floats = 0.5 + (below.astype(float) - below.T) / (2 * len(draws))
    return chances


def prob_lowest(draws: Floats) -> Floats:
    """The probability that each risk is the lowest. Tied policies share a draw."""
    lowest = draws == draws.min(axis=1, keepdims=True)
    chances: Floats = (lowest / lowest.sum(axis=1, keepdims=True)).mean(axis=0)
    return chances


def clearly_lower(draws: Floats, lower: Floats, failing: Flags, prob: float) -> tuple[Flags, float]:
    """Entry [a, b] says that a is safer than b; also the doubt that one more such call may carry.

    Holm's step-down keeps the chance of any false call among equal policies under 1 - `prob`,
    however many there are. With two, a call means that the ratio's interval leaves out 1.
    A policy that never failed has only an upper bound, so nothing is called safer than it.
    """
    doubt = np.where(failing[None, :], _doubt(draws, lower), 1.0)
    np.fill_diagonal(doubt, 1.0)
    by_pair = np.sort(np.minimum(doubt, doubt.T)[np.triu_indices(len(doubt), 1)])
    allowed = (1 - prob) / 2 / np.arange(len(by_pair), 0, -1)
    level = float(allowed[np.append(by_pair[:-1] > allowed[:-1], True).argmax()])
    return doubt <= level, level


def _doubt(draws: Floats, lower: Floats) -> Floats:
    """1 - `lower`, extended by a normal tail to where too few draws cross to count them.

    The tail is fitted to square roots, on which the posterior of a count is nearly normal.
    """
    roots = np.sqrt(draws)
    centre, covariance = roots.mean(axis=0), np.cov(roots.T)
    variances = np.diag(covariance)
    spread = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 1e-300))
    tail = special.ndtr((centre[:, None] - centre) / spread)
    counted, resolution = 1 - lower, 1 / len(draws)
    extended = np.clip(tail, counted, counted + resolution)
    return np.where(counted < _FEWEST_CROSSINGS * resolution, extended, counted)


def growth_to_decide(lower: Floats, level: float) -> Floats:
    """How many times the present evidence would bring each pair's doubt down to `level`.

    It takes the gap seen so far as real, and the error as falling with the root of the rollouts.
    Infinite past `MOST_GROWTH`, where the gap says nothing.
    """
    growth = special.ndtri(level) ** 2 / np.maximum(special.ndtri(lower) ** 2, 1e-12)
    return np.where(growth > MOST_GROWTH, np.inf, np.maximum(growth, 1.1))


def side_by_side(
    columns: Sequence[Floats], sources: Sequence[object], rng: np.random.Generator
) -> Floats:
    """Joint draws of posteriors found apart. Those with the same true `source` stay paired.

    The rest are shuffled, since a shared seed would make their draws move together.
    """
    size = max(map(len, columns))
    orders: dict[object, Ints] = {}
    joint = np.empty((size, len(columns)))
    for i, (column, source) in enumerate(zip(columns, sources, strict=True)):
        joint[:, i] = column[orders.setdefault(source or i, rng.permutation(size)) % len(column)]
    return joint


def with_bounds_spread(draws: Floats, failing: Flags, rng: np.random.Generator) -> Floats:
    """Keep policies in which no failure was found from looking riskier than a rare risk.

    A flat prior puts nearly all its mass just under the bound, far above that risk. Spread
    evenly over orders of magnitude about the lowest known risk, it takes neither side.
    """
    lowest = np.median(draws[:, failing], axis=0).min(initial=1.0)
    shrink = np.minimum(lowest / draws, 1.0) ** (2 * rng.random(draws.shape))
    return np.where(failing, draws, draws * shrink)
