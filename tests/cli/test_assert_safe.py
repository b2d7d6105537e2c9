import re

import pymc as pm
import pytest

import bayesval as bv


@pytest.fixture(scope="module")
def problem():
    with pm.Model() as weather:
        pm.Normal("gust")
        pm.Normal("jitter", shape=20)
    return bv.Problem(
        weather,
        lambda phi, policy: {"clearance": policy - phi["gust"]},
        failure="clearance <= 0",
        vectorized=True,
    )


def test_a_pass_returns_the_risk(problem):
    risk = bv.testing.assert_safe(problem, 0.05, policy=2, method="monte_carlo", budget=2000)
    assert risk.upper() <= 0.05


def test_a_failure_shows_the_bound_and_the_likeliest_failure(problem):
    with pytest.raises(AssertionError) as raised:
        bv.testing.assert_safe(problem, 0.001, policy=2, method="monte_carlo", budget=2000)
    message = " ".join(str(raised.value).split())
    assert message.startswith("fail")
    assert re.search(r"95% upper bound is [23]\.\d%", message)
    assert re.search(r"gust = [23]\.\d+, jitter = 20 values", message)


def test_too_little_evidence_is_no_pass(problem):
    with pytest.raises(AssertionError, match="inconclusive"):
        bv.testing.assert_safe(problem, 1e-6, policy=10, method="monte_carlo", budget=100)
