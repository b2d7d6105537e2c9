"""The nearest unsafe point to a nominal one, under each posterior surface."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from bayesval.estimators.boundary.surface import Paths
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.designs import spread


@dataclass(frozen=True)
class Geometry:
    """The unit cube as the user measures it."""

    nominal: Floats
    lengths: Floats
    """The length of each of the cube's edges, in the margin's units."""
    snap: Callable[[Floats], Floats]
    """Moves points to the nearest that can be simulated, where some axes hold only integers."""
    discrete: Flags

    @property
    def dim(self) -> int:
        return len(self.nominal)

    @property
    def corners(self) -> Floats:
        return np.array(list(product((0.0, 1.0), repeat=self.dim)))

    def distance(self, points: Floats) -> Floats:
        return np.asarray(np.linalg.norm((points - self.nominal) * self.lengths, axis=-1))


def nearest_unsafe(
    paths: Paths, geometry: Geometry, suspects: Floats, rays: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each surface's distance (infinite if it is safe throughout) and point.

    Rays go out in every direction and through `suspects`, near ones most, so that a small unsafe
    island is not stepped over. Ever narrower bundles then follow the nearest crossings.
    """
    start, dim = geometry.nominal, geometry.dim
    headings = special.ndtri(spread(rays, dim, rng).clip(1e-9, 1 - 1e-9)) / geometry.lengths
    to_face = (np.where(headings > 0, 1 - start, -start) / headings).min(axis=1, keepdims=True)
    ranks = np.unique(np.geomspace(1, max(len(suspects), 1), rays).astype(int))[: len(suspects)]
    close = suspects[np.argsort(geometry.distance(suspects))[ranks - 1]]
    ends = np.vstack([start + to_face * headings, geometry.corners, close])
    distances, points = _crossings(paths, geometry, ends, np.linspace(0, 1, 13), exact=False)

    for width in np.geomspace(0.3, 0.01, 3 + dim).tolist():
        if not (found := np.flatnonzero(np.isfinite(distances) & (distances > 0))).size:
            break
        anchors = rng.choice(found, rays)
        jitter = rng.standard_normal((rays, dim)) / (geometry.lengths * dim**0.5)
        ends = np.clip(points[anchors] + width * distances[anchors, None] * jitter, 0, 1)
        low, middle, high = np.quantile(distances[found], [0.01, 0.5, 0.99])
        steps = 1 + max(2 * width, (high - low) / middle) * np.linspace(-1, 1, 7)
        # Interpolation can fall short of the edge, so it waits until the steps are small.
        closer, there = _crossings(paths, geometry, ends, steps.clip(0), exact=width < 0.04)
        points = np.where((closer < distances)[:, None], there, points)
        distances = np.minimum(closer, distances)
    return distances, points


def _crossings(
    paths: Paths, geometry: Geometry, ends: Floats, steps: Floats, *, exact: bool
) -> tuple[Floats, Floats]:
    start = geometry.nominal
    along = geometry.snap(np.clip(start + steps[:, None, None] * (ends - start), 0, 1))
    slack = paths(along.reshape(-1, geometry.dim)).reshape(len(steps), len(ends), -1)
    after = (slack < 0).argmax(axis=0)
    before = np.maximum(after - 1, 0)
    ray, draw = np.ogrid[: len(ends), : slack.shape[2]]
    outside, inside = slack[after, ray, draw], slack[before, ray, draw]
    points = along[after, ray]
    if exact:
        back = np.divide(outside, outside - inside, out=np.zeros(after.shape), where=after > 0)
        points = points + back[..., None] * (along[before, ray] - points) * ~geometry.discrete
    distances = np.where(outside < 0, geometry.distance(points), np.inf)
    return distances.min(axis=0), points[distances.argmin(axis=0), draw[0]]
