"""Searching a box of parameters, scaled to [0, 1], for a Pareto front."""

import itertools

import numpy as np
from scipy.stats import qmc

from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.dominance import layers, normalised, spread_out

FEWEST_PARENTS = 4


def first_points(dim: int, count: int, rng: np.random.Generator) -> Floats:
    """Spread evenly, with the corners where they are few, since fronts often end there."""
    corners = list(itertools.product((0.0, 1.0), repeat=dim)) if 2**dim <= count / 3 else []
    inside = qmc.Halton(dim, rng=rng).random(count - len(corners))
    return np.vstack([np.reshape(corners, (-1, dim)), inside])


def offspring(
    points: Floats, costs: Floats, count: int, step: float, rng: np.random.Generator
) -> Floats:
    """New points near the best so far, most of all where the front has gaps."""
    rows = _best(costs)
    parents, scaled = points[rows], normalised(costs[rows])
    gaps = np.linalg.norm(scaled[:, None] - scaled, axis=2)
    neighbours = np.argsort(gaps, axis=1)[:, 1:5]
    loneliness = np.take_along_axis(gaps, neighbours, axis=1).mean(axis=1) + 1e-9
    first = rng.choice(len(rows), count, p=loneliness / loneliness.sum())
    second = neighbours[first, rng.integers(neighbours.shape[1], size=count)]
    reach = rng.uniform(-0.7, 0.8, (count, 1))
    children = parents[first] + reach * (parents[second] - parents[first])
    mutated = rng.random(children.shape) < max(0.5, 1 / points.shape[1])
    children += mutated * step * rng.standard_normal(children.shape)
    # Blind steps seldom improve many parameters at once, so half follow the local trend.
    all_scaled = normalised(costs)
    for child in range(0, count, 2):
        start = parents[first[child]]
        children[child] = start + 2 * step * _downhill(start, points, all_scaled, rng)
    return np.clip(children, 0, 1)


def _downhill(start: Floats, points: Floats, costs: Floats, rng: np.random.Generator) -> Floats:
    """A step of about 1 along each axis that lowers a random blend of the costs, near `start`."""
    near = np.argsort(np.linalg.norm(points - start, axis=1))[: 3 * len(start) + 3]
    blend = costs[near] @ rng.dirichlet(np.ones(costs.shape[1]))
    slopes = np.linalg.lstsq(points[near] - points[near].mean(axis=0), blend - blend.mean())[0]
    return np.asarray(-np.tanh(slopes / (np.abs(slopes).mean() or 1.0)))


def finalists(costs: Floats, most: int) -> Ints:
    """Rows spread along the front."""
    rows = _best(costs)
    return rows[spread_out(costs[rows], most)]


def _best(costs: Floats) -> Ints:
    """The front, and as many layers behind it as make a few."""
    depth = layers(costs)
    return np.flatnonzero(depth <= np.sort(depth)[:FEWEST_PARENTS].max())
