"""Each PyMC distribution as a function of standard normals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymc.distributions.truncated import TruncatedRV
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from bayesval.problem.closed_forms import CLOSED_FORMS
from bayesval.stats.arrays import Array, Floats

type Shape = tuple[int, ...]


@dataclass(frozen=True)
class Sampler:
    """`draw(u, *parameters)`, where all share leading axes and bad parameters give NaN."""

    draw: Callable[..., Array]
    ranks: tuple[int, ...] | None = None
    """How many trailing axes of each parameter belong to one draw; None if they are scalars."""
    normals: Callable[..., Shape] = lambda *parameters: ()
    """The shape of the normals that one draw takes."""


def sampler_for(op: Any) -> Sampler | None:
    """The sampler for a random operation, or None if it has to be taken apart or refused."""
    if isinstance(op, TruncatedRV):
        quantile = _laws().truncated_quantile_function(op.base_rv_op.name)
        return Sampler(quantile) if quantile else None
    # A CustomDist takes its name from the user, so a name alone says nothing.
    built_in = type(op).__module__.startswith(("pymc.distributions", "pytensor.tensor.random"))
    if not built_in or "custom" in type(op).__module__ or not hasattr(op, "dist_params"):
        return None
    if op.name in VECTOR_SAMPLERS and isinstance(op, RandomVariable):
        return VECTOR_SAMPLERS[op.name]
    quantile = CLOSED_FORMS.get(op.name) or _laws().quantile_function(op.name)
    return Sampler(quantile) if quantile else None


def _laws() -> Any:
    """Imported on first use, as `scipy.stats` takes a quarter of a second to load."""
    from bayesval.problem import laws

    return laws


def _simplex(p: Array) -> Floats:
    valid = (p >= 0).all(-1, keepdims=True) & (np.abs(p.sum(-1, keepdims=True) - 1) < 1e-5)
    return np.where(valid, p / p.sum(-1, keepdims=True), np.nan)


def _from_each_on(p: Array) -> Array:
    return np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]


def _categorical(u: Floats, p: Array) -> Floats:
    p, tail = _simplex(p), special.ndtr(-np.abs(u))[..., None]
    from_below = (np.cumsum(p, axis=-1) < tail).sum(-1)
    from_above = (_from_each_on(p)[..., 1:] > tail).sum(-1)
    return np.asarray(np.where(u <= 0, from_below, from_above) + 0 * p[..., 0])


def _root(covariance: Array) -> Floats:
    """A matrix L with L Lᵀ = covariance, which may be singular."""
    size = np.abs(covariance).max((-1, -2), keepdims=True)
    skew = np.abs(covariance - covariance.mT).max((-1, -2), keepdims=True)
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance))
        values = values[..., None, :]
        root = vectors * np.sqrt(np.where(values > -1e-10 * size, np.maximum(values, 0), np.nan))
    return np.where(skew <= 1e-8 * size, root, np.nan)


def _multivariate_normal(u: Floats, mean: Array, covariance: Array) -> Floats:
    root = _root(covariance)
    if root[..., 0, 0].size == 1:
        return np.asarray(mean + u @ root.reshape(root.shape[-2:]).T)
    return np.asarray(mean + np.matvec(root, u))


def _break_sticks(u: Floats, a: Array, b: Array) -> Floats:
    # What each break leaves has its own quantile, since 1 - taken would round to zero.
    beta = _laws().quantile_function("beta")
    taken, left = beta(u, a, b), beta(-u, b, a)
    one = np.ones((*u.shape[:-1], 1))
    remaining = np.concatenate([one, np.cumprod(left, axis=-1)], axis=-1)
    return np.asarray(np.concatenate([taken, one], axis=-1) * remaining)


def _multinomial(u: Floats, n: Array, p: Array) -> Floats:
    p = _simplex(p)
    rest = _from_each_on(p)
    shares = np.where(rest == 0, 0, np.minimum(p / rest, 1))
    counts, left = [], np.broadcast_to(n, u.shape[:-1])
    for k in range(u.shape[-1]):
        counts.append(_laws().quantile_function("binomial")(u[..., k], left, shares[..., k]))
        left = left - counts[-1]
    return np.stack([*counts, left], axis=-1)


def _interpolated(u: Floats, points: Array, density: Array, cdf: Array) -> Floats:
    """The density is linear between the points, so the cdf is inverted as a quadratic."""

    def lower_quantile(x: Floats, f: Floats, tail: Floats) -> Floats:
        width = np.diff(x)
        mass = np.concatenate([[0], np.cumsum(width * (f[1:] + f[:-1]) / 2)])
        piece = np.clip(np.searchsorted(mass, tail) - 1, 0, len(width) - 1)
        rest, slope = tail - mass[piece], (np.diff(f) / width)[piece]
        root = np.sqrt(np.maximum(f[piece] ** 2 + 2 * slope * rest, 0))
        return np.asarray(x[piece] + 2 * rest / (f[piece] + root))

    x, f, tail = points.ravel(), density.ravel(), special.ndtr(-np.abs(u))
    return np.where(u <= 0, lower_quantile(x, f, tail), -lower_quantile(-x[::-1], f[::-1], tail))


VECTOR_SAMPLERS = {
    "categorical": Sampler(_categorical, (1,)),
    "interpolated": Sampler(_interpolated, (1, 1, 1)),
    "multivariate_normal": Sampler(_multivariate_normal, (1, 2), lambda _, cov: cov.shape[-1:]),
    "matrixnormal": Sampler(
        lambda u, mean, rows, columns: mean + rows @ u @ columns.mT,
        (2, 2, 2),
        lambda _, rows, columns: (rows.shape[-1], columns.shape[-1]),
    ),
    "dirichlet": Sampler(
        lambda u, a: _break_sticks(u, a[..., :-1], _from_each_on(a)[..., 1:]),
        (1,),
        lambda a: (a.shape[-1] - 1,),
    ),
    "stick_breaking_weights": Sampler(
        lambda u, alpha, _: _break_sticks(u, np.ones(1), alpha[..., None]),
        (0, 0),
        lambda _, sticks: (int(sticks.item()),),
    ),
    "multinomial": Sampler(_multinomial, (0, 1), lambda _, p: (p.shape[-1] - 1,)),
}
