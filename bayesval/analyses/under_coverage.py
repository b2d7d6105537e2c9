"""Whether stored rollouts can speak for another environment.

Weights alone cannot tell: a way to fail that no rollout met leaves them looking healthy. So each
tail that the new environment makes heavier must be one where rollouts were seen to be safe, or
where the failures account for its whole probability.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from bayesval.errors import CoverageError
from bayesval.present import numbers
from bayesval.problem.space import Phi
from bayesval.stats import tails
from bayesval.stats.arrays import Array, Flags, Floats

HEAVIER = 3.0
"""A tail that gains this much on the risk is no longer vouched for by the original run."""
MOST_HIDDEN = 0.2
"""The share of the risk that may lie in such tails, unvisited."""
WITNESSES = 3
"""Safe rollouts that clear a tail. One rollout may be stored twice, so at least two differ."""
OVERLOOKED = 2e-3
"""The share of the original risk that a way to fail may hold without the run having met it."""
MOST_CORNERED = 2.0
"""How many times the new risk such a way may come to hold, at worst."""
FEW_VALUES = 64
MOST_JOINT = 300


@dataclass(frozen=True)
class Coverage:
    old: Phi
    new: Phi
    """Stretched samples (see `stats.tails`) of the two environments' random variables."""
    stored: Phi
    failed: Flags

    def check_support(self) -> None:
        """Raise if no weights could turn the one environment into the other."""
        for name in self._changed():
            if tails.atoms(self.old[name]) != tails.atoms(self.new[name]):
                raise CoverageError(f"its {name!r} has point masses that differ from the run's")
            for old, new, stored in zip(*self._columns(name), strict=True):
                if (value := _outside_support(old, new, stored)) is not None:
                    raise CoverageError(
                        f"its {name!r} has a wider support: it takes values, such as {value:.4g}, "
                        "that the run did not"
                    )

    def unaccounted(self, failure_weights: Floats, old_risk: float) -> float:
        """The probability of the heavier tails that is neither seen to be safe nor counted.

        The weights are the new environment's. Raises if it is too much beside the risk.
        """
        risk = float(failure_weights.sum())
        gain = HEAVIER * max(1.0, risk / old_risk)
        spots = [(0.0, "")]
        for name, old, new, stored in self._views():
            # The probability of a joint tail is known only roughly.
            weights = failure_weights * (1 if name else 2)
            for sign, side in (1, "above"), (-1, "below"):
                turned = np.sort(sign * old), np.sort(sign * new), sign * stored
                mass, edge = _hidden(*turned, self.failed, weights, gain)
                where = f"{name!r} {side} {sign * edge:.3g}" if name else "a joint extreme"
                spots.append((mass, where))
        if (total := sum(mass for mass, _ in spots)) > MOST_HIDDEN * risk:
            mass, where = max(spots)
            raise CoverageError(
                f"it gives {where} a probability of about {numbers.probability(mass, 1)}, and too "
                "few rollouts went there to rule out failures, beside the risk of "
                f"{numbers.probability(risk, 1)} that they show"
            )
        return total

    def cornered(self, failure_weights: Floats, old_risk: float) -> float:
        """The most that an overlooked way to fail could come to hold. Raises if that is too much.

        Safe rollouts far out in one input say nothing of the corners where others are far out too.
        """
        most, risk = 0.0, float(failure_weights.sum())
        overlooked = old_risk * max(OVERLOOKED, 1 / len(failure_weights))
        for _, old, new, stored in self._views():
            for sign in 1, -1:
                before, after = np.sort(sign * old), np.sort(sign * new)
                chances = tails.chance_above(before, before)
                # The edge of a tail that holds just that much, or of the last one that holds more.
                edge = max(int(np.sum(chances > overlooked)) - 1, 0)
                gain = tails.chance_above(after, before[[edge]])[0] / chances[edge]
                explained = failure_weights[sign * stored[self.failed] >= before[edge]].sum()
                most = max(most, float(overlooked * gain - explained))
        if most > MOST_CORNERED * risk:
            raise CoverageError(
                "it makes some extremes so much likelier that a way to fail too rare for the run "
                f"to meet could hold {numbers.probability(most, 1)}, beside the risk of "
                f"{numbers.probability(risk, 1)} that the rollouts show"
            )
        return most

    def _changed(self) -> list[str]:
        return [name for name in self.old if not np.array_equal(self.old[name], self.new[name])]

    def _columns(self, *names: str) -> list[Array]:
        """For each of the three samples, a row for each element of these variables."""
        return [
            np.hstack([phi[name].reshape(len(phi[name]), -1) for name in names]).T
            for phi in (self.old, self.new, self.stored)
        ]

    def _views(self) -> Iterator[tuple[str, Floats, Floats, Floats]]:
        """Each changed element, then the combinations that have moved or widened most."""
        changed = self._changed()
        for name in changed:
            for old, new, stored in zip(*self._columns(name), strict=True):
                yield name, old.astype(float), new.astype(float), stored.astype(float)
        size = sum(values[0].size for values in self.old.values())
        if not changed or size == 1:
            return
        old, new, stored = self._columns(*(self.old if size <= MOST_JOINT else changed))
        grid, ordered = tails.scores(old.shape[1]), np.sort(old.astype(float), axis=1)
        old, new, stored = (
            np.array([np.interp(x, known, grid) for x, known in zip(one, ordered, strict=True)])
            for one in (old, new, stored)
        )
        ridge = 0.01 * np.eye(len(old))
        before, after = np.cov(old) + ridge, np.cov(new) + ridge
        growth, axes = linalg.eigh(after, before)
        shift = np.linalg.solve(before, new.mean(axis=1) - old.mean(axis=1))
        for axis in shift, *axes.T[growth > 1.15][-3:]:
            axis = axis * (np.abs(axis) > 0.1 * np.abs(axis).max())
            if np.count_nonzero(axis) > 1:
                yield "", axis @ old, axis @ new, axis @ stored


