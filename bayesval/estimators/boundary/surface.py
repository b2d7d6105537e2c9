"""The posterior of the slack: by how much a policy beats its requirement, at any conditions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from bayesval.estimators.boundary.basis import CONSTANT, LINEAR, Basis
from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.designs import neighbours

type Paths = Callable[[Floats], Floats]
"""Points (n, dim) to the slack there (n, draws), each column one whole posterior surface."""

SHARPNESS = 100.0
"""For outcomes with no noise: how far a typical slack exceeds the width of the probit's step."""


@dataclass(frozen=True)
class Surface:
    """A latent function; the slack is its excess over `level`, and is negative where unsafe."""

    basis: Basis
    weights: Floats
    root: Floats
    """The weights' posterior covariance is root @ root.T."""
    amplitudes: Floats
    level: float

    def slack(self, points: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and standard deviation."""
        features, left_out = self.basis(points)
        variance = ((features @ self.root) ** 2).sum(axis=1) + (self.amplitudes[-1] * left_out) ** 2
        return features @ self.weights - self.level, np.sqrt(variance)

    def sureness(self, points: Floats) -> Floats:
        """The slack in posterior standard deviations."""
        return np.asarray(np.divide(*self.slack(points)))

    def loosened(self, deviation: float) -> "Surface":
        """With this much more doubt about its height, the same at every point."""
        constant = deviation * (self.basis.groups == CONSTANT)
        return replace(self, root=np.column_stack([self.root, constant]))

    def paths(self, draws: int, rng: np.random.Generator, clean: Floats | None = None) -> Paths:
        """Posterior surfaces; given `clean` sites, those that do not expect failure at them.

        The true posterior is cut off below wherever rollouts succeeded. Its Gaussian stand-in is
        not, and would dream up unsafe islands in the midst of successes.
        """
        tried = draws if clean is None else 2 * draws
        weights = self.weights[:, None] + self.root @ rng.standard_normal(
            (self.root.shape[1], tried)
        )
        # What the features leave out moves as one, as white noise would bias every minimum.
        weights = np.vstack([weights, self.amplitudes[-1] * rng.standard_normal(tried)])
        if clean is not None:
            contradicted = (np.column_stack(self.basis(clean)) @ weights < 0).any(axis=0)
            weights = weights[:, np.argsort(contradicted, kind="stable")[:draws]]
        return lambda points: np.column_stack(self.basis(points)) @ weights - self.level


def fit_flags(
    basis: Basis,
    points: Floats,
    successes: Floats,
    trials: int,
    reliability: float | None,
    earlier: Surface | None,
    guide: Surface | None,
) -> Surface:
    """Probit regression by expectation propagation; `reliability` is None if there is no noise.

    A Laplace approximation would do badly just here, where nearly every outcome is a success.
    A background rate of failure, up to half of what is allowed, is learned alongside; otherwise
    each stray failure would need a dent in the surface of its own.
    `guide` is a fit of the rule's margins on the same basis. It lends its shape as one more
    feature, which counts only as far as the flags bear it out.
    """
    counts = np.r_[successes, trials - successes]
    seen = counts > 0
    signs, counts = np.repeat([1.0, -1.0], len(points))[seen], counts[seen]
    points = np.vstack([points, points])[seen]
    features, floor = basis(points)[0], SHARPNESS if reliability is None else 1.0
    groups = basis.groups
    if guide:
        size = float(np.std(features @ guide.weights)) or 1.0
        features = np.column_stack([features, features @ guide.weights / size])
        groups = np.r_[groups, LINEAR]
    amplitudes: Floats = np.full(4, 3 * floor)
    mean: Floats = np.zeros(len(points))
    variance: Floats = np.full(len(points), floor**2)
    if earlier:
        amplitudes, (mean, deviation) = earlier.amplitudes, earlier.slack(points)
        mean, variance = mean + earlier.level, deviation**2

    most_background = 0.0 if reliability is None else (1 - reliability) / 2
    background = most_background / 2
    precision, shift, _ = _probit_sites(signs, mean, variance, background)
    for _ in range(25):
        weights, root, amplitudes = _solve(
            groups, features, counts * precision, counts * shift, amplitudes, floor
        )
        mean, variance = features @ weights, ((features @ root) ** 2).sum(axis=1)
        without = variance / np.maximum(1 - variance * precision, 1e-3)
        mean += without * (precision * mean - shift)
        sites = _probit_sites(signs, mean, without, background)
        background = min(float(np.average(sites[2], weights=counts)), most_background)
        precision, shift = (precision + sites[0]) / 2, (shift + sites[1]) / 2
    if guide:
        own_error = weights[-1] / size * guide.root
        root = np.hstack([root[:-1] + np.outer(guide.weights / size, root[-1]), own_error])
        weights = weights[:-1] + weights[-1] / size * guide.weights
    level = 0.0 if reliability is None else float(special.ndtri(reliability / (1 - background)))
    return Surface(basis, weights, root, amplitudes, level)


def fit_means(basis: Basis, points: Floats, slacks: Floats, outlier: float = 0.0) -> Surface:
    """Regression whose noise, taken from nearby leave-one-out errors, may vary over the box.

    `outlier` is the largest squared error known to be noise. Every neighbourhood is given half of
    one: otherwise those that happened to meet no rare disaster would outweigh those that did.
    """
    features, size = basis(points)[0], float(np.sqrt(np.mean(slacks**2))) or 1.0
    near = neighbours(points * basis.stretch, int(np.clip(len(points) // 8, 20, 80)))
    noise, amplitudes = np.full(len(points), (0.3 * size) ** 2), np.full(4, size)
    for _ in range(12):
        floor = float(np.sqrt(np.median(noise)))
        weights, root, amplitudes = _solve(
            basis.groups, features, 1 / noise, slacks / noise, amplitudes, floor
        )
        leverage = ((features @ root) ** 2).sum(axis=1) / noise
        squares = (slacks - features @ weights) ** 2 / np.maximum(1 - leverage, 1e-3)
        noise = (squares[near].sum(axis=1) + outlier / 2) / near.shape[1]
        noise += 0.01 * np.median(squares) + (1e-4 * size) ** 2
    return Surface(basis, weights, root, amplitudes, 0.0)


def _probit_sites(
    signs: Floats, mean: Floats, variance: Floats, background: float
) -> tuple[Floats, Floats, Floats]:
    """The Gaussian factors that move N(mean, variance) as each outcome's likelihood would, and
    the probability that the outcome was a background failure.

    Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), section 3.6.
    """
    spread = np.sqrt(1 + variance)
    z = signs * mean / spread
    explained = np.maximum((1 - background) * special.ndtr(z), 1e-300)
    stray = np.where(signs < 0, background / (background + explained), 0.0)
    hazard = (1 - stray) * np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
    curvature = np.clip(hazard * (z + hazard), 0, 1) / spread**2
    precision = curvature / (1 - variance * curvature)
    shift = precision * mean + signs * hazard / spread * (1 + precision * variance)
    return precision, shift, stray


def _solve(
    groups: Ints,
    features: Floats,
    precision: Floats,
    shift: Floats,
    amplitudes: Floats,
    floor: float,
) -> tuple[Floats, Floats, Floats]:
    """The weights' posterior, and amplitudes one step nearer to those of greatest evidence.

    The step is MacKay's (1992), with one imagined weight of size `floor` in each group, so that
    the surface never becomes certain that it is flat.
    """
    prior = amplitudes[groups]
    scaled = features * prior * np.sqrt(precision)[:, None]
    upper = linalg.cholesky(scaled.T @ scaled + np.eye(len(prior)), check_finite=False)
    inverse = linalg.lapack.dtrtri(upper)[0]
    root = prior[:, None] * inverse
    weights = root @ (root.T @ (features.T @ shift))
    determined = np.bincount(groups, 1 - (inverse**2).sum(axis=1))
    updated = np.sqrt((np.bincount(groups, weights**2) + floor**2) / (determined + 1))
    return weights, root, np.minimum(updated, 1e4 * floor)
