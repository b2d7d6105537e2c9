import numpy as np
import pytest

import bayesval as bv
from bayesval.results.verdict import decide

EVEN = np.linspace(0, 0.1, 1001)


def test_bounds_are_quantiles_of_the_draws():
    number = bv.Uncertain(0.05, EVEN)
    assert number.interval(0.9) == pytest.approx((0.005, 0.095))
    assert (number.lower(0.99), number.upper(0.99)) == pytest.approx((0.001, 0.099))
    assert repr(number) == "0.0500 (95% interval 0.00250 to 0.0975)"


def test_infinite_draws_give_an_infinite_bound():
    assert bv.Uncertain(1, [1.0] * 50 + [np.inf] * 50).interval() == (1, np.inf)


def test_draws_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        bv.Uncertain(0.05, EVEN).draws[0] = 1


@pytest.mark.parametrize("prob", [95, 0, 1, np.nan, "0.95"])
def test_a_level_must_be_a_probability(prob):
    with pytest.raises(bv.InputError, match="between 0 and 1"):
        bv.Uncertain(0.05, EVEN).interval(prob)


@pytest.mark.parametrize(
    ("limit", "severity", "verdict"),
    [
        (0.096, "warning", "pass"),
        (0.096, "critical", "inconclusive"),
        (0.094, "note", "inconclusive"),
        (0.006, "note", "inconclusive"),
        (0.004, "critical", "fail"),
    ],
)
def test_verdicts(limit, severity, verdict):
    risk = bv.Uncertain(0.05, EVEN, [bv.Finding("check", bv.Severity(severity), "Found.")])
    decided = decide(risk, limit, 0.95)
    assert decided == verdict
    assert bool(decided) is (verdict == "pass")


def test_a_significance_level_is_not_taken_for_prob():
    with pytest.raises(bv.InputError, match=r"Did you mean 0\.95"):
        bv.from_counts(3, 50).verdict(0.05, prob=0.05)