def _hidden(
    old: Floats, new: Floats, stored: Floats, failed: Flags, weights: Floats, gain: float
) -> tuple[float, float]:
    """The probability that may hide in the upper tail, and where that part of the tail starts."""
    safe = np.sort(stored[~failed])
    reach = safe[-WITNESSES] if len(safe) >= WITNESSES else -np.inf
    start = np.nextafter(reach, np.inf)
    chances = tails.chance_above(new, new)
    suspect = (new >= start) & (chances > gain * tails.chance_above(old, new))
    if not suspect.any():
        return 0.0, 0.0
    edge, chance = new[suspect][0], chances[suspect][0]
    explained = weights[stored[failed] >= edge].sum()
    return max(float(chance - explained), 0.0), float(edge)


def _outside_support(old: Array, new: Array, stored: Array) -> float | None:
    """A value of the new sample that lies past a bound of the old one, or in a gap in it."""
    few = old.dtype.kind != "f" and len(np.unique(old)) <= FEW_VALUES
    known = np.unique(np.concatenate([old, stored]).astype(float))
    old, new = np.sort(old.astype(float)), new.astype(float)
    low, near_low, body_low, body_high, near_high, high = np.quantile(
        old, special.ndtr(np.array([-9, -5, -2, 2, 5, 9]) / tails.SCALE)
    )
    width = body_high - body_low
    # A tail that has all but stopped by five standard deviations is taken to end there.
    under = (near_low - low <= 1e-3 * width) & (new < low - 2e-3 * width)
    over = (high - near_high <= 1e-3 * width) & (new > high + 2e-3 * width)
    after = np.searchsorted(known, new).clip(1, max(len(known) - 1, 1))
    distance = np.minimum(abs(new - known[after - 1]), abs(new - known[after % len(known)]))
    first, last = (near_low, near_high) if few else (body_low, body_high)
    inside = (new > first) & (new < last)
    strays = new[under | over | (inside & (distance > (0.5 if few else 0.05 * width)))]
    return float(np.median(strays[strays <= np.median(strays)])) if strays.size else None
