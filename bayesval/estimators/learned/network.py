"""A small network that corrects a trend, with units shaped like the margins of real systems.

Its output is linear in the inputs, plus bends (quadratic near their centre, a kink from afar),
plus soft steps, plus two soft maxima of planes. One maximum is subtracted, as a system fails in
whichever way comes first. The other is added, for failures that need several things at once.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from bayesval.stats.arrays import Floats

BENDS, STEPS, WAYS, NEEDS = 12, 10, 20, 6
_BENDS = slice(1, 1 + BENDS)
_STEPS = slice(_BENDS.stop, _BENDS.stop + STEPS)
_WAYS = slice(_STEPS.stop, _STEPS.stop + WAYS)
_NEEDS = slice(_WAYS.stop, _WAYS.stop + NEEDS)
_SOFTNESS = 0.05
_OUTLIER = 4.0


class Lesson(NamedTuple):
    """What to fit: above all each rollout's side of the boundary, and then its margin."""

    caution: float
    """The weight of the prior."""
    inputs: Floats
    margins: Floats
    trust: Floats
    """One over the error that is tolerated in each margin."""
    bounds: Floats
    sides: Floats
    """Positive where safe and negative where not, over the error that is tolerated in that."""


class _Pass(NamedTuple):
    output: Floats
    sums: Floats
    hidden: Floats
    ways: Floats
    needs: Floats
    gain: Floats | float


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
    natural: bool
    """Whether the units model the margin itself, where planes stay flat, or else its asinh."""

    @classmethod
    def start(cls, dim: int, natural: bool, rng: np.random.Generator) -> "Network":
        first = rng.standard_normal((_NEEDS.stop, 2 + dim)) * 0.7 / np.sqrt(dim)
        first[:, :2] = 0.5 * rng.standard_normal((_NEEDS.stop, 2))
        first[0] = 0
        first[_STEPS] *= 2
        first[_WAYS.start :] *= 0.4 if natural else 0.1
        second = 0.02 * rng.standard_normal(BENDS + STEPS)
        return cls(first.astype(np.float32), second.astype(np.float32), natural)

    def __call__(self, inputs: Floats) -> Floats:
        return self._forward(inputs).output

    def gradient(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The output's slope in the trend (n,), and in u with the trend held still (n, dim)."""
        state = self._forward(inputs)
        slopes = self._slopes(state).T @ self.first
        direct = state.gain * np.cosh(inputs[1]) if self.natural else 1
        return direct + slopes[:, 1], slopes[:, 2:] / 2

    def with_mode(self, inputs: Floats, failure: Floats) -> "Network":
        """Turn the least used plane into a failure mode that holds the column `failure`.

        Training alone would treat a few failures in a new place as outliers.
        """
        everywhere, there = self._forward(inputs), self._forward(failure[:, None])
        first, spare = self.first.copy(), np.argmin(everywhere.ways.sum(axis=1))
        plane = first[_WAYS][np.argmax(there.sums[_WAYS])].copy()
        drop, u = 5 * (abs(there.output[0]) + 0.2), failure[2:]
        plane[0] -= 0.8 * drop / failure[0]
        plane[2:] += drop * u / (u @ u)
        first[_WAYS][spare] = plane
        return replace(self, first=first)

    def trained(self, lesson: Lesson, iterations: int) -> "Network":
        """Continue from these parameters, by L-BFGS on the loss plus a prior."""
        # Steps are taken in coordinates that undo the correlation among inputs and among units,
        # which is severe: the rollouts crowd along a boundary far from the origin.
        state = self._forward(lesson.inputs)
        near = np.abs(lesson.sides) / (1 + (lesson.sides * state.output) ** 2 / 4)
        stiffness = np.hypot(lesson.trust, near / 2)
        across = _whitener(lesson.inputs * stiffness)
        within = _whitener(
            self._slopes(state) * stiffness / np.linalg.norm(stiffness), damping=0.01
        )
        outward = _whitener(state.hidden * state.gain * stiffness)

        def moved(step: Floats) -> "Network":
            first, second = np.split(step.astype(np.float32), [self.first.size])
            change = within @ first.reshape(self.first.shape) @ across
            return Network(self.first + change, self.second + outward @ second, self.natural)

        def objective(step: Floats) -> tuple[float, Floats]:
            loss, slope = moved(step)._objective(lesson)
            gradient = (within @ slope.first @ across).ravel(), outward @ slope.second
            return loss, np.concatenate(gradient, dtype=float)

        start = np.zeros(self.first.size + self.second.size)
        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-5, "maxcor": 8}
        fit = scipy.optimize.minimize(
            objective, start, jac=True, method="L-BFGS-B", options=options
        )
        return moved(fit.x)

    def _forward(self, inputs: Floats) -> _Pass:
        sums = self.first @ inputs
        hidden = np.concatenate([np.sqrt(1 + sums[_BENDS] ** 2), np.tanh(sums[_STEPS])])
        (way, ways), (need, needs) = _soft_maximum(sums[_WAYS]), _soft_maximum(sums[_NEEDS])
        change = sums[0] + self.second @ hidden - way + need
        if not self.natural:
            return _Pass(inputs[1] + change, sums, hidden, ways, needs, 1.0)
        margin = np.sinh(inputs[1]) + change
        return _Pass(np.arcsinh(margin), sums, hidden, ways, needs, 1 / np.hypot(1, margin))

    def _slopes(self, state: _Pass) -> Floats:
        """The output's slope in each unit's sum."""
        slopes = np.empty_like(state.sums)
        slopes[0] = 1
        slopes[_BENDS] = self.second[:BENDS, None] * state.sums[_BENDS] / state.hidden[:BENDS]
        slopes[_STEPS] = self.second[BENDS:, None] * (1 - state.hidden[BENDS:] ** 2)
        slopes[_WAYS], slopes[_NEEDS] = -state.ways, state.needs
        return slopes * state.gain

    def _objective(self, lesson: Lesson) -> tuple[float, "Network"]:
        state = self._forward(lesson.inputs)
        loss, slope = _loss(state.output, lesson)

        # The prior grows with the size of each input's weights, not its square, so that inputs
        # that do not matter drop out.
        sizes = np.sqrt((self.first**2).sum(axis=0) + 1e-3)
        penalty = np.full_like(sizes, np.sqrt(len(sizes)))
        penalty[:2] = 0.2
        prior = penalty @ sizes + self.second @ self.second / 2
        slope /= lesson.caution
        first = self._slopes(state) @ (lesson.inputs * slope).T + self.first * (penalty / sizes)
        second = state.hidden @ (state.gain * slope) + self.second
        return loss / lesson.caution + float(prior), Network(first, second, self.natural)


