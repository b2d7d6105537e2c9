"""Keep a bounded sample of the rollouts, however many were run."""

from dataclasses import replace

import numpy as np

from bayesval.estimators.interface import Sample
from bayesval.stats.weights import thin

MOST_FAILURES = 5000
MOST_SAFE = 2000
MOST_VALUES = 1_000_000


def thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """An unbiased sample of bounded size. Failures are thinned apart, so rare ones all stay."""
    room = max(MOST_VALUES // max(sample.u.shape[1], 1), 200)
    kept, log_weights = [], []
    for flags, most in ((sample.failed, MOST_FAILURES), (~sample.failed, MOST_SAFE)):
        rows = np.flatnonzero(flags)
        chosen, raised = thin(sample.log_weights[rows], min(most, room), rng)
        kept.append(rows[chosen])
        log_weights.append(raised)
    return replace(sample[np.concatenate(kept)], log_weights=np.concatenate(log_weights))
