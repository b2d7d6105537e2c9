"""Options, the budget, and what becomes of broken rollouts."""

import json
import random
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv
from bayesval.analyses.campaign import Campaign
from bayesval.estimators.interface import Sample
from bayesval.problem.expression import Expression


def margin(phi):
    return {"g": 3 - phi["u"]}


def campaign_of(normal, simulate, **settings):
    problem = bv.Problem(normal, simulate, failure="g <= 0", **settings)
    return Campaign(problem, {"p": None}, {"random_seed": 0}, budget=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"worker": 2}, "Did you mean 'workers'"),
        ({"workers": 0}, "workers must be"),
        ({"workers": True}, "workers must be"),
        ({"random_seed": -1}, "random_seed must be"),
        ({"random_seed": 1.5}, "random_seed must be"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"executor": "cluster"}, "executor must be"),
        ({"journal": True}, "journal must be"),
    ],
)
def test_bad_options(roll, options, message):
    with pytest.raises(bv.InputError, match=message):
        roll(margin, [0], **options)


def test_the_budget_cannot_be_passed(normal):
    with campaign_of(normal, margin) as campaign:
        campaign.rollouts(np.zeros((10, 1)))
        with pytest.raises(RuntimeError, match="budget"):
            campaign.rollouts(np.zeros((1, 1)))
        assert json.loads(json.dumps(campaign.provenance()))["rule"] == "g <= 0"


@pytest.mark.parametrize(
    ("simulate", "noisy"),
    [
        (margin, False),
        (lambda phi, rng: {"g": 1}, True),
        (lambda phi: {"g": random.random()}, True),
    ],
)
def test_noise_is_noticed(normal, simulate, noisy):
    with campaign_of(normal, simulate) as campaign:
        campaign.rollouts(np.zeros((1, 1)))
        assert campaign.noisy == noisy


def test_a_missing_metric_is_named(normal):
    problem = bv.Problem(normal, lambda phi: {"gap": 1.0}, failure="gaps <= 0")
    with pytest.raises(bv.ExpressionError, match="Did you mean 'gap'"):
        bv.failure_probability(problem)


def nan_below(edge):
    return lambda phi: {"g": np.nan if phi["u"] < edge else 3 - phi["u"]}


def raises_below(edge):
    return lambda phi: {"g": 1 / 0 if phi["u"] < edge else 3 - phi["u"]}


@pytest.mark.parametrize("breaks", [nan_below, raises_below])
class TestBreakage:
    def test_at_a_plausible_point_it_shows_phi(self, normal, breaks):
        with (
            campaign_of(normal, breaks(-2.5)) as campaign,
            pytest.raises(bv.SimulatorError, match=r"'u': -2\.75(.|\n)*on_error"),
        ):
            campaign.target()(np.array([[0.0], [-2.75]]), "")

    def test_when_tolerated_it_is_a_failure_and_counted_once(self, normal, breaks):
        with campaign_of(normal, breaks(-2.5), on_error="failure") as campaign:
            rollouts = campaign.rollouts(np.array([[0.0], [-2.75], [4.0]]))
            assert campaign.judge(rollouts).failed.tolist() == [False, True, True]
            np.testing.assert_array_equal(
                campaign.values(Expression("g"), rollouts), [3, np.nan, -1]
            )
            assert [finding.value for finding in campaign.findings()] == [1]

    def test_far_out_it_ends_the_run_only_if_it_matters(self, normal, breaks):
        with campaign_of(normal, breaks(-5)) as campaign:
            u = np.array([[4.0], [-9.0], [-6.0]])
            outcomes = campaign.target()(u, "")
            assert outcomes.broken.tolist() == [False, True, True]
            assert campaign.target()(u[1:], "").failed.all()
            campaign.settle(Sample.of(u, outcomes, np.log([1, 1e-9, 0.009])))
            assert [finding.severity for finding in campaign.findings()] == ["note"]
            with pytest.raises(bv.SimulatorError, match=r"'u': -6\.0"):
                campaign.settle(Sample.of(u, outcomes, np.log([1, 1e-9, 0.02])))


def test_a_simulator_that_always_breaks_fails_always(normal):
    problem = bv.Problem(normal, raises_below(np.inf), failure="g <= 0", on_error="failure")
    risk = bv.failure_probability(problem, method="monte_carlo", budget=300, random_seed=0)
    assert risk.estimate == pytest.approx(301 / 302, abs=1e-3)
    assert "300 of 300" in str(risk.findings)


def test_a_batch_simulator_that_raises_absurdly_far_out():
    with pm.Model() as model:
        pm.Normal("u1")
        pm.Normal("u2")

    def simulate(phi):
        if (phi["u2"] < -7.5).any():
            raise ValueError("off the table")
        return {"g": 4 - phi["u1"]}

    problem = bv.Problem(model, simulate, failure="g <= 0", vectorized=True)
    risk = bv.failure_probability(problem, budget=10_000, random_seed=0)
    assert risk.estimate == pytest.approx(stats.norm.sf(4), rel=0.2)


def test_one_process_needs_nothing_that_windows_lacks(roll, monkeypatch):
    monkeypatch.setattr("bayesval.rollouts.options.POSIX", False)
    assert len(roll(lambda phi: {"x": 1}, [0])) == 1
    with pytest.raises(bv.InputError, match="workers needs Linux or macOS"):
        roll(lambda phi: {"x": 1}, [0], workers=2)
    script = "import sys, bayesval as bv; [getattr(bv, n) for n in bv.__all__]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bayesval.rollouts.runner" in loaded
    assert "bayesval.rollouts.records" not in loaded  # which imports fcntl