def _soft_maximum(planes: Floats) -> tuple[Floats, Floats]:
    """Its value, and its slope in each plane."""
    highest = planes.max(axis=0)
    shares = np.exp(np.maximum((planes - highest) / _SOFTNESS, -30))
    total = shares.sum(axis=0)
    return highest + _SOFTNESS * np.log(total / len(planes)), shares / total


def _whitener(rows: Floats, damping: float | None = None) -> Floats:
    """The inverse square root of the rows' damped second moments."""
    moments = rows.astype(float) @ rows.T
    damping = damping or 10 + 0.03 * np.trace(moments) / len(rows)
    strengths, axes = np.linalg.eigh(moments)
    whitener: Floats = (axes / np.sqrt(strengths + damping)) @ axes.T
    return whitener.astype(np.float32)


def _loss(output: Floats, lesson: Lesson) -> tuple[float, Floats]:
    """The loss, and its slope in each output. Margins far off, as past a jump, count little."""
    errors = lesson.trust * (output - lesson.margins)
    errors *= lesson.bounds * errors <= 0
    growth = 1 + errors**2 / _OUTLIER
    wrong = -lesson.sides * output
    odds = np.exp(-np.minimum(np.abs(wrong), 30))
    losses = _OUTLIER / 2 * np.log(growth) + np.maximum(wrong, 0) + np.log1p(odds)
    slopes = lesson.trust * errors / growth - lesson.sides * np.where(wrong > 0, 1, odds) / (
        1 + odds
    )
    return float(losses.sum(dtype=float)), slopes
