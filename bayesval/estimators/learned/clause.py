"""The surrogate of one clause of the failure rule: a trend, corrected by a few networks."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.learned.fuzz import EXACT, Errors
from bayesval.estimators.learned.network import Lesson, Network, inputs_of
from bayesval.estimators.learned.trend import Trend, fit_trend
from bayesval.stats.arrays import Flags, Floats

MEMBERS = 2
ITERATIONS = 60
_LARGEST = 1e9
_FLAG_ERROR = 0.4
_TIGHTEST = 0.004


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

    def gradient(self, u: Floats) -> Floats:
        """The direction in which the mean prediction rises."""
        trend = self.trend(u)
        of_trend = self.trend.gradient(u) / np.hypot(1, trend)[:, None]
        inputs = inputs_of(u, np.arcsinh(trend))
        slopes = (network.gradient(inputs) for network in self.networks)
        members = [through[:, None] * of_trend + direct for through, direct in slopes]
        gradient: Floats = np.mean(members or [of_trend], axis=0)
        return gradient

    def observed(self, steps: Floats) -> Floats:
        """Real margins, on the scale of the predictions."""
        closest: Floats = steps.min(axis=1) / self.unit
        return np.arcsinh(closest.clip(-_LARGEST, _LARGEST))


def holds(margins: Floats, failed: Flags) -> Flags:
    """Whether a clause holds. At a margin of exactly zero, the rollout's own flag tells."""
    return np.where(margins == 0, failed, margins < 0)


def fit_clause(
    u: Floats,
    steps: Floats,
    failed: Flags,
    errors: Errors,
    previous: ClauseModel | None,
    rng: np.random.Generator,
) -> ClauseModel:
    """Fit the margins `steps`, somewhat closer than the `errors` of the last fit."""
    unit = previous.unit if previous else _unit(steps.min(axis=1))
    steps = _filled(steps / unit)
    closest = steps.min(axis=1)
    sides = np.where(holds(closest, failed), -1.0, 1.0)
    bounds = _bounds(closest, sides)
    if flag := bool(bounds.all()):
        steps, errors = sides[:, None], Errors(np.inf, _FLAG_ERROR)
    near = max(float(np.median(np.abs(closest))), 0.3)
    trend = fit_trend(u, steps, 1 / np.hypot(1, steps.min(axis=1) / near))
    margins, held_out = np.arcsinh(closest), np.arcsinh(trend.held_out)
    if not flag and np.abs(held_out - margins).max() < EXACT:
        return ClauseModel(unit, trend, ())

    trust = 1 / (max(errors.size / 1.2, _TIGHTEST) * np.hypot(1, margins / near))
    columns = margins, trust, bounds, sides / max(errors.side / 2, _TIGHTEST)
    lesson = Lesson(inputs_of(u, held_out), *(column.astype(np.float32) for column in columns))
    starts = previous.networks if previous else ()
    starts = tuple(_with_missed_mode(network, lesson, rng) for network in starts)
    starts = starts or tuple(Network.start(u.shape[1], natural, rng) for natural in (True, False))
    return ClauseModel(unit, trend, tuple(net.trained(lesson, ITERATIONS) for net in starts))


def _with_missed_mode(network: Network, lesson: Lesson, rng: np.random.Generator) -> Network:
    """Start a new mode from the failures that the network is sure are safe, if there are any."""
    output = network(lesson.inputs)
    missed = lesson.inputs[:, (lesson.sides * output < -15) & (output > 0.2)]
    if not missed.size:
        return network
    directions = missed[2:] / np.linalg.norm(missed[2:], axis=0)
    alike = directions[:, rng.integers(missed.shape[1])] @ directions > 0.3
    return network.with_mode(lesson.inputs, missed[:, alike].mean(axis=1))


def _unit(closest: Floats) -> float:
    sizes = np.abs(closest[np.isfinite(closest) & (closest != 0)])
    return float(np.median(sizes)) if sizes.size else 1.0


def _filled(steps: Floats) -> Floats:
    """Hold each rollout's last margin after it ends, which leaves its smallest one unchanged."""
    last = np.where(steps < np.inf, np.arange(steps.shape[1]), 0)
    held = np.take_along_axis(steps, np.maximum.accumulate(last, axis=1), axis=1)
    largest = min(np.abs(held[np.isfinite(held)]).max(initial=1.0), _LARGEST)
    return np.clip(held, -largest, largest)


def _bounds(closest: Floats, sides: Floats) -> Floats:
    """An extreme that many rollouts share, such as a flag or a gap clipped at 0, is a bound."""
    bounds = np.zeros(len(closest))
    for side, extreme in (-1, closest.min()), (1, closest.max()):
        tied = (closest == extreme) & (sides == side)
        if tied.sum() > 2 or len(np.unique(closest)) == 2:
            bounds[tied] = side
    return bounds
