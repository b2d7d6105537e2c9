"""From a surveyed surface to what an envelope reports, in the user's own units."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from bayesval.analyses.conditions import Box
from bayesval.estimators.boundary.nearest import Geometry, nearest_unsafe
from bayesval.estimators.boundary.safe_box import confirm, grow
from bayesval.estimators.boundary.surface import Surface
from bayesval.estimators.boundary.survey import Probe, Survey
from bayesval.present import numbers
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity

DRAWS, RAYS = 1000, 96
RAY_ERROR = 5e-4
"""How well the rays pin a distance down, as a share of it."""
SLICE_POINTS = 49
MARGIN_FINDINGS = ("no_edge", "nominal_unsafe", "box_is_nearer", "box_refuted")


@dataclass(frozen=True)
class Margin:
    draws: Floats
    nearest: dict[str, float] | None
    findings: list[Finding]


def named(box: Box, values: Floats) -> dict[str, Any]:
    return dict(zip(box.names, values.tolist(), strict=True))


def margin(found: Survey, box: Box, geometry: Geometry, rng: np.random.Generator) -> Margin:
    paths, leeway = found.paths(DRAWS, rng), found.leeway(DRAWS, rng)
    draws, points = nearest_unsafe(
        lambda at: paths(at) + leeway, geometry, found.suspects, RAYS, rng
    )
    draws = draws * (1 + RAY_ERROR * rng.standard_normal(DRAWS))
    if (failures := found.points[found.known_unsafe]).size:
        closest = failures[geometry.distance(failures).argmin()]
        points[draws > geometry.distance(closest) * (1 + 4 * RAY_ERROR)] = closest
        draws = np.minimum(draws, geometry.distance(closest))
    (reach, face), edged = _reach(box, geometry), np.isfinite(draws)
    if edged.mean() <= 0.5:
        message = (
            f"The box holds no edge, with probability {numbers.belief(1 - edged.mean())}, so the "
            f"margin is at least {numbers.number(reach)}: the distance that it covers."
        )
        note = Finding("no_edge", Severity.NOTE, message, "Widen the ranges to find the edge.")
        return Margin(np.minimum(draws, reach), None, [note])

    draws[~edged] = max(reach, draws[edged].max())
    median, findings = np.median(draws), []
    if median == 0:
        message = (
            f"The nominal point is itself unsafe, with probability "
            f"{numbers.belief(float(np.mean(draws == 0)))}, so the margin is 0."
        )
        findings.append(Finding("nominal_unsafe", Severity.WARNING, message))
    elif reach < 0.99 * median:
        message = (
            f"Nothing was tried with {face}, which is only {numbers.number(reach)} from the "
            "nominal point in the margin's units. The margin holds within the ranges."
        )
        findings.append(Finding("box_is_nearer", Severity.NOTE, message, value=reach))
    # Where two edges are equally near, the mean of their points would lie on neither.
    low, high = np.quantile(draws[edged], [0.25, 0.75], method="nearest")
    typical = points[edged & (low <= draws) & (draws <= high)]
    apart = np.linalg.norm((typical[:, None] - typical) * geometry.lengths, axis=-1)
    nearest = geometry.nominal if median == 0 else typical[apart.sum(axis=1).argmin()]
    return Margin(draws, named(box, box.natural(nearest)), findings)


def _reach(box: Box, geometry: Geometry) -> tuple[float, str]:
    """The distance to the nearest face that has something beyond it to drift to, and what that is.

    A face through the nominal point is taken to say that the parameter drifts one way only.
    """
    gaps = np.abs([geometry.nominal, 1 - geometry.nominal]) * geometry.lengths
    beyond = box.low - box.discrete, box.high + box.discrete
    is_open = np.isfinite([box.rarity(ends)[0] for ends in beyond]) & (gaps > 0)
    is_open |= [[box.space.variables[name].constant for name in box.names]] & (gaps > 0)
    gaps[~is_open] = geometry.distance(geometry.corners).max()
    side, axis = divmod(int(gaps.argmin()), box.dim)
    end = f"above {box.high[axis]:g}" if side else f"below {box.low[axis]:g}"
    return float(gaps.min()), f"{box.names[axis]} {end}"


def safe_box(
    found: Survey,
    probe: Probe,
    box: Box,
    geometry: Geometry,
    rollouts: int,
    rng: np.random.Generator,
) -> tuple[dict[str, Any] | None, Survey]:
    """A box with round ends and what fresh rollouts made of it, and the survey with them."""
    if (corners := grow(found, geometry, rng)) is None:
        return None, found
    ends = box.natural(corners)
    for axis, (low, high) in enumerate(ends.T):
        digits = 2 - int(np.ceil(np.log10((high - low) / 2 or 1)))
        inward = (
            np.round([np.ceil(low * 10.0**digits), np.floor(high * 10.0**digits)]) / 10.0**digits
        )
        if inward[0] <= inward[1] and not box.discrete[axis]:
            ends[:, axis] = np.where(corners[:, axis] == [0, 1], [low, high], inward.round(digits))
    test, found = confirm(box.unit(ends), found, probe, geometry, rollouts, rng)
    return {"ranges": named(box, ends.T + 0.0), **asdict(test)}, found


def findings(found: Survey, box: dict[str, Any] | None) -> list[Finding]:
    notes, more = [], "Raise the budget."
    if (found.surface.sureness(found.points) < 0).all():
        message = "The policy is unsafe everywhere in the box."
        notes.append(Finding("unsafe_everywhere", Severity.WARNING, message))
    elif box is None:
        message = "No part of the box is surely safe, so there is no safe box."
        notes.append(Finding("no_safe_box", Severity.WARNING, message, more))
    elif box["status"] == "unconfirmed":
        message = f"{box['rollouts']:,} fresh rollouts could not confirm a safe box."
        notes.append(Finding("box_unconfirmed", Severity.WARNING, message, more))
    elif box["status"] == "refuted":
        message = (
            "Fresh rollouts fell short in a box that seemed safe, so the map and the margin were "
            "made less sure, and may still be too hopeful."
        )
        notes.append(Finding("box_refuted", Severity.CRITICAL, message, more))
    return notes


def grid(surface: Surface, box: Box, resolution: int) -> xr.Dataset:
    steps = np.linspace(0, 1, resolution)[:, None]
    axes = [np.unique(values) for values in box.natural(steps).T]
    cells = box.unit(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)).reshape(-1, box.dim)
    chunks = np.array_split(cells, 1 + len(cells) // 4096)
    prob = special.ndtr(np.concatenate([surface.sureness(chunk) for chunk in chunks]))
    coords = dict(zip(box.names, axes, strict=True))
    return xr.Dataset({"prob_acceptable": (list(coords), prob.reshape(*map(len, axes)))}, coords)


def slices(surface: Surface, box: Box, geometry: Geometry) -> xr.Dataset:
    """Each pair of parameters with the others at nominal; for one parameter, a single row."""
    pairs = list(combinations(range(box.dim), 2)) or [(0, 0)]
    columns = np.linspace(0, 1, SLICE_POINTS if box.dim > 1 else 401)
    rows = columns if box.dim > 1 else columns[:1]
    points = np.tile(geometry.nominal, (len(pairs), len(rows), len(columns), 1))
    for plane, (x, y) in zip(points, pairs, strict=True):
        plane[..., y] = rows[:, None]
        plane[..., x] = columns
    flat = box.snap(points.reshape(-1, box.dim))
    slack, deviation = (part.reshape(points.shape[:3]) for part in surface.slack(flat))
    layers = {
        "prob_acceptable": special.ndtr(slack / deviation),
        "slack": slack,
        "slack_low": slack + special.ndtri(0.025) * deviation,
        "slack_high": slack + special.ndtri(0.975) * deviation,
    }
    x, y = np.array(box.names)[np.transpose(pairs)]
    return xr.Dataset(
        {name: (("pair", "row", "column"), layer) for name, layer in layers.items()},
        {"x": ("pair", x), "y": ("pair", y)},
    )


def sites(found: Survey, box: Box) -> xr.Dataset:
    """Where the rollouts went. An outcome is the share of successes, or the metric's slack."""
    return xr.Dataset(
        {
            "point": (("site", "parameter"), box.natural(found.points)),
            "outcome": ("site", found.outcomes.mean(axis=1)),
        },
        {"parameter": list(box.names)},
        {"repeats": found.repeats},
    )
