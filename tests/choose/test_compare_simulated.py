import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import ndtr

import bayesval as bv
from benchmarks.compare import FLAG, NOISY, PLANE, SMOOTH, apart, system, width


def covers(number, exact):
    low, high = number.interval(0.999)
    return low <= exact <= high


@pytest.fixture(scope="module")
def rare():
    return bv.compare(SMOOTH, {"a": 4.5, "b": 4.6, "c": 3.0}, budget=4500, random_seed=1)


def test_rare_risks_and_their_ratio_are_right(rare):
    assert rare.calls == sum(risk.calls for risk in rare.risks.values()) <= 4500
    assert list(rare.ranking.index) == ["b", "a", "c"]
    assert rare.safest == "b"
    assert covers(rare.ratio("a", "b"), ndtr(-4.5) / ndtr(-4.6))
    assert covers(rare.risks["c"], ndtr(-3))


def test_each_risk_is_about_as_precise_as_it_would_be_alone(rare):
    alone = bv.failure_probability(SMOOTH, 4.5, budget=1500, random_seed=1)
    assert np.ptp(rare.risks["a"].interval()) < 2 * np.ptp(alone.interval())


def test_each_risk_explains_its_failures_after_a_reload(rare, tmp_path):
    risk = bv.load(rare.save(tmp_path / "all.nc")).risks["a"]
    assert risk.sensitivity().index[0] == "a"
    assert float(risk.failures["a"].min()) >= 4.5
    assert bv.load(risk.save(tmp_path / "one.nc")).verdict(1e-5) == "pass"


@pytest.mark.parametrize("problem", [NOISY, FLAG], ids=["a margin", "a flag"])
def test_pairing_needs_under_a_quarter_of_the_rollouts(problem):
    policies = {"a": 1.5, "b": 1.53}
    paired = bv.compare(problem, policies, budget=6000, random_seed=2)
    assert covers(paired.ratio("a", "b"), ndtr(-1.5) / ndtr(-1.53))
    assert width(paired) < width(apart(problem, policies, 24_000, seed=2))
    assert paired.risks["a"].sensitivity().index[0] == "a"


def test_one_policy_under_two_names_is_not_told_apart():
    found = bv.compare(NOISY, {"a": 2, "b": 2}, budget=2000, random_seed=3)
    assert found.safest is None
    assert found.prob_safer("a", "b") == pytest.approx(0.5, abs=0.05)


def test_a_policy_that_cannot_fail_is_not_called_riskier_than_a_rare_one():
    problem = system(lambda a, b, noise, z: z - a if z else 1 + a**2)
    found = bv.compare(problem, {"rare": 4.75, "never": 0, "bad": 1}, budget=3000, random_seed=4)
    assert not found.risks["never"].found_failure
    assert found.prob_safer("never", "rare") > 0.45
    assert found.safer("never", "rare") is None
    assert found.safer("never", "bad") == "never"


def test_many_policies_from_common_to_rare_are_covered():
    z = np.linspace(0.5, 5, 40)
    found = bv.compare(SMOOTH, dict(enumerate(z)), budget=60_000, random_seed=5)
    assert found.calls <= 60_000
    assert all(covers(found.risks[i], ndtr(-value)) for i, value in enumerate(z))
    assert found.ranking.eval("high / low").max() < 5
    assert not np.triu(found.data["pairs/clearly_safer"].values).any()


def test_one_policy_in_a_crowd_that_fails_its_own_way_is_caught():
    problem = system(lambda a, b, noise, z: np.minimum(z - a, 3.5 + b if z == 4.8 else np.inf))
    z = [round(4.5 + 0.02 * i, 2) for i in range(25)]
    found = bv.compare(problem, {value: value for value in z}, random_seed=6)
    assert covers(found.risks[4.8], ndtr(-3.5) + ndtr(-4.8))
    assert found.ranking.index[-1] == "4.8"


@pytest.mark.parametrize(("policies", "budget"), [(2, 2), (2, 101), (13, 700), (20, 2500)])
def test_a_small_budget_is_kept(policies, budget):
    given = dict(enumerate(np.linspace(1, 4, policies)))
    found = bv.compare(SMOOTH, given, budget=budget, random_seed=7)
    assert budget / 2 < found.calls <= budget
    assert sum(found.prob_safest.values()) == pytest.approx(1)


def test_a_seed_repeats_the_result():
    first, second = (bv.compare(NOISY, {"a": 1, "b": 2}, budget=100, random_seed=8) for _ in "12")
    assert first.data.identical(second.data)


def test_a_simulator_that_would_drop_the_policy_is_refused():
    def drive(phi, controller=1.0):
        return {"margin": controller - phi["a"]}

    with pytest.raises(bv.BayesvalError, match="policy"):
        bv.compare(bv.Problem(PLANE, drive, failure="margin <= 0"), {"a": 1.0, "b": 2.0})


def test_policies_share_the_posterior_draws():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10)
        pm.Normal("seen", mu, 1, observed=np.zeros(25))
        pm.Normal("x", mu, 1)
    means = np.random.default_rng(0).permutation(
        stats.norm.ppf((np.arange(400) + 0.5) / 400, 0, 0.2)
    )
    posterior = xr.DataTree.from_dict(
        {"posterior": xr.Dataset({"mu": (("chain", "draw"), means[None])})}
    )
    problem = bv.Problem(
        model,
        lambda phi, policy: {"margin": policy - phi["x"]},
        failure="margin <= 0",
        vectorized=True,
        posterior=posterior,
    )
    found = bv.compare(problem, {"a": 4.0, "b": 4.1}, budget=4000, random_seed=9)
    assert np.divide(*found.risks["a"].interval()) < 0.1
    assert found.safest == "b"
    assert covers(found.ratio("a", "b"), ndtr(-4) / ndtr(-4.1))
    assert bv.compare(dict(found.risks)).safest == "b"
    objectives = {"p_fail": "min", "margin": "min"}
    front = bv.pareto(
        problem, {"a": 4.0, "b": 4.1}, objectives=objectives, budget=3000, random_seed=9
    )
    assert np.divide(*front.value("a", "p_fail").interval()) < 0.1
    assert front.prob_optimal["b"] > 0.99


def test_idle_inputs_do_not_hide_the_ways_in_which_a_crowd_fails():
    with pm.Model() as model:
        pm.Normal("u", shape=20)

    def simulate(phi, policy):
        common, own = 4.7 - phi["u"][:, 0], 4 - phi["u"][:, policy]
        return {"margin": np.minimum(common, own) if policy > 7 else common}

    problem = bv.Problem(model, simulate, failure="margin <= 0", vectorized=True)
    found = bv.compare(problem, {i: i for i in range(16)}, budget=32_000, random_seed=1)
    assert found.calls <= 32_000
    for i, risk in enumerate(found.risks.values()):
        assert covers(risk, ndtr(-4.7) + (i > 7) * ndtr(-4))


@pytest.mark.parametrize("budget", [120, 3000])
def test_thousands_of_inputs_need_no_surrogate(budget):
    with pm.Model() as model:
        pm.Normal("u", shape=2600)
    problem = bv.Problem(
        model,
        lambda phi, policy: {"margin": policy - phi["u"].sum(axis=1) / 2600**0.5},
        failure="margin <= 0",
        vectorized=True,
    )
    found = bv.compare(problem, {"common": 1, "rare": 3.5}, budget=budget, random_seed=1)
    assert found.calls <= budget
    assert covers(found.risks["common"], ndtr(-1))
    assert found.risks["rare"].upper(0.999) > ndtr(-3.5)
