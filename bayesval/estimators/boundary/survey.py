"""Spend rollouts where the boundary is in doubt, refitting the surface after each round."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import spatial

from bayesval.estimators.boundary.basis import Basis
from bayesval.estimators.boundary.nearest import Geometry, nearest_unsafe
from bayesval.estimators.boundary.surface import Paths, Surface, fit_flags, fit_means
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.designs import local_lows, spread

MOST_SITES = 1000
"""A larger budget repeats rollouts at each site, so that fitting costs no more."""
FIRST_SHARE, ROUNDS = 0.25, 8
FAILURES_TO_CALL_SHARP = 8
SURE = 2.5
"""The slack, in posterior standard deviations, from which a point counts as surely safe."""


@dataclass(frozen=True)
class Probe:
    """What can be asked of the simulator."""

    run: Callable[[Floats, int], tuple[Floats, Floats]]
    """Points and repeats, to outcomes (n, repeats) and how near each point came to failing."""
    reliability: float | None
    """Outcomes are 0 or 1 and their mean must reach this; or, if None, their mean must reach 0."""
    may_be_noisy: bool


@dataclass(frozen=True)
class Survey:
    points: Floats
    outcomes: Floats
    closeness: Floats
    surface: Surface
    of_flags: bool = False
    sharp: bool = False
    """The outcomes are flags that the conditions alone decide."""

    @property
    def known_unsafe(self) -> Flags:
        """Without noise one failure settles its site, whatever the surface makes of it."""
        return np.asarray(self.sharp & (self.outcomes[:, 0] == 0))

    def paths(self, draws: int, rng: np.random.Generator) -> Paths:
        clean = (self.outcomes == 1).all(axis=1) & (self.surface.sureness(self.points) > 2)
        return self.surface.paths(draws, rng, self.points[clean] if self.of_flags else None)

    @property
    def suspects(self) -> Floats:
        """The sites that are not surely safe."""
        return self.points[self.known_unsafe | (self.surface.sureness(self.points) < SURE)]


def survey(probe: Probe, geometry: Geometry, budget: int, rng: np.random.Generator) -> Survey:
    # Two rollouts at a site are what shows whether the outcome is random.
    repeats = max(-(-budget // MOST_SITES), 1 + (budget >= 300))
    sites = budget // repeats
    first = _even(max(int(FIRST_SHARE * sites), min(sites, 10 * geometry.dim)), geometry.dim, rng)
    corners = rng.permutation(geometry.corners)[: len(first) // 4]
    first[: 1 + len(corners)] = [geometry.nominal, *corners]
    points = geometry.snap(first)
    found = _fit(probe, points, *probe.run(points, repeats), None)
    for rounds_left in range(ROUNDS, 0, -1):
        if count := (sites - len(found.points)) // rounds_left:
            points = geometry.snap(np.clip(_next_sites(found, geometry, count, rng), 0, 1))
            outcomes, closeness = probe.run(points, repeats)
            found = _fit(
                probe,
                np.vstack([found.points, points]),
                np.vstack([found.outcomes, outcomes]),
                np.r_[found.closeness, closeness],
                found,
            )
    return found


def _even(count: int, dim: int, rng: np.random.Generator) -> Floats:
    """Evenly spread points, some of them on the faces, where the surface is least tied down."""
    return np.clip((spread(count, dim, rng) - 0.5) * (1 + 0.2 / dim) + 0.5, 0, 1)


def _fit(
    probe: Probe, points: Floats, outcomes: Floats, closeness: Floats, earlier: Survey | None
) -> Survey:
    relevance: Floats = np.ones(len(points))
    stretch: Floats = np.ones(points.shape[1])
    means, repeats = outcomes.mean(axis=1), outcomes.shape[1]
    if earlier:
        sureness = earlier.surface.sureness(points)
        fell_short = means < (probe.reliability or 0)
        in_doubt = (np.abs(sureness) < 3) | (fell_short & (sureness > 0))
        relevance = np.where(in_doubt, 1.0, 0.02)
        stretch = _steepness(earlier.surface, points[in_doubt] if in_doubt.any() else points)
    basis = Basis.around(points, relevance, stretch)
    if probe.reliability is None:
        return Survey(points, outcomes, closeness, fit_means(basis, points, means))
    tested = repeats > 1 and (means == 0).sum() >= FAILURES_TO_CALL_SHARP
    sharp = bool(np.isin(means, (0, 1)).all() and (tested or not probe.may_be_noisy))
    # Margins that take few values are only the flags again, and would count them twice.
    finite = np.isfinite(closeness)
    guided = not sharp and len(np.unique(closeness[finite])) > max(len(points) / 2, 10)
    surface = fit_flags(
        basis,
        points,
        outcomes.sum(axis=1),
        repeats,
        None if sharp else probe.reliability,
        earlier.surface if earlier and earlier.sharp == sharp else None,
        fit_means(basis, points[finite], closeness[finite]) if guided else None,
    )
    return Survey(points, outcomes, closeness, surface, of_flags=True, sharp=sharp)


def _steepness(surface: Surface, points: Floats) -> Floats:
    """How fast the slack changes along each axis. No axis is ever ruled out."""
    steps = 0.02 * np.eye(points.shape[1])
    rises = [surface.slack(points + step)[0] - surface.slack(points - step)[0] for step in steps]
    slopes = np.sqrt(np.mean(np.square(rises), axis=1))
    return np.asarray(0.2 + slopes / (slopes.max() or 1))


def _next_sites(found: Survey, geometry: Geometry, count: int, rng: np.random.Generator) -> Floats:
    """Near the margin's end, near close calls, along the boundary, and a few anywhere."""
    paths = found.surface.paths(max(count // 4, 1), rng)
    distances, nearest = nearest_unsafe(paths, geometry, found.suspects, 24, rng)
    # Extrapolation is weakest at the corners, and doubt there would cut the safe box short.
    corners = found.surface.sureness(geometry.corners)
    chosen = [
        rng.permutation(geometry.corners[(corners > 1) & (corners < SURE + 1)])[: count // 12],
        nearest[np.isfinite(distances) & (distances > 0)][: count // 4],
        _near_close_calls(found, count // (8 if len(found.suspects) > count else 3), rng),
        rng.random((count // 12, geometry.dim)),
    ]
    return np.vstack([*chosen, _in_doubt(found, geometry, count - sum(map(len, chosen)), rng)])


def _near_close_calls(found: Survey, count: int, rng: np.random.Generator) -> Floats:
    """Sites that came nearer to failing than their neighbours may lie beside an unseen island."""
    dim = found.points.shape[1]
    dips = local_lows(found.points, found.closeness, 4 * dim)
    dips = dips[found.surface.sureness(found.points[dips]) > 0][:3]
    if not dips.size:
        return np.zeros((0, dim))
    centres = found.points[dips[np.minimum(rng.geometric(0.7, count), len(dips)) - 1]]
    spacing = spatial.KDTree(found.points).query(centres, [min(2 + dim, len(found.points))])[0]
    return np.asarray(centres + spacing * rng.standard_normal((count, dim)) / dim**0.5)


def _in_doubt(found: Survey, geometry: Geometry, count: int, rng: np.random.Generator) -> Floats:
    surface = found.surface
    pool = geometry.snap(_even(max(1024, 4 * count), geometry.dim, rng))
    # A failure says more than a success, so noisy flags are also tried a little over the edge.
    lean = 0.4 * surface.level
    known = np.vstack([pool, found.points])
    good = surface.slack(known)[0] > 0
    if good.any() and not good.all():
        # An even pool seldom hits a thin band, so bisect across the edge from both of its sides.
        sides = known[good], known[~good]
        starts = [side[rng.integers(len(side), size=count)] for side in sides]
        ends = [
            side[spatial.KDTree(side).query(start + 0.1 * rng.standard_normal(start.shape))[1]]
            for side, start in zip(sides[::-1], starts, strict=True)
        ]
        inner, outer = np.vstack([starts[0], ends[1]]), np.vstack([ends[0], starts[1]])
        offsets = rng.standard_normal(len(inner))
        for _ in range(12):
            middle = (inner + outer) / 2
            slack, deviation = surface.slack(middle)
            passes = (slack > deviation * offsets)[:, None]
            inner, outer = np.where(passes, middle, inner), np.where(passes, outer, middle)
        pool = np.vstack([pool, inner])
    slack, deviation = surface.slack(pool)
    merit = np.log(deviation) - (slack + lean) ** 2 / (2 * (deviation**2 + lean**2))
    return pool[np.argsort(-merit - rng.gumbel(size=len(pool)))[:count]]
