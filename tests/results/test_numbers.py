import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesval.present import numbers


def read(text):
    return float(text.removesuffix("%").replace(",", "")) / (100 if text.endswith("%") else 1)


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (numbers.probability, 3e-7, "3.0e-7"),
        (numbers.probability, 0.057, "5.7%"),
        (numbers.probability, 0.00099999, "0.10%"),
        (numbers.probability, 0.9997, "99.97%"),
        (numbers.exact, 0.995, "99.5%"),
        (numbers.exact, 2.5e-6, "2.5e-6"),
        (numbers.belief, 1.0, ">99.9%"),
        (numbers.one_in, 4.2e-7, "1 in 2.4 million"),
        (numbers.one_in, 1 / 999_999, "1 in 1 million"),
        (numbers.one_in, 3.2e-5, "1 in 31,000"),
        (numbers.number, -np.inf, "-∞"),
    ],
)
def test_examples(write, value, text):
    assert write(value) == text


@settings(derandomize=True, database=None)
@given(st.floats(-200, -0.31))
def test_a_probability_keeps_its_distance_from_zero_and_one(exponent):
    small = 10**exponent
    assert read(numbers.probability(small)) == pytest.approx(small, rel=0.05, abs=0)
    if small > 1e-12:
        assert 1 - read(numbers.probability(1 - small)) == pytest.approx(small, rel=0.5, abs=0)


def test_a_narrow_interval_gets_the_figures_to_show_it():
    assert numbers.with_interval(1000.2, 1000.1, 1000.3) == "1,000.2 (1,000.1 to 1,000.3)"


def test_a_narrow_range_has_two_different_ends():
    assert numbers.probability_range(1.0891e-6, 1.0923e-6) == "1.089e-6 to 1.092e-6"


def test_both_ends_of_a_range_share_a_notation():
    assert numbers.probability_range(5.3e-4, 4.4e-3) == "0.053% to 0.44%"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cvar(min(gap), 0.05)", "cvar(min(gap), 0.05) (m)"),
        ("sum(gap)", "sum(gap)"),
        ("min(gap) / max(gap)", "min(gap) / max(gap)"),
    ],
)
def test_only_expressions_that_keep_a_unit_get_it(name, text):
    assert numbers.with_unit(name, {"gap": "m"}) == text
