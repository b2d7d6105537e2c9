"""Keep a bounded sample of the rollouts, however many were run."""

from dataclasses import replace

import numpy as np

from bayesval.estimators.interface import Sample
from bayesval.stats.weights import thin

MOST_FAILURES = 5000
MOST_SAFE = 2000
MOST_VALUES = 1_000_000


def capacity(dim: int) -> dict[bool, int]:
    """How many failed (True) and safe (False) rollouts of `dim` inputs a result keeps."""
    room = max(MOST_VALUES // max(dim, 1), 200)
    return {True: min(MOST_FAILURES, room), False: min(MOST_SAFE, room)}


def thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """An unbiased sample of bounded size. Failures are thinned apart, so rare ones all stay."""
    kept, log_weights = [], []
    for failed, room in capacity(sample.u.shape[1]).items():
        rows = np.flatnonzero(sample.failed == failed)
        chosen, raised = thin(sample.log_weights[rows], room, rng)
        kept.append(rows[chosen])
        log_weights.append(raised)
    return replace(sample[np.concatenate(kept)], log_weights=np.concatenate(log_weights))


def scaled(sample: Sample, factor: float) -> Sample:
    """The same rollouts with every weight multiplied by `factor`."""
    return replace(sample, log_weights=sample.log_weights + np.log(factor))
