"""Densities of the per-rollout variables under each posterior draw."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from bayesval.problem.space import Phi, Space
from bayesval.stats.arrays import Floats, Ints

CHUNK_VALUES = 100_000


def per_draw_terms(space: Space) -> list[str]:
    """The per-rollout variables whose density depends on the posterior draw."""
    return [name for name in space.random if space.density.reads(name) & set(space.graph.fitted)]


def log_densities(
    space: Space, phi: Phi, rows: Ints, draws: Ints | None = None
) -> Iterator[tuple[Ints, Floats]]:
    """Chunks of `rows`, each with log p(φ | draw) as (draws, rows). A plain model has one draw."""
    names = per_draw_terms(space)
    shared: Floats = np.zeros(len(phi[space.random[0]]))
    with np.errstate(invalid="ignore"):
        shared = sum((space.density.term(n, phi) for n in space.random if n not in names), shared)
    if draws is None:
        draws = np.arange(len(space.draws) if space.draws else 1)
    needed = {read for name in names for read in space.density.reads(name)}
    size = sum(int(np.prod(space.variables[name].shape)) for name in needed)
    step = max(1, CHUNK_VALUES // (len(draws) * max(size, 1)))
    parameters = space.draws[np.repeat(draws, step)] if space.draws else {}
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step]
        tiled = np.tile(np.resize(chunk, step), len(draws))
        pairs = {name: phi[name][tiled] for name in needed - set(parameters)} | parameters
        with np.errstate(invalid="ignore"):
            total = sum((space.density.term(name, pairs) for name in names), shared[tiled])
        yield chunk, total.reshape(len(draws), step)[:, : len(chunk)]


def marginal_log_density(space: Space, phi: Phi, rows: Ints) -> Floats:
    """The log density of the per-rollout variables, averaged over any posterior draws."""
    parts = [logsumexp(x, axis=0) - np.log(len(x)) for _, x in log_densities(space, phi, rows)]
    return np.concatenate([np.zeros(0), *parts])
