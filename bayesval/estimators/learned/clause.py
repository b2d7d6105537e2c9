"""The surrogate of one clause of the failure rule: a trend, corrected by a few networks."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.learned.network import Lesson, Network, inputs_of
from bayesval.estimators.learned.trend import Trend, fit_trend
from bayesval.stats.arrays import Flags, Floats

MEMBERS = 2
ITERATIONS = 120
EXACT = 1e-3
_LARGEST = 1e9


@dataclass(frozen=True)
class ClauseModel:
    """Predicts asinh(margin / unit), which is the margin near failure and its log far away."""

    unit: float
    trend: Trend
    networks: tuple[Network, ...]
    """Empty where the trend is exact. Their disagreement shows where the fit is unsure."""

    def __call__(self, u: Floats) -> Floats:
        """One row of predictions for each member."""
        trend = np.arcsinh(self.trend(u))
        if not self.networks:
            return np.broadcast_to(trend, (MEMBERS, len(u)))
        inputs = inputs_of(u, trend)
        return np.stack([network(inputs) for network in self.networks])

    def observed(self, steps: Floats) -> Floats:
        """Real margins, on the scale of the predictions."""
        return np.arcsinh(np.clip(steps.min(axis=1) / self.unit, -_LARGEST, _LARGEST))


def fit_clause(
    u: Floats,
    steps: Floats,
    failed: Flags,
    error: float,
    previous: ClauseModel | None,
    rng: np.random.Generator,
) -> ClauseModel:
    """Fit the margins `steps`, no closer than the `error` that the last fit made on fresh ones."""
    unit = previous.unit if previous else _unit(steps.min(axis=1))
    steps = _filled(steps / unit)
    closest = steps.min(axis=1)
    bounds = _bounds(closest, failed)
    flag = bool(bounds.all())
    if flag:
        steps = bounds[:, None]
    near = max(float(np.median(np.abs(closest))), 0.3)
    trend = fit_trend(u, steps, 1 / np.hypot(1, steps.min(axis=1) / near))
    margins, held_out = np.arcsinh(closest), np.arcsinh(trend.held_out)
    if not flag and np.abs(held_out - margins).max() < EXACT:
        return ClauseModel(unit, trend, ())

    trust = np.where(bounds, 1.0, 1 / (max(error, EXACT) * np.hypot(1, margins / near)))
    columns = (np.where(flag, 0, margins), trust, bounds)
    lesson = Lesson(inputs_of(u, held_out), *(column.astype(np.float32) for column in columns))
    starts = previous.networks if previous else ()
    starts = starts or tuple(Network.start(u.shape[1], rng) for _ in range(MEMBERS))
    return ClauseModel(unit, trend, tuple(net.trained(lesson, ITERATIONS) for net in starts))


def _unit(closest: Floats) -> float:
    sizes = np.abs(closest[np.isfinite(closest) & (closest != 0)])
    return float(np.median(sizes)) if sizes.size else 1.0


def _filled(steps: Floats) -> Floats:
    """Hold each rollout's last margin after it ends, which leaves its smallest one unchanged."""
    last = np.where(steps < np.inf, np.arange(steps.shape[1]), 0)
    held = np.take_along_axis(steps, np.maximum.accumulate(last, axis=1), axis=1)
    largest = min(np.abs(held[np.isfinite(held)]).max(initial=1.0), _LARGEST)
    return np.clip(held, -largest, largest)


def _bounds(closest: Floats, failed: Flags) -> Floats:
    """An extreme that many rollouts share, such as a flag or a gap clipped at 0, is a bound."""
    bounds = np.zeros(len(closest))
    for side, extreme in (-1, closest.min()), (1, closest.max()):
        tied = closest == extreme
        beyond = side * extreme > 0 or (extreme == 0 and failed[tied].all() == (side < 0))
        if beyond and (tied.sum() > 2 or len(np.unique(closest)) == 2):
            bounds[tied] = side
    return bounds
