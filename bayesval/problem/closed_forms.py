"""The commonest distributions as formulas of a standard normal, which need no `scipy.stats`."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesval.stats.arrays import Array, Floats


def _scale(value: Array) -> Array:
    """Zero is allowed, so that a noise level can be held at zero."""
    return np.where((value >= 0) & (value < np.inf), value, np.nan)


def _normal(u: Floats, mu: Array, sigma: Array) -> Floats:
    x: Floats = _scale(sigma) * u
    x += mu  # in place: on a large batch, a new array costs more than the sum
    return x


def _lognormal(u: Floats, mu: Array, sigma: Array) -> Floats:
    x = _normal(u, mu, sigma)
    return np.exp(x, out=x)


def _uniform(u: Floats, a: Array, b: Array) -> Floats:
    step = _scale(b - a) * special.ndtr(-np.abs(u))
    return np.asarray(np.where(u < 0, a + step, b - step))


CLOSED_FORMS: dict[str, Callable[..., Floats]] = {
    "normal": _normal,
    "lognormal": _lognormal,
    "uniform": _uniform,
    "exponential": lambda u, scale: -_scale(scale) * special.log_ndtr(-u),
    "gumbel": lambda u, mu, beta: mu - _scale(beta) * np.log(-special.log_ndtr(u)),
}
