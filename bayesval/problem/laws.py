"""Scalar distributions as increasing functions of a standard normal, exact in both far tails.

`ppf(Φ(u))` is infinite past u = 8.3, where Φ rounds to one. So each tail is inverted from its
own small probability. A parameter out of range gives NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from bayesval.problem import families
from bayesval.stats.arrays import Array, Flags, Floats


@dataclass(frozen=True)
class Law:
    """A SciPy family with its arguments, which broadcast against the normals."""

    family: Any
    arguments: tuple[Any, ...]

    @property
    def discrete(self) -> bool:
        return isinstance(self.family, stats.rv_discrete)

    def quantile(self, u: Floats) -> Floats:
        return self._invert(special.ndtr(u), special.ndtr(-u))

    def truncated_quantile(self, u: Floats, lower: Array, upper: Array) -> Floats:
        edge = np.ceil(lower) - 1 if self.discrete else lower
        below, above = self._at("cdf", edge), self._at("sf", upper)
        mass = np.where(below < 0.5, self._at("cdf", upper) - below, self._at("sf", edge) - above)
        mass = np.where(mass > 0, mass, np.nan)
        x = self._invert(below + mass * special.ndtr(u), above + mass * special.ndtr(-u))
        return np.clip(x, edge + self.discrete, np.floor(upper) if self.discrete else upper)

    def _at(self, method: str, x: Array) -> Floats:
        return np.asarray(getattr(self.family, method)(x, *self.arguments))

    def _where(self, chosen: Flags) -> "Law":
        def select(a: Any) -> Any:
            return np.ravel(a)[0] if np.size(a) == 1 else np.broadcast_to(a, chosen.shape)[chosen]

        return Law(self.family, tuple(map(select, self.arguments)))

    def _invert(self, below: Floats, above: Floats) -> Floats:
        """The value with these probabilities below and above it, from the smaller of them."""
        x = np.full(below.shape, np.nan)
        for side, tail, upper in (below <= above, below, False), (below > above, above, True):
            if side.any():
                law = self._where(side)
                if self.discrete:
                    x[side] = law._search(tail[side], upper)
                else:
                    x[side] = law._at("isf" if upper else "ppf", tail[side])
        return x

    def _search(self, tail: Floats, upper: bool) -> Floats:
        """Bisect on the integers, as SciPy's discrete quantiles go wrong in the far tails."""
        shared = all(np.ndim(a) == 0 for a in self.arguments)

        def reached(k: Floats) -> Flags:
            distinct, back = np.unique(k, return_inverse=True) if shared else (k, slice(None))
            probability = self._at("sf" if upper else "cdf", distinct)[back]
            return ~(probability > tail if upper else probability < tail)

        first = np.broadcast_to(self.family.support(*self.arguments)[0], tail.shape).astype(float)
        low, high = first - 1, first
        while (short := ~reached(high) & (high < 2.0**52)).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high - first + 1, high)
        while (open_ := high - low > 1).any():
            middle = np.floor((low + high) / 2)
            enough = reached(middle)
            low, high = np.where(enough, low, middle), np.where(enough & open_, middle, high)
        return high


def _law(family: Any, *arguments: Any) -> Law:
    return Law(family, arguments)


# By the name of the PyTensor operation, whose parameters are not always the PyMC constructor's.
LAWS: dict[str, Callable[..., Law]] = {
    "normal": lambda mu, sigma: _law(stats.norm, mu, sigma),
    "lognormal": lambda mu, sigma: _law(stats.lognorm, sigma, 0, np.exp(mu)),
    "uniform": lambda a, b: _law(stats.uniform, a, b - a),
    "exponential": lambda scale: _law(stats.expon, 0, scale),
    "halfnormal": lambda loc, scale: _law(families.half_normal, loc, scale),
    "beta": lambda a, b: _law(stats.beta, a, b),
    "kumaraswamy": lambda a, b: _law(families.kumaraswamy, a, b),
    "gamma": lambda shape, scale: _law(stats.gamma, shape, 0, scale),
    "invgamma": lambda shape, scale: _law(stats.invgamma, shape, 0, scale),
    "weibull": lambda shape, scale=1: _law(stats.weibull_min, shape, 0, scale),
    "gumbel": lambda mu, beta: _law(stats.gumbel_r, mu, beta),
    "logistic": lambda mu, s: _law(stats.logistic, mu, s),
    "laplace": lambda mu, b: _law(stats.laplace, mu, b),
    "asymmetriclaplace": lambda b, kappa, mu: _law(stats.laplace_asymmetric, kappa, mu, 1 / b),
    "t": lambda nu, mu, sigma: _law(stats.t, nu, mu, sigma),
    "halfstudentt": lambda nu, sigma: _law(families.half_t, nu, 0, sigma),
    "skewstudentt": lambda a, b, mu, sigma: _law(families.skew_t, a, b, mu, sigma),
    "cauchy": lambda loc, scale: _law(stats.cauchy, loc, scale),
    "halfcauchy": lambda *loc_and_scale: _law(stats.halfcauchy, *(0, *loc_and_scale)[-2:]),
    "pareto": lambda alpha, m: _law(stats.pareto, alpha, 0, m),
    "triangular": lambda a, c, b: _law(families.triangular, (c - a) / (b - a), a, b - a),
    "wald": lambda mu, lam, alpha=0: _law(families.wald, mu / lam, alpha, lam),
    "skewnormal": lambda mu, sigma, alpha: _law(families.skew_normal, alpha, mu, sigma),
    "rice": lambda b, sigma: _law(families.rice, b, 0, sigma),
    "moyal": lambda mu, sigma: _law(families.moyal, mu, sigma),
    "bernoulli": lambda p: _law(stats.bernoulli, p),
    "binomial": lambda n, p: _law(stats.binom, n, p),
    "beta_binomial": lambda n, a, b: _law(stats.betabinom, n, a, b),
    "poisson": lambda mu: _law(stats.poisson, mu),
    "negative_binomial": lambda n, p: _law(stats.nbinom, n, p),
    "geometric": lambda p: _law(stats.geom, p),
    "hypergeometric": lambda good, bad, n: _law(stats.hypergeom, good + bad, good, n),
    "discrete_uniform": lambda a, b: _law(stats.randint, a, b + 1),
    "integers": lambda a, b: _law(stats.randint, a, b),
    "discrete_weibull": lambda q, beta: _law(families.discrete_weibull, q, beta),
}


def _von_mises(u: Floats, mu: Array, kappa: Array) -> Floats:
    tail = special.ndtr(-np.abs(u))
    offset = families.bisect(lambda x: stats.vonmises.cdf(x, kappa) < tail, -np.pi, 0.0)
    angle = np.where(kappa >= 0, mu - np.sign(u) * offset, np.nan)
    return np.asarray((angle + np.pi) % (2 * np.pi) - np.pi)


def quantile_function(name: str) -> Callable[..., Floats] | None:
    """`quantile(u, *parameters)` of the scalar operation with this name, if it has one."""
    if name == "vonmises":
        return _von_mises
    if name == "truncated_normal":
        return truncated_quantile_function("normal")
    return (lambda u, *parameters: LAWS[name](*parameters).quantile(u)) if name in LAWS else None


def truncated_quantile_function(name: str) -> Callable[..., Floats] | None:
    """The same, with a lower and an upper limit after the parameters."""
    law = LAWS.get(name)
    return law and (lambda u, *p: law(*p[:-2]).truncated_quantile(u, *p[-2:]))
