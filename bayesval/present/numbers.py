"""Numbers as text. A small probability never rounds to 0, nor a large one to 100%."""

import math
import re
from collections.abc import Mapping

_LARGE = {"trillion": 1e12, "billion": 1e9, "million": 1e6}
_SAME_UNIT = re.compile(r"(?:min|max|mean|last|abs|cvar)\((.+?)(?:, *[\d.e-]+)?\)")


def number(value: float, digits: int = 3) -> str:
    """`digits` significant figures: 0.0234, 156, 12,400, 3.17e-5."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if not -3 <= int(exponent) < 7:
        return f"{mantissa}e{int(exponent)}"
    return f"{value:,.{max(digits - 1 - int(exponent), 0)}f}"


def alike(*values: float) -> list[str]:
    """An estimate and its bounds, with enough figures to show how far they are apart."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    spread, size = max(finite) - min(finite), max(map(abs, finite))
    digits = math.ceil(math.log10(size / spread)) + 1 if spread > 1e-12 * size else 3
    return [number(value, min(max(digits, 3), 9)) for value in values]


def with_interval(estimate: float, low: float, high: float) -> str:
    """For a metric's statistic: "155.8 (149.2 to 162.0)"."""
    return "{} ({} to {})".format(*alike(estimate, low, high))


def probability(p: float, digits: int = 2) -> str:
    """5.7%, 0.27%, 3.2e-5, 99.97%."""
    if float(f"{p:.{digits - 1}e}") < 1e-3:
        return number(p, digits)
    if not p < 1:
        return "100%" if p >= 1 else "undefined"
    if p > 0.9:
        first_shortfall = math.ceil(-math.log10(100 * (1 - p)))
        return f"{100 * p:.{max(first_shortfall, digits - 2, 1)}f}%"
    return f"{number(100 * p, digits)}%"


def digits_for(low: float, high: float) -> int:
    """The significant figures that tell the ends of a probability's interval apart."""
    return min(math.ceil(math.log10(high / (high - low))) + 1, 6) if 0 < low < high else 2


def probability_range(low: float, high: float) -> str:
    """A probability's interval: "2.9e-5 to 3.4e-5"."""
    digits = digits_for(low, high)
    start, end = probability(low, digits), probability(high, digits)
    if end.endswith("%") and 1e-5 <= low < 1e-3:  # one notation for both ends
        start = f"{number(100 * low, digits)}%"
    return f"{start} to {end}"


def belief(p: float) -> str:
    """A share of posterior draws, which cannot vouch for certainty: 87%, 99.7%, >99.9%."""
    return ">99.9%" if p > 0.999 else "<0.1%" if p < 0.001 else probability(p)


def exact(p: float) -> str:
    """A probability that the user chose, such as a level or a limit, unrounded: 99.5%, 2.5e-6."""
    return f"{100 * p:.12g}%" if p >= 1e-3 else scientific(p)


def scientific(p: float) -> str:
    mantissa, exponent = f"{p:.11e}".split("e")
    return f"{float(mantissa):.12g}e{int(exponent)}"


def one_in(p: float, digits: int = 2) -> str:
    """1 in 2.4 million, 1 in 31,000, 1 in 43."""
    if not p > 0:
        return "never"
    odds = float(f"{1 / p:.{digits}g}")
    if odds >= 1e15:
        return f"1 in {number(odds, digits)}"
    for word, size in _LARGE.items():
        if odds >= size:
            return f"1 in {odds / size:g} {word}"
    return f"1 in {odds:,g}"


def count(amount: int, noun: str) -> str:
    """1 rollout, 10,000 rollouts."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def with_unit(name: str, units: Mapping[str, str] | None) -> str:
    """Such as "gap (m)". An expression that keeps the unit, as `min(gap)` does, gets it too."""
    inner = name
    while inner not in (units or {}) and (call := _SAME_UNIT.fullmatch(inner)):
        inner = call[1].strip("` ")
    unit = (units or {}).get(inner)
    return f"{name} ({unit})" if unit else name
