"""How many plain rollouts a question needs, under the Beta(1, 1) prior that risks use."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesval.stats.arrays import Floats

MOST_ROLLOUTS = 10**15
"""Beyond this a float no longer tells one count from the next."""


def posterior_quantile(
    failures: Floats | float, trials: Floats | float, q: Floats | float
) -> Floats:
    return np.asarray(special.betaincinv(failures + 1, trials - failures + 1, q))


def precision_after(trials: Floats | float, p: float, prob: float) -> Floats:
    """Half the credible interval over the estimate, once a share `p` of the trials has failed."""
    low, high = (posterior_quantile(p * trials, trials, (1 + s * prob) / 2) for s in (-1, 1))
    return np.asarray((high - low) / 2 * (trials + 2) / (p * trials + 1))


def fewest(suffices: Callable[[float], object]) -> int | None:
    """The smallest count that suffices, or None if that is beyond `MOST_ROLLOUTS`."""
    short, enough = 0, 1
    while not suffices(float(enough)):
        if enough > MOST_ROLLOUTS:
            return None
        short, enough = enough, 2 * enough
    while enough - short > 1:
        middle = (short + enough) // 2
        short, enough = (short, middle) if suffices(float(middle)) else (middle, enough)
    return enough
