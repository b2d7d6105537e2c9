"""Take the draws of a fitted model, and make sure that they are this model's."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold

from bayesval.errors import ModelError
from bayesval.problem.density import Density
from bayesval.problem.graph import ModelGraph, blaming
from bayesval.problem.posterior_draws import PosteriorDraws, foreign, read_draws
from bayesval.problem.space import Phi
from bayesval.problem.tracing import Tracer
from bayesval.stats.arrays import Array

CHECKED_DRAWS = 48
CHECKED_ELEMENTS = 8
IMPOSSIBLE_GAIN = 3.0


def fitted_draws(graph: ModelGraph, posterior: Any) -> PosteriorDraws:
    shapes = _shapes(graph)
    values = read_draws(posterior, {name: shapes[name] for name in graph.fitted})
    recorded = dict(getattr(posterior, "observed_data", {}))
    for rv, data in graph.data.items():
        if rv.name in recorded and not np.array_equal(
            recorded[rv.name].values.ravel(), data.ravel()
        ):
            raise foreign(f"it was fitted to other values of {rv.name!r}")
    if recorded and (absent := {rv.name for rv in graph.data} - set(recorded)):
        raise foreign(f"it was not fitted to {min(absent)!r}")
    parents = {n: graph.parents(x) for n, x in graph.named.items() if n not in graph.informed}
    read = [name for name in graph.fitted if any(name in some for some in parents.values())]
    # Reweighting evaluates each of these values for every pair of a failure and a draw.
    size = sum(prod(shapes[n]) for n in shapes if parents.get(n, set()).intersection(graph.fitted))
    return PosteriorDraws.arranged(values, read, int(np.clip(16_000 // max(size, 1), 500, 4000)))


def check_fit(graph: ModelGraph, draws: PosteriorDraws, example: Phi) -> None:
    """Refuse draws that the model's prior and likelihood cannot have produced.

    Moving true posterior draws by any invertible map cannot raise their mean log density,
    Jacobian included: the change is minus a Kullback-Leibler divergence.
    """
    terms = [*(graph.free[name] for name in graph.fitted), *graph.data, *graph.potentials.values()]
    try:
        density = Density(graph, example, terms)
    except ModelError:
        return  # a model fitted without a likelihood, by simulation
    some = draws[np.random.default_rng(0).permutation(len(draws))[:CHECKED_DRAWS]]
    for name, term in density.terms(some).items():
        if np.isneginf(term).any():
            raise foreign(f"it holds draws under which {name!r} is impossible")
    before = density(some)
    for name in graph.fitted:
        for moved, log_jacobian in _moves(some[name], draws.values[name]):
            if np.mean(density({**some, name: moved}) - before) + log_jacobian > IMPOSSIBLE_GAIN:
                raise foreign(f"its draws of {name!r} lie far from where the data and prior put it")


def _moves(some: Array, draws: Array) -> Iterator[tuple[Array, float]]:
    if some.dtype.kind != "f":
        return
    for element in list(np.ndindex(some.shape[1:]))[:CHECKED_ELEMENTS]:
        column = (slice(None), *element)
        centre, spread = draws[column].mean(), draws[column].std()
        for shift, scale in (3, 1), (-3, 1), (0.5, 1), (-0.5, 1), (0, 0.3):
            moved = some.copy()
            moved[column] = centre + scale * (some[column] - centre) + shift * spread
            yield moved, np.log(scale)


def _shapes(graph: ModelGraph) -> dict[str, tuple[int, ...]]:
    """The shapes of the free variables, whose priors need not be ones that can be drawn."""
    shapes = constant_fold([rv.shape for rv in graph.free.values()], raise_not_constant=False)
    with blaming("The environment"):
        lengths = Tracer(graph.shared).trace(list(map(pt.as_tensor, shapes)), {})
    return {name: tuple(map(int, n)) for name, n in zip(graph.free, lengths, strict=True)}
