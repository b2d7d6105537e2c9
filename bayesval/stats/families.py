"""The posterior of a risk from Markov chains, whose only independent units are their ancestors."""

import numpy as np
from scipy import special

from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.weights import DRAWS, effective_size

FEWEST_FAMILIES = 3.0


def family_draws(families: Floats, rng: np.random.Generator, size: int = DRAWS) -> Floats:
    """Draws of a risk that is the sum of `families`, one term for each first-level ancestor.

    With F effective families, log p is centred on the estimate with the scale √log(1 + 1/(F - 1)),
    and its 95% interval is that of Student's t with F - 1 degrees of freedom. Its shape is normal,
    since under a t's tails p would have no mean.
    """
    count = max(effective_size(np.log(families)), 1.5)
    inflation = special.stdtrit(max(count - 1, 2.0), 0.975) / special.ndtri(0.975)
    spread = inflation * np.sqrt(np.log1p(1 / (count - 1)))
    scores = special.ndtri((rng.permutation(size) + 0.5) / size)
    draws: Floats = np.minimum(families.sum() * np.exp(spread * scores), 1.0)
    return draws


def family_findings(families: Floats) -> tuple[Finding, ...]:
    count = effective_size(np.log(families))
    if count >= FEWEST_FAMILIES:
        return ()
    message = (
        f"The failures descend from {count:.1f} effective first-level rollouts, too few to "
        "measure the error by; the interval is wide, and may still be too narrow."
    )
    remedy = "Raise the budget."
    return (Finding("few_families", Severity.CRITICAL, message, remedy, count, FEWEST_FAMILIES),)
