"""The surrogate of one clause of the failure rule: a trend, corrected by a few networks."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.learned.fuzz import EXACT, Errors
from bayesval.estimators.learned.network import Lesson, Network, inputs_of
from bayesval.estimators.learned.readings import LARGEST, Readings, as_known, was_cut
from bayesval.estimators.learned.scale import Scale
from bayesval.estimators.learned.trend import Trend, fit_trend
from bayesval.stats.arrays import Flags, Floats

MEMBERS = 2
ITERATIONS = 60
_FLAG_ERROR = 0.4
_TIGHTEST = 0.004
_REMOTE = 0.4


@dataclass(frozen=True)
class ClauseModel:
    """Predicts asinh of the scaled margin, which is linear near failure and a log far away."""

    scale: Scale
    trend: Trend
    networks: tuple[Network, ...]
    """Empty where the trend is exact. Their disagreement shows where the fit is unsure."""
    mislabelled: float = 0.0
    """The share of its rollouts on the wrong side, which tells a noisy flag from a sharp one."""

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

    def observed(self, steps: Floats, failed: Flags, predicted: Floats) -> Floats:
        """Real margins, on the scale of the predictions."""
        real = np.arcsinh(self.scale(steps.min(axis=1)).clip(-LARGEST, LARGEST))
        return as_known(real, predicted, was_cut(steps, failed))


def fit_clause(
    u: Floats,
    steps: Floats,
    failed: Flags,
    errors: Errors,
    previous: ClauseModel | None,
    rng: np.random.Generator,
) -> ClauseModel:
    """Fit the margins `steps`, somewhat closer than the `errors` of the last fit."""
    scale = previous.scale if previous else Scale.suiting(u, steps)
    seen = Readings.of(scale(steps), failed)
    if previous and seen.closest.min() > _REMOTE:  # nothing has come near this way to fail
        return previous
    near, usual = max(float(np.median(np.abs(seen.closest))), 0.3), _usual(u)
    weights = usual / np.hypot(1, np.nanmin(seen.steps, axis=1) / near)
    trend = fit_trend(u, seen.steps, weights, rich=not seen.only_flags)
    margins, held_out = np.arcsinh(seen.closest), np.arcsinh(trend.held_out)

    caution = 1.0
    if seen.only_flags:
        errors = Errors(np.inf, _FLAG_ERROR)
        caution = min(1 + 3000 * previous.mislabelled**2, 30) if previous else 1.0
    elif np.abs(held_out - as_known(margins, held_out, seen.cut)).max() < EXACT:
        return ClauseModel(scale, trend, ())

    closer = 2.5 if u.shape[1] <= 10 else 1.2  # with many inputs, a close fit learns the noise
    trust = usual / (max(errors.size / closer, _TIGHTEST) * np.hypot(1, margins / near))
    sides = usual * seen.sides / max(errors.side / 2, _TIGHTEST)
    columns = np.array([margins, trust, seen.bounds, sides], np.float32)
    lesson = Lesson(caution, inputs_of(u, held_out), *columns)
    if previous and previous.networks:
        starts = [_with_missed_mode(network, lesson, rng) for network in previous.networks]
    else:
        starts = [Network.start(u.shape[1], kind, rng) for kind in (not seen.only_flags, False)]
    networks = tuple(network.trained(lesson, ITERATIONS) for network in starts)
    mislabelled = min(float(np.mean(net(lesson.inputs) * sides < 0)) for net in networks)
    return ClauseModel(scale, trend, networks, mislabelled)


def _usual(u: Floats) -> Floats:
    """Less than one for rollouts so far out that they say little about the likely failures."""
    squares = np.vecdot(u, u)
    excess = np.maximum(squares / (np.quantile(squares, 0.3) + 50) - 1, 0)
    usual: Floats = 1 / np.hypot(1, 4 * excess)
    return usual


def _with_missed_mode(network: Network, lesson: Lesson, rng: np.random.Generator) -> Network:
    """Start a new mode from the failures that the network is sure are safe, if there are any."""
    output = network(lesson.inputs)
    missed = lesson.inputs[:, (lesson.sides * output < -15) & (output > 0.2)]
    if not missed.size:
        return network
    directions = missed[2:] / np.linalg.norm(missed[2:], axis=0)
    alike = directions[:, rng.integers(missed.shape[1])] @ directions > 0.3
    return network.with_mode(lesson.inputs, missed[:, alike].mean(axis=1))
