"""A box that the surface is sure of, and its test on fresh rollouts."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from bayesval.estimators.boundary.nearest import Geometry
from bayesval.estimators.boundary.survey import Probe, Survey, extended
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.designs import spread
from bayesval.stats.statistics import Bootstrap

type Status = Literal["confirmed", "unconfirmed", "refuted"]

DOUBT = 0.01
"""The most posterior probability of being unsafe that any point of the box may have."""
WEAKEST_SHARE = 0.25


@dataclass(frozen=True)
class Confirmation:
    status: Status
    rollouts: int
    mean: float
    """The mean outcome of them all."""


def grow(found: Survey, geometry: Geometry, rng: np.random.Generator) -> Floats | None:
    """(low, high) corners of a box that no face of can move out, or None if nowhere is sure.

    It grows from the nominal point, or from the surest site if that is in doubt.
    """
    paths, seeds = found.paths(1000, rng), np.vstack([geometry.nominal, found.points])

    def is_sure(points: Floats) -> Flags:
        return np.asarray((paths(points) < 0).mean(axis=1) <= DOUBT)

    sure = is_sure(seeds) & ~np.r_[False, found.known_unsafe]
    if not sure.any():
        return None
    seed = seeds[0] if sure[0] else seeds[sure][found.surface.sureness(seeds[sure]).argmax()]
    doubtful, pattern = seeds[~sure], _pattern(geometry, rng)

    def holds(box: Floats) -> bool:
        if ((box[0] <= doubtful) & (doubtful <= box[1])).all(axis=1).any():
            return False
        return bool(is_sure(_within(box, pattern, geometry)).all())

    box = np.array([seed, seed])
    steps = np.outer([-1, 1], np.minimum(geometry.lengths.min() / geometry.lengths * 4, 1)) / 20
    while (moving := np.argwhere(np.abs(steps) > 1e-3)).size:
        for face in map(tuple, moving):
            wider = box.copy()
            wider[face] = np.clip(box[face] + steps[face], 0, 1)
            if wider[face] != box[face] and holds(wider):
                box = wider
            else:
                steps[face] /= 2
    return geometry.snap(box)


def confirm(
    box: Floats,
    found: Survey,
    probe: Probe,
    geometry: Geometry,
    rollouts: int,
    rng: np.random.Generator,
) -> tuple[Confirmation, Survey]:
    """Test a box on fresh rollouts, which then join the survey.

    They must show that it meets the requirement on average, with 95% probability, and must not
    show that its weakest points miss it. If they do, the surface was too sure, and is loosened.
    """
    probes, sites = _within(box, _pattern(geometry, rng), geometry), rollouts // found.repeats
    weakest = probes[np.argsort(found.surface.sureness(probes))[:4]]
    focused = max(int(WEAKEST_SHARE * sites), 1)
    anywhere = _within(box, spread(sites - focused, geometry.dim, rng), geometry)
    points = np.vstack([np.resize(weakest, (focused, geometry.dim)), anywhere])
    after = extended(found, probe, points)
    outcomes = after.outcomes[-sites:].ravel()
    at_weakest, elsewhere = np.split(outcomes, [focused * found.repeats])

    def prob_meets(part: Floats) -> float:
        if probe.reliability is None:
            return float((Bootstrap(len(part), rng).sample(part).mean().draws >= 0).mean())
        return float(special.betaincc(part.sum() + 1, (1 - part).sum() + 1, probe.reliability))

    status: Status = "confirmed" if prob_meets(elsewhere) >= 0.95 else "unconfirmed"
    if found.sharp:
        status = "confirmed" if outcomes.all() else "refuted"
    elif at_weakest.mean() < (probe.reliability or 0) and prob_meets(at_weakest) < 0.05:
        status = "refuted"
        doubt = 2 * float(after.surface.slack(weakest)[1].max())
        after = replace(after, surface=after.surface.loosened(doubt))
    return Confirmation(status, len(outcomes), float(outcomes.mean())), after


def _pattern(geometry: Geometry, rng: np.random.Generator) -> Floats:
    """Points of a unit box: its corners, and many on its edges and faces as well as inside."""
    return np.vstack([geometry.corners, np.clip(2 * spread(256, geometry.dim, rng) - 0.5, 0, 1)])


def _within(box: Floats, pattern: Floats, geometry: Geometry) -> Floats:
    return geometry.snap(box[0] + pattern * (box[1] - box[0]))
