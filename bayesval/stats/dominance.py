"""Pareto dominance among policies. Every objective here is a cost: lower is better."""

import moocore
import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints

_HUGE = 1e300


def non_dominated(costs: Floats) -> Flags:
    """Rows of (policies, objectives) that no other matches in all and beats in one.

    Equal rows are all kept. A row with a NaN is never on the front, and dominates nothing.
    """
    usable = ~np.isnan(costs).any(axis=1)
    front = np.zeros(len(costs), dtype=bool)
    if usable.any():
        front[usable] = moocore.is_nondominated(_finite(costs[usable]), keep_weakly=True)
    return front


def prob_non_dominated(draws: Floats) -> Floats:
    """The share of joint draws (draws, policies, objectives) in which each is on the front."""
    chances: Floats = np.mean([non_dominated(costs) for costs in draws], axis=0)
    return chances


def layers(costs: Floats) -> Ints:
    """0 for the front, 1 for the front of the rest, and so on; rows with a NaN come last."""
    unusable = np.isnan(costs).any(axis=1, keepdims=True)
    ranks: Ints = moocore.pareto_rank(np.where(unusable, 2 * _HUGE, _finite(costs)))
    return ranks - ranks.min()


def spread_out(costs: Floats, count: int) -> Ints:
    """Up to `count` distinct rows: each objective's best, then whichever is farthest from those."""
    scaled = normalised(costs)
    chosen = list(dict.fromkeys(scaled.argmin(axis=0)))[:count]
    while len(chosen) < count:
        gaps = np.linalg.norm(scaled[:, None] - scaled[chosen], axis=2).min(axis=1)
        if gaps.max() == 0:
            break
        chosen.append(gaps.argmax())
    return np.array(chosen)


def normalised(costs: Floats) -> Floats:
    """Each objective from 0 to 1 over its finite values, with anything else just outside."""
    finite = np.isfinite(costs)
    low = costs.min(axis=0, where=finite, initial=_HUGE)
    high = costs.max(axis=0, where=finite, initial=-_HUGE)
    scaled: Floats = (costs - low) / np.where(high > low, high - low, 1.0)
    return np.nan_to_num(scaled, nan=1.1, posinf=1.1, neginf=-0.1)


def with_ties(means: Floats, draws: Floats) -> Floats:
    """Means of (draws, policies), made equal where they differ by no more than the draws' noise."""
    tied, order = means.copy(), np.argsort(means)
    anchor = order[0]
    for policy in order[1:]:
        noise = np.std(draws[:, policy] - draws[:, anchor]) / np.sqrt(len(draws))
        if means[policy] - means[anchor] > 4 * noise:
            anchor = policy
        tied[policy] = means[anchor]
    return tied


def _finite(costs: Floats) -> Floats:
    """Without infinities, which moocore keeps for itself, or rounding error, which breaks ties."""
    mantissa, exponent = np.frexp(np.clip(costs, -_HUGE, _HUGE))
    return np.ldexp(mantissa.round(12), exponent)
