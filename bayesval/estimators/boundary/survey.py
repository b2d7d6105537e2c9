"""Spend rollouts where the boundary is in doubt, refitting the surface after each round."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import spatial, special, stats

from bayesval.estimators.boundary.basis import Basis
from bayesval.estimators.boundary.nearest import Geometry, nearest_unsafe
from bayesval.estimators.boundary.surface import Paths, Surface, fit_flags, fit_means
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.designs import local_lows, spread
from bayesval.stats.field_effect import FieldEffect

MOST_SITES = 1000
"""A larger budget repeats rollouts at each site, so that fitting costs no more."""
FIRST_SHARE, ROUNDS = 0.25, 8
FAILURES_TO_CALL_SHARP = 8
CLIFFS, PAST_A_CLIFF = 12, 0.9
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
    field: Callable[[], FieldEffect | None] = lambda: None
    """With a fitted environment, the posterior draws of all that `run` has run."""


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
    def repeats(self) -> int:
        return int(self.outcomes.shape[1])

    @property
    def known_unsafe(self) -> Flags:
        """Without noise one failure settles its site, whatever the surface makes of it."""
        return np.asarray(self.sharp & (self.outcomes[:, 0] == 0))

    def paths(self, draws: int, rng: np.random.Generator) -> Paths:
        clean = (self.outcomes == 1).all(axis=1) & (self.surface.sureness(self.points) > 2)
        return self.surface.paths(draws, rng, self.points[clean] if self.of_flags else None)

    def leeway(self, draws: int, rng: np.random.Generator) -> Floats:
        """Slack to add to each of `paths`, where the edge may be a sheer cliff.

        A probit must start to fall before a cliff does. So the sites between its edge and its
        midpoint weigh it against cliffs at each place between the two.
        """
        level, slack = self.surface.level, self.surface.slack(self.points)[0]
        past = (-level < slack) & (slack < 0)
        shifts = np.linspace(0, level, 1 + CLIFFS)
        rates = np.where(slack[past] + shifts[:, None] > 0, special.ndtr(-level), PAST_A_CLIFF)
        rates[0] = special.ndtr(-level - slack[past])
        fits = stats.binom.logpmf((self.outcomes[past] == 0).sum(axis=1), self.repeats, rates)
        prior = np.log(np.r_[2 * CLIFFS, np.ones(CLIFFS)])
        return rng.choice(shifts, draws, p=special.softmax(prior + fits.sum(axis=1)))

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
            found = extended(found, probe, points)
    return found


def extended(found: Survey, probe: Probe, points: Floats) -> Survey:
    """The survey with more sites, and its surface fitted anew."""
    outcomes, closeness = probe.run(points, found.repeats)
    return _fit(
        probe,
        np.vstack([found.points, points]),
        np.vstack([found.outcomes, outcomes]),
        np.r_[found.closeness, closeness],
        found,
    )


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
        outlier = float(outcomes.var(axis=1).max()) / max(repeats - 1, 1)
        surface = fit_means(basis, points, means, outlier)
        return _for_each_draw(Survey(points, outcomes, closeness, surface), probe.field())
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
    found = Survey(points, outcomes, closeness, surface, of_flags=True, sharp=sharp)
    return _for_each_draw(found, probe.field())


def _for_each_draw(found: Survey, field: FieldEffect | None) -> Survey:
    """The fit is of the mean over a fitted environment's posterior draws. Make it of any one."""
    if field is None or found.sharp:
        return found
    surface = found.surface
    latent = surface.slack(found.points)[0][:, None] + surface.level
    if not found.of_flags:
        slopes = field.slopes((found.outcomes - latent).ravel() / found.outcomes.size)
        return replace(found, surface=surface.loosened(float(np.linalg.norm(slopes))))
    # One scoring step of a probit regression, in which a stray failure has no undue pull.
    latent = latent.clip(-3, 3)
    chance, density = special.ndtr(latent), stats.norm.pdf(latent)
    pull = density / (chance * (1 - chance))
    influence = (found.outcomes - chance) * pull / (found.repeats * (pull * density).sum())
    effect = min(float(np.linalg.norm(field.slopes(influence.ravel()))), 0.99)
    level = surface.level * np.sqrt(1 - effect**2)
    return replace(found, surface=replace(surface.loosened(effect), level=level))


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
