"""A small network that corrects a trend, with units shaped like the margins of real systems.

Its output is linear in the inputs, plus bends (quadratic near their centre, a kink from afar),
plus soft steps, minus a soft maximum of planes: a system fails in whichever way comes first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from bayesval.stats.arrays import Floats

BENDS, STEPS, PLANES = 16, 8, 8
_BENDS = slice(1, 1 + BENDS)
_STEPS = slice(_BENDS.stop, _BENDS.stop + STEPS)
_PLANES = slice(_STEPS.stop, _STEPS.stop + PLANES)
_UNITS = _PLANES.stop
_SOFTNESS = 0.1
_BOUND_SHARPNESS = 4.0


class Lesson(NamedTuple):
    """What to fit. Errors count as `trust` × (prediction - margin), growing linearly past 1."""

    inputs: Floats
    margins: Floats
    trust: Floats
    bounds: Floats
    """+1 where the true margin is only known to be at least this one, -1 at most, else 0."""


def inputs_of(u: Floats, trend: Floats) -> Floats:
    """One column per rollout: a constant, the trend, then u."""
    inputs = np.empty((2 + u.shape[1], len(u)), np.float32)
    inputs[0], inputs[1], inputs[2:] = 2, trend, u.T / 2
    return inputs


@dataclass(frozen=True)
class Network:
    first: Floats
    """(units, inputs); unit 0 is the linear part."""
    second: Floats
    """(bends + steps,)"""

    @classmethod
    def start(cls, dim: int, rng: np.random.Generator) -> "Network":
        first = rng.standard_normal((_UNITS, 2 + dim)) * 0.7 / np.sqrt(dim)
        first[:, :2] = 0.5 * rng.standard_normal((_UNITS, 2))
        first[0] = 0
        first[_PLANES] *= 0.1
        second = 0.02 * rng.standard_normal(BENDS + STEPS)
        return cls(first.astype(np.float32), second.astype(np.float32))

    def __call__(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[0]

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        sums = self.first @ inputs
        hidden = np.vstack([np.sqrt(1 + sums[_BENDS] ** 2), np.tanh(sums[_STEPS])])
        highest = sums[_PLANES].max(axis=0)
        shares = np.exp(np.maximum((sums[_PLANES] - highest) / _SOFTNESS, -30))
        total = shares.sum(axis=0)
        output = inputs[1] + sums[0] + self.second @ hidden - highest - _SOFTNESS * np.log(total)
        return output, sums, hidden, shares / total

    def trained(self, lesson: Lesson, iterations: int) -> "Network":
        """Continue from these parameters, by L-BFGS on the loss plus a prior."""
        split = self.first.size

        def network(flat: Floats) -> "Network":
            flat = flat.astype(np.float32)
            return Network(flat[:split].reshape(self.first.shape), flat[split:])

        def objective(flat: Floats) -> tuple[float, Floats]:
            return network(flat)._objective(lesson)

        start = np.concatenate([self.first.ravel(), self.second]).astype(float)
        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-6, "maxcor": 8}
        fit = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return network(fit.x)

    def _objective(self, lesson: Lesson) -> tuple[float, Floats]:
        output, sums, hidden, shares = self._forward(lesson.inputs)
        loss, slope = _loss(output, lesson)
        slopes = np.empty_like(sums)
        slopes[0] = 1
        slopes[_BENDS] = self.second[:BENDS, None] * sums[_BENDS] / hidden[:BENDS]
        slopes[_STEPS] = self.second[BENDS:, None] * (1 - hidden[BENDS:] ** 2)
        slopes[_PLANES] = -shares
        first = slopes @ (lesson.inputs * slope).T

        # The prior grows with the size of each input's weights, not its square, so that inputs
        # that do not matter drop out.
        sizes = np.sqrt((self.first**2).sum(axis=0) + 1e-3)
        penalty = np.full_like(sizes, np.sqrt(len(sizes)))
        penalty[:2] = 0.5
        prior = penalty @ sizes + self.second @ self.second / 2
        first += self.first * (penalty / sizes)
        gradient = np.concatenate([first.ravel(), hidden @ slope + self.second])
        return loss + float(prior), gradient.astype(float)


def _loss(output: Floats, lesson: Lesson) -> tuple[float, Floats]:
    """The loss, and its slope in each output: pseudo-Huber, or logistic against a bound."""
    errors = lesson.trust * (output - lesson.margins)
    losses = np.sqrt(1 + errors**2)
    slopes = lesson.trust * errors / losses
    if (rows := np.flatnonzero(lesson.bounds)).size:
        scale = _BOUND_SHARPNESS * lesson.bounds[rows]
        shortfall = scale * (lesson.margins[rows] - output[rows])
        losses[rows] = lesson.trust[rows] * np.logaddexp(0, shortfall)
        slopes[rows] = -lesson.trust[rows] * scale * special.expit(shortfall)
    return float(losses.sum(dtype=float)), slopes
