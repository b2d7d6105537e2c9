"""Quantiles and equal-tailed intervals of posterior draws."""

from numbers import Real

import numpy as np

from bayesval.errors import InputError
from bayesval.stats.arrays import Floats


def checked_probability(name: str, value: object) -> float:
    """`value` as a float strictly between 0 and 1, or an error that names the argument."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, not {value!r}.")
    return float(value)


def quantile(draws: Floats, q: float) -> float:
    # Interpolating next to an infinite draw, such as a goal never reached, would give NaN.
    if np.isinf(draws).any():
        return float(np.quantile(draws, q, method="inverted_cdf"))
    return float(np.quantile(draws, q))


def interval(draws: Floats, prob: float = 0.95) -> tuple[float, float]:
    return quantile(draws, (1 - prob) / 2), quantile(draws, (1 + prob) / 2)
