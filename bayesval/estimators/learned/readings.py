"""What a clause's margins do and do not tell: flags, clipped values, and rollouts cut short."""

from dataclasses import dataclass

import numpy as np

from bayesval.stats.arrays import Flags, Floats

LARGEST = 1e9


@dataclass(frozen=True)
class Readings:
    steps: Floats
    """Finite, but NaN after a rollout was cut short."""
    closest: Floats
    sides: Floats
    """+1 where safe, and -1 where the clause holds."""
    bounds: Floats
    """+1 where the true margin is only known to be at least `closest`, -1 at most, else 0."""
    cut: Flags
    only_flags: bool

    @classmethod
    def of(cls, steps: Floats, failed: Flags) -> "Readings":
        """From scaled margins, which are infinite past a rollout's end."""
        cut, filled = was_cut(steps, failed), _filled(steps)
        closest = filled.min(axis=1)
        sides = np.where(holds(closest, failed), -1.0, 1.0)
        bounds = _bounds(closest, sides)
        if bounds.all():
            return cls(sides[:, None], closest, sides, bounds, cut, True)
        over = np.logical_and.accumulate(steps[:, ::-1] == np.inf, axis=1)[:, ::-1]
        filled[over & cut[:, None]], bounds[cut] = np.nan, -1
        return cls(filled, closest, sides, bounds, cut, False)


def holds(margins: Floats, failed: Flags) -> Flags:
    """Whether a clause holds. At a margin of exactly zero, the rollout's own flag tells."""
    return np.where(margins == 0, failed, margins < 0)


def was_cut(steps: Floats, failed: Flags) -> Flags:
    """Rollouts that failed and ended early. Had they gone on, their margins might be lower."""
    cut: Flags = failed & (steps[:, -1] == np.inf) & (steps[:, 0] < np.inf)
    return cut


def as_known(real: Floats, predicted: Floats, cut: Flags) -> Floats:
    """Real margins, but a prediction under that of a rollout cut short is not called wrong."""
    return np.where(cut, np.minimum(real, predicted), real)


def _filled(steps: Floats) -> Floats:
    """Hold each rollout's last margin after it ends, which leaves its smallest one unchanged."""
    last = np.where(steps < np.inf, np.arange(steps.shape[1]), 0)
    held = np.take_along_axis(steps, np.maximum.accumulate(last, axis=1), axis=1)
    largest = min(np.abs(held[np.isfinite(held)]).max(initial=1.0), LARGEST)
    return np.clip(held, -largest, largest)


def _bounds(closest: Floats, sides: Floats) -> Floats:
    """An extreme that many rollouts share, such as a flag or a gap clipped at 0, is a bound."""
    bounds = np.zeros(len(closest))
    for side, extreme in (-1, closest.min()), (1, closest.max()):
        tied = (closest == extreme) & (sides == side)
        if tied.sum() > 2 or len(np.unique(closest)) == 2:
            bounds[tied] = side
    return bounds
