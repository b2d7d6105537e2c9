"""Numbers as text. A small probability never rounds to 0, nor a large one to 100%."""

import math
import re
from collections.abc import Iterable, Mapping

_LARGE = {"trillion": 1e12, "billion": 1e9, "million": 1e6}
_SAME_UNIT = re.compile(r"(?:min|max|mean|last|abs|cvar)\((.+?)(?:, *[\d.e-]+)?\)")


def number(value: float, digits: int = 3) -> str:
    """`digits` significant figures: 0.0234, 156, 12,400, 3.17e-5."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    text = _with_exponent(value, digits)
    exponent = int(text.partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -3 <= exponent < 7 else text


def _with_exponent(value: float, digits: int) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def alike(*values: float) -> list[str]:
    """An estimate and its bounds, with enough figures to show how far they are apart."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    spread, size = max(finite) - min(finite), max(map(abs, finite))
    digits = math.ceil(math.log10(size / spread)) + 1 if spread > 1e-12 * size else 3
    return [number(value, min(max(digits, 3), 9)) for value in values]


def with_interval(estimate: float, low: float, high: float) -> str:
    """For a metric's statistic: "155.8 (149.2 to 162.0)", or one number if it is exact."""
    if low == estimate == high:
        return number(estimate, 4)
    return "{} ({} to {})".format(*alike(estimate, low, high))


def any_rare(probabilities: Iterable[float]) -> bool:
    """Whether a table of these wants `rare=True`: 1.4e-3 compares with 8e-5, and 0.14% does not."""
    return any(p < 1e-3 for p in probabilities)


def probability(p: float, digits: int = 2, *, rare: bool = False) -> str:
    """5.7%, 0.27%, 3.2e-5, 99.97%. With `rare`, percentages start at 1%."""
    if float(f"{p:.{digits - 1}e}") < (1e-2 if rare else 1e-3):
        return _with_exponent(p, digits) if p else "0"
    if not p < 1:
        return "100%" if p >= 1 else "undefined"
    if p > 0.9:
        first_shortfall = math.ceil(-math.log10(100 * (1 - p)))
        return f"{100 * p:.{max(first_shortfall, digits - 2, 1)}f}%"
    return f"{number(100 * p, digits)}%"


def digits_for(low: float, high: float) -> int:
    """The significant figures that put the ends of an interval three or more last digits apart."""
    if not 0 < low < high:
        return 2
    first, last = (math.floor(math.log10(size)) for size in (high, (high - low) / 3))
    return min(max(first - last + 1, 2), 6)


def estimate_and_range(
    estimate: float, low: float, high: float, *, rare: bool = False
) -> tuple[str, str]:
    """A probability and its interval, to the same number of figures."""
    point = probability(estimate, digits_for(low, high), rare=rare)
    return point, probability_range(low, high, rare=rare)


def probability_range(low: float, high: float, *, rare: bool = False) -> str:
    """A probability's interval: "2.9e-5 to 3.4e-5"."""
    digits = digits_for(low, high)
    start, end = probability(low, digits, rare=rare), probability(high, digits, rare=rare)
    if end.endswith("%") and 1e-5 <= low < 1e-2:  # one notation for both ends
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


def with_odds(text: str, p: float, digits: int = 2) -> str:
    """A small probability reads better as odds too: "4.2e-7 (1 in 2.4 million)"."""
    return f"{text} ({one_in(p, digits)})" if p < 0.01 else text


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
