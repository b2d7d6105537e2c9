"""Distributions that SciPy lacks, or whose SciPy version loses one of its far tails."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

type Formula = Callable[..., Any]


def _family(
    shapes: str | None, support: tuple[float, float], valid: Formula | None = None, **tails: Formula
) -> Any:
    """A SciPy family from its `cdf`, `sf`, `ppf` and `isf`. Shapes are positive unless `valid`."""
    formulas = tails | ({"argcheck": valid} if valid else {})
    methods = {f"_{name}": staticmethod(formula) for name, formula in formulas.items()}
    return type("Family", (stats.rv_continuous,), methods)(
        a=support[0], b=support[1], shapes=shapes
    )


POSITIVE, UNIT, REAL = (0, np.inf), (0, 1), (-np.inf, np.inf)
ROOT_TWO = np.sqrt(2)

half_normal = _family(
    None,
    POSITIVE,
    cdf=lambda x: special.erf(x / ROOT_TWO),
    sf=lambda x: special.erfc(x / ROOT_TWO),
    ppf=lambda p: ROOT_TWO * special.erfinv(p),
    isf=lambda q: ROOT_TWO * special.erfcinv(q),
)

half_t = _family(
    "nu",
    POSITIVE,
    cdf=lambda x, nu: special.betainc(0.5, nu / 2, x**2 / (nu + x**2)),
    sf=lambda x, nu: 2 * stats.t.sf(x, nu),
    ppf=lambda p, nu: np.sqrt(nu / (1 / special.betaincinv(0.5, nu / 2, p) - 1)),
    isf=lambda q, nu: stats.t.isf(q / 2, nu),
)

kumaraswamy = _family(
    "a, b",
    UNIT,
    cdf=lambda x, a, b: -np.expm1(b * np.log1p(-(x**a))),
    sf=lambda x, a, b: (1 - x**a) ** b,
    ppf=lambda p, a, b: (-np.expm1(np.log1p(-p) / b)) ** (1 / a),
    isf=lambda q, a, b: (1 - q ** (1 / b)) ** (1 / a),
)

rice = _family(
    "b",
    POSITIVE,
    lambda b: b >= 0,
    cdf=lambda x, b: stats.ncx2.cdf(x**2, 2, b**2),
    sf=lambda x, b: stats.ncx2.sf(x**2, 2, b**2),
    ppf=lambda p, b: np.sqrt(stats.ncx2.ppf(p, 2, b**2)),
    isf=lambda q, b: np.sqrt(stats.ncx2.isf(q, 2, b**2)),
)

moyal = _family(
    None,
    REAL,
    cdf=lambda x: special.erfc(np.exp(-x / 2) / ROOT_TWO),
    sf=lambda x: special.erf(np.exp(-x / 2) / ROOT_TWO),
    ppf=lambda p: -2 * np.log(ROOT_TWO * special.erfcinv(p)),
    isf=lambda q: -2 * np.log(ROOT_TWO * special.erfinv(q)),
)

triangular = _family(
    "c",
    UNIT,
    lambda c: (c >= 0) & (c <= 1),
    cdf=lambda x, c: stats.triang.cdf(x, c),
    sf=lambda x, c: stats.triang.cdf(1 - x, 1 - c),
    ppf=lambda p, c: stats.triang.ppf(p, c),
    isf=lambda q, c: 1 - stats.triang.ppf(q, 1 - c),
)


def bisect(short_of: Formula, low: Any, high: Any) -> Any:
    """Where `short_of` turns from true to false, to the precision of a float."""
    for _ in range(56):
        middle = (low + high) / 2
        under = short_of(middle)
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return high


def _wald_tail(x: Any, mu: Any, side: int) -> Any:
    """The probability below x (side 1) or above it (side -1), with no term that overflows."""
    near, far = (x / mu - 1) / np.sqrt(x), (x / mu + 1) / np.sqrt(x)
    mirrored = np.exp(-(near**2) / 2) * special.erfcx(far / ROOT_TWO) / 2
    return special.ndtr(side * near) + side * mirrored


wald = _family(
    "mu",
    POSITIVE,
    cdf=lambda x, mu: _wald_tail(x, mu, 1),
    sf=lambda x, mu: _wald_tail(x, mu, -1),
    ppf=lambda p, mu: np.exp(bisect(lambda t: _wald_tail(np.exp(t), mu, 1) < p, -40.0, 40.0)),
    isf=lambda q, mu: np.exp(bisect(lambda t: _wald_tail(np.exp(t), mu, -1) > q, -40.0, 40.0)),
)


def _skew_t_ppf(p: Any, a: Any, b: Any) -> Any:
    share = special.betaincinv(a, b, p)
    return (2 * share - 1) * np.sqrt((a + b) / (4 * share * (1 - share)))


skew_t = _family(
    "a, b",
    REAL,
    cdf=lambda x, a, b: stats.jf_skew_t.cdf(x, a, b),
    sf=lambda x, a, b: stats.jf_skew_t.cdf(-x, b, a),
    ppf=_skew_t_ppf,
    isf=lambda q, a, b: -_skew_t_ppf(q, b, a),
)

_NODES, _NODE_WEIGHTS = np.polynomial.laguerre.laggauss(40)


def _skew_normal_log_pdf(x: Any, alpha: Any) -> Any:
    return np.log(2 / np.sqrt(2 * np.pi)) - x**2 / 2 + special.log_ndtr(alpha * x)


def _skew_normal_log_cdf(x: Any, alpha: Any) -> Any:
    x, alpha = np.broadcast_arrays(x, alpha)
    log_cdf = np.array(np.log(special.ndtr(x) - 2 * special.owens_t(x, alpha)))
    # In the short tail that difference cancels, so integrate the density down from x instead.
    short = (alpha > 0) & (alpha * x < -3)
    end, skew = x[short, None], alpha[short, None]
    rate = -end * (1 + skew**2)
    terms = _skew_normal_log_pdf(end - _NODES / rate, skew) + _NODES - np.log(rate)
    log_cdf[short] = special.logsumexp(terms, b=_NODE_WEIGHTS, axis=-1) if short.any() else 0
    return log_cdf


def _skew_normal_ppf(p: Any, alpha: Any) -> Any:
    """Newton's method, which cannot diverge since the log of the cdf is concave."""
    x = np.where(alpha > 0, special.ndtri(p) / np.hypot(1, alpha), special.ndtri(p / 2))
    for _ in range(60):
        log_cdf = _skew_normal_log_cdf(x, alpha)
        step = (np.log(p) - log_cdf) * np.exp(log_cdf - _skew_normal_log_pdf(x, alpha))
        x = x + step
        if not (np.abs(step) > 1e-10).any():
            break
    return x


skew_normal = _family(
    "alpha",
    REAL,
    np.isfinite,
    cdf=lambda x, alpha: np.exp(_skew_normal_log_cdf(x, alpha)),
    sf=lambda x, alpha: np.exp(_skew_normal_log_cdf(-x, -alpha)),
    ppf=_skew_normal_ppf,
    isf=lambda q, alpha: -_skew_normal_ppf(q, -alpha),
)


class _DiscreteWeibull(stats.rv_discrete):  # type: ignore[misc]
    def _argcheck(self, base: Any, beta: Any) -> Any:
        return (base > 0) & (base < 1) & (beta > 0)

    def _sf(self, k: Any, base: Any, beta: Any) -> Any:
        return base ** ((np.floor(k) + 1) ** beta)

    def _cdf(self, k: Any, base: Any, beta: Any) -> Any:
        return -np.expm1(np.log(base) * (np.floor(k) + 1) ** beta)


discrete_weibull = _DiscreteWeibull(shapes="base, beta")
