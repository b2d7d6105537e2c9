"""Why it fails: which inputs failures distort, and the separate places where they gather.

Both work on standard-normal scores, in which the environment is a unit sphere, so neither depends
on any variable's name or unit. Failures come as distinct rows, with shares that sum to one.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.weights import resample

MOST_DIRECTIONS = 4
SMALLEST_MODE = 0.01
VALLEY = 0.5
"""Two peaks are separate modes if the density between them falls below this share of the lower."""


def distortion(scores: Floats, shares: Floats, independent: float) -> float:
    """The squared shift of a variable's scores in failures, plus the variance added or removed.

    Each is summed over the variable's columns, less what a sample of `independent` failures would
    show by chance. A two-sided effect is all variance. For a linear margin the result is
    proportional to the squared direction cosine of first-order reliability.
    """
    columns = scores.shape[1]
    mean = shares @ scores
    shift = float(mean @ mean)
    variance = float(shares @ (scores**2).sum(axis=1)) - shift
    chance_shift = min(variance / independent, shift)
    added = variance + chance_shift - columns
    beyond_chance = max(abs(added) - 2 * np.sqrt(2 * columns / independent), 0.0)
    return float(shift - chance_shift + beyond_chance)


def find_modes(scores: Floats, shares: Floats, independent: float) -> tuple[Ints, Ints]:
    """Each failure's mode, numbered by falling share, and for each mode its most central failure.

    Modes are the peaks of the failures' density that a valley separates, found by mean shift along
    the few directions in which failures stand out. A curved boundary is therefore one mode.
    """
    points = scores @ _telling_directions(scores, shares, independent)
    bandwidth = 0.5 + 0.1 * points.shape[1]
    rng, log_shares = np.random.default_rng(0), np.log(shares + 1e-300)
    cloud = points[resample(log_shares, 2000, rng)] / bandwidth
    starts = peaks = cloud[:150]
    for _ in range(15):
        kernel = _kernel(peaks, cloud)
        peaks = kernel @ cloud / kernel.sum(axis=1, keepdims=True)
    _, first, peak_of_start = np.unique(peaks.round(), True, True, axis=0)
    mode_of_start = _joined(peaks[first], cloud)[peak_of_start]

    distances = _squared_distances(points / bandwidth, starts)
    labels = mode_of_start[distances.argmin(axis=1)]
    sizes = np.bincount(labels, shares, minlength=mode_of_start.max() + 1)
    # A few stray failures are the far edge of some mode, not evidence of another.
    real = (sizes >= SMALLEST_MODE) & (np.bincount(labels, minlength=len(sizes)) >= 3)
    real[sizes.argmax()] = True
    labels = mode_of_start[np.where(real[mode_of_start], distances, np.inf).argmin(axis=1)]
    order = np.argsort(-np.bincount(labels, shares))[: real.sum()]
    labels = (labels[:, None] == order).argmax(axis=1)
    lengths = (scores**2).sum(axis=1)
    likeliest = [np.where(labels == mode, lengths, np.inf).argmin() for mode in range(len(order))]
    return labels, np.array(likeliest)


def _telling_directions(scores: Floats, shares: Floats, independent: float) -> Floats:
    """As columns, the directions in which failures lie further out than chance would put them."""
    rooted = scores * np.sqrt(shares)[:, None]
    moments, directions = np.linalg.eigh(rooted.T @ rooted)
    by_chance = 1.3 * (1 + np.sqrt(scores.shape[1] / independent)) ** 2
    count = np.clip((moments > by_chance).sum(), 1, MOST_DIRECTIONS)
    return directions[:, -count:]


def _joined(peaks: Floats, cloud: Floats) -> Ints:
    """One label for all the peaks that are linked by lines without a valley."""
    one, other = np.triu_indices(len(peaks), 1)
    along = np.linspace(0, 1, 9)[:, None, None]
    lines = (1 - along) * peaks[one] + along * peaks[other]
    density = np.array([_kernel(step, cloud).sum(axis=1) for step in lines])
    linked = np.eye(len(peaks), dtype=bool)
    linked[one, other] = density.min(axis=0) > VALLEY * np.minimum(density[0], density[-1])
    labels: Ints = connected_components(linked, directed=False)[1]
    return labels


def _kernel(points: Floats, cloud: Floats) -> Floats:
    return np.exp(-np.minimum(_squared_distances(points, cloud), 200) / 2)


def _squared_distances(a: Floats, b: Floats) -> Floats:
    squares: Floats = (a**2).sum(axis=1)[:, None] - 2 * a @ b.T + (b**2).sum(axis=1)
    return squares
