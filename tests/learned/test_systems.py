"""The default method on kinds of system that each need one of its mechanisms."""

import numpy as np
import pymc as pm
from scipy import stats

import bayesval as bv
from bayesval.estimators.learned.surrogate import Surrogate
from benchmarks.own_problems import SEEN
from benchmarks.problems import CASES, lane_offsets

Q = stats.norm.sf


def estimate(simulate, dim, budget, failure="g <= 0"):
    with pm.Model() as model:
        pm.Normal("x", shape=dim)
    problem = bv.Problem(model, simulate, failure=failure, vectorized=True)
    risk = bv.failure_probability(problem, budget=budget, random_seed=0)
    assert risk.calls <= budget
    return risk


def assert_right(risk, truth, within):
    low, high = risk.interval(0.999)
    assert low <= truth <= high
    low, high = risk.interval()
    assert (high - low) / 2 < within * truth


def kinds(risk):
    return {finding.kind for finding in risk.findings}


def test_episodes_that_end_at_their_failure_lose_nothing():
    def simulate(phi):
        offsets = lane_offsets(phi["x"])
        ends = np.where(abs(offsets) >= 12, np.arange(100), 99).min(axis=1)
        return {"offset": [row[: end + 1] for row, end in zip(offsets, ends, strict=True)]}

    risk = estimate(simulate, 100, 2000, "max(abs(offset)) >= 12")
    assert_right(risk, CASES["lane_keeping"].p, within=0.08)


def test_a_steep_way_to_fail_is_found_among_idle_inputs():
    def simulate(phi):
        return {"g": np.minimum(5 - phi["x"][:, 0], 30 * (4 - phi["x"][:, 1]))}

    assert_right(estimate(simulate, 18, 2000), Q(4) + Q(5), within=0.1)


def test_a_wavy_boundary_from_few_rollouts():
    def simulate(phi):
        return {"g": 3.5 + 0.7 * np.sin(2 * phi["x"][:, 0]) - phi["x"][:, 1]}

    truth = stats.norm.expect(lambda a: Q(3.5 + 0.7 * np.sin(2 * a)))
    assert_right(estimate(simulate, 2, 300), truth, within=0.2)


def test_a_noisy_flag():
    def simulate(phi, rng):
        return {"hit": phi["x"][:, 0] + 0.3 * rng.normal(size=len(phi["x"])) > 4}

    assert_right(estimate(simulate, 3, 4000, "hit"), Q(4 / np.hypot(1, 0.3)), within=0.8)


def test_failures_that_come_by_chance_anywhere_are_not_passed():
    def simulate(phi, rng):
        dropout = rng.random(len(phi["x"])) < 0.004
        return {"g": np.where(dropout, -1, 4 - phi["x"][:, 0])}

    risk = estimate(simulate, 2, 6000)
    assert risk.upper(0.999) > 0.004
    assert risk.verdict(1e-3) != "pass"
    assert "chance_failures" in kinds(risk)


def test_a_lottery_is_counted():
    risk = estimate(lambda phi, rng: {"hit": rng.random(len(phi["x"])) < 0.3}, 2, 2000, "hit")
    assert_right(risk, 0.3, within=1.3 * 1.96 * np.sqrt(0.7 / 0.3 / 2000))


def test_a_margin_too_jagged_to_learn_goes_to_subset_simulation():
    risk = estimate(lambda phi: {"g": CASES["lane_keeping"].margin(phi["x"])}, 100, 10_000)
    assert "method_changed" in kinds(risk)
    assert_right(risk, CASES["lane_keeping"].p, within=3)


def test_a_wrong_surrogate_does_not_bias_the_estimate(monkeypatch):
    predict = Surrogate.predict
    monkeypatch.setattr(Surrogate, "predict", lambda self, u: predict(self, 0.9 * u))
    assert_right(estimate(lambda phi: {"g": 3.5 - phi["x"][:, 0]}, 2, 4000), Q(3.5), within=1)


def test_a_fluke_is_checked_even_on_a_small_budget():
    def simulate(phi, rng):
        dropout = rng.random(len(phi["x"])) < 0.04
        return {"g": np.where(dropout, -1, 4.5 - phi["x"][:, 0])}

    assert estimate(simulate, 2, 300).verdict(0.01) != "pass"


def test_far_failures_of_many_skewed_inputs_are_no_missed_mode():
    case = SEEN["queue"]
    risk = estimate(lambda phi: {"g": case.margin_of_normal(phi["x"])}, 50, 4000)
    assert "missed_mode" not in kinds(risk)
    assert_right(risk, case.p, within=0.15)
