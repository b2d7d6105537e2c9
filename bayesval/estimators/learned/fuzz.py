"""How wrong a surrogate is, and where, measured on rollouts that it had not yet seen.

The simulator's own noise counts too: to a forecast, noise and error are the same.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesval.estimators.learned.trend import Trend, fit_trend
from bayesval.stats.arrays import Flags, Floats

EXACT = 1e-3
_ORDINARY_SAFETY = 8
"""An ordinary rollout is this many standard deviations of the error from failing."""
_ROUNDS_REMEMBERED = 3
_MOST_VARIATION = 2.4


class Errors(NamedTuple):
    """How a fit did on rollouts that it had not seen."""

    size: float = 0.1
    """The typical error in a margin near the boundary."""
    side: float = 0.1
    """How far from the predicted boundary rollouts still went either way; at most `size`."""

    @classmethod
    def of(cls, predicted: Floats, real: Floats, holds: Flags) -> "Errors":
        near = _near(predicted)
        size = float(np.quantile(np.abs(predicted - real)[near], 0.68))
        # The widest probit that fits about as well as the best; a few surprises do not count.
        widths = np.geomspace(EXACT, 3, 60)
        agreement = np.where(holds, -predicted, predicted) / widths[:, None]
        fit = np.log(0.002 + special.ndtr(agreement)).sum(axis=1)
        return cls(size, max(min(size, widths[fit >= fit.max() - 1].max()), EXACT))


@dataclass(frozen=True)
class Fuzz:
    """The standard deviation of the error, as a function of the inputs."""

    size: float = Errors().side
    shape: Trend | None = None
    """The log of the local size over `size`, where the errors show a pattern."""
    history: tuple[tuple[Floats, Floats], ...] = ()
    """The inputs and the log errors of the last few rounds."""
    most: float = np.inf

    def __call__(self, x: Floats) -> Floats:
        local = _bounded(self.shape(x)) if self.shape else np.ones(len(x))
        return min(self.size, np.sqrt(self.size * self.most)) * local

    def limited(self, predicted: Floats, real: Floats) -> "Fuzz":
        """Capped by the margins of ordinary rollouts, and the errors in them.

        A surrogate that is far off at the boundary does not make ordinary rollouts dangerous,
        though a noisy simulator does.
        """
        usual = np.abs(np.median(predicted))
        noise = 1.3 * np.quantile(np.abs(predicted - real), 0.68) if np.ptp(real) else 0.0
        return replace(self, most=float(max(usual / _ORDINARY_SAFETY, noise, EXACT)))

    def updated(self, x: Floats, predicted: Floats, real: Floats, failed: Flags) -> "Fuzz":
        near = _near(predicted)
        errors = np.abs(predicted - real)[near]
        logs = np.log(errors + 0.3 * np.median(errors) + EXACT)
        history = (*self.history, (x[near], logs))[-_ROUNDS_REMEMBERED:]
        inputs, logs = (np.concatenate(part, dtype=float) for part in zip(*history, strict=True))
        logs -= logs.mean()
        shape = (
            fit_trend(inputs, logs[:, None], np.ones(len(logs)), rich=False)
            if len(logs) > 60
            else None
        )
        if shape and np.mean((shape.held_out - logs) ** 2) > 0.85 * np.mean(logs**2):
            shape = None
        local = _bounded(shape(x)) if shape else 1.0
        size = Errors.of(predicted / local, real / local, failed).side
        if self.history and 0.5 < size / self.size < 1.5:  # likelier chance than progress
            size = np.sqrt(size * self.size)
        return Fuzz(size, shape, history, self.most)


def _near(predicted: Floats) -> Flags:
    return np.abs(predicted) <= float(np.quantile(np.abs(predicted), 0.7))


def _bounded(log_factors: Floats) -> Floats:
    return np.exp(np.clip(log_factors, -_MOST_VARIATION / 2, _MOST_VARIATION))
