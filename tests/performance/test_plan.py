import pytest
from scipy import stats

import bayesval as bv


@pytest.mark.parametrize(("limit", "prob"), [(1e-3, 0.95), (0.05, 0.99), (1e-7, 0.995)])
def test_the_planned_clean_trials_just_pass(limit, prob):
    needed = bv.plan(limit=limit, prob=prob).rollouts
    assert bv.from_counts(0, needed).verdict(limit, prob) == "pass"
    assert bv.from_counts(0, needed - 1).verdict(limit, prob) != "pass"


def test_the_planned_rollouts_just_reach_the_precision(reloaded):
    plan = reloaded(bv.plan(p=1e-4, precision=0.1, seconds_per_rollout=2, workers=8))

    def precision(n):
        posterior = stats.beta(1e-4 * n + 1, n - 1e-4 * n + 1)
        return (posterior.ppf(0.975) - posterior.ppf(0.025)) / 2 / posterior.mean()

    assert precision(plan.rollouts) <= 0.1 < precision(plan.rollouts - 1)
    assert plan.rule_of_thumb == 3_688_880
    assert plan.seconds == pytest.approx(plan.rollouts / 4, abs=2)
    assert "11 days" in repr(plan)
    assert plan.plot().axes[0].lines[-1].get_xdata() == [plan.rollouts]


def test_failures_make_a_limit_dearer():
    needed = bv.plan(p=0.005, limit=0.01).rollouts
    assert stats.beta(0.005 * needed + 1, 0.995 * needed + 1).ppf(0.95) == pytest.approx(0.01, 1e-3)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"p": 0.1},
        {"precision": 0.1},
        {"p": 0, "precision": 0.1},
        {"p": 0.1, "precision": 10},
        {"p": 0.1, "precision": 0.1, "limit": 0.2},
        {"p": 0.1, "limit": 0.01},
        {"limit": 1e-30},
        {"limit": 0.1, "seconds_per_rollout": -1},
    ],
)
def test_bad_input(arguments):
    with pytest.raises(bv.InputError):
        bv.plan(**arguments)


def test_a_plan_converts_to_its_rollouts():
    assert int(bv.plan(limit=1e-3)) == 2994
