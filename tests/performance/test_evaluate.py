import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv


def assert_near(found, exact, widest):
    assert found.draws.std() < widest
    assert found.estimate == pytest.approx(exact, abs=4 * found.draws.std())


@pytest.fixture(scope="module")
def normal(plane):
    return bv.evaluate(plane(lambda a, b: a), budget=20_000, random_seed=1)


@pytest.fixture(scope="module")
def walks():
    """A walker that arrives after `n` steps, unless `n` is 5, when it gives up."""
    with pm.Model() as model:
        pm.DiscreteUniform("n", 1, 5)

    def walk(phi):
        n = int(phi["n"])
        return {"reward": [-1.0] * n, "goal/met": [False] * (n - 1) + [n < 5]}

    return bv.evaluate(bv.Problem(model, walk), budget=500, random_seed=1)


def test_statistics_of_a_normal(normal):
    assert normal.calls == 20_000
    assert_near(normal.mean("g"), 0, 0.009)
    assert_near(normal.std("g"), 1, 0.007)
    assert_near(normal.quantile("g", 0.9), 1.2816, 0.018)
    assert_near(normal.cvar("g"), -2.0627, 0.025)
    assert_near(normal.cvar("g", 0.05, "upper"), 2.0627, 0.025)
    assert_near(normal.mean("max(g - 1, 0)"), stats.norm.pdf(1) - stats.norm.sf(1), 0.003)
    assert_near(normal.mean("g", given="g > 0"), (2 / np.pi) ** 0.5, 0.008)


def test_summary_agrees_with_the_methods(normal):
    row = normal.summary().loc["g"]
    assert (row["cvar_low"], row["cvar_high"]) == normal.cvar("g").interval()
    assert row["var"] == normal.quantile("g", 0.05).estimate
    other = normal.summary({"2 * g": "upper"}, alpha=0.1).loc["2 * g"]
    assert other["cvar"] == pytest.approx(2 * normal.cvar("g", 0.1, "upper").estimate)


def test_the_plot_marks_mean_var_and_cvar(normal):
    marked = [line.get_xdata()[0] for line in normal.plot(metric="g + 1").axes[0].lines]
    assert marked == pytest.approx(1 + normal.summary().loc["g", ["mean", "var", "cvar"]].values)


def test_the_bad_tail_is_the_one_toward_failure(plane):
    result = bv.evaluate(plane(np.add, failure="g > 3"), metrics=["g", "-g"], budget=300)
    assert result.summary()["tail"].tolist()[:2] == ["upper", "lower"]
    assert result.summary("2 * g")["tail"].item() == "upper"


def test_episodes_of_different_lengths(walks):
    assert_near(walks.mean("sum(reward)"), -3, 0.08)
    assert_near(walks.mean("discounted(reward, 0.5)"), -np.mean(2 - 0.5 ** np.arange(5)), 0.02)
    assert_near(walks.mean("any(`goal/met`)"), 0.8, 0.022)
    assert walks.mean("max(reward)").interval() == (-1, -1)


def test_rollouts_that_never_arrive_are_reported(walks, reloaded):
    walks, time = reloaded(walks), "first(`goal/met`)"
    never = round(500 * (1 - walks.mean("any(`goal/met`)").estimate))
    assert walks.mean(time).estimate == np.inf
    assert f"{never} of 500" in repr(walks.mean(time))
    assert walks.summary(time).loc[time, "infinite"] == never
    assert walks.quantile(time, 0.5).estimate == 2
    assert walks.quantile(time, 0.95).interval() == (np.inf, np.inf)
    assert_near(walks.mean(time, given="any(`goal/met`)"), 1.5, 0.07)
    assert "never ends" in walks.plot(metric=time, tail="upper").axes[0].get_xlabel()


def test_scenarios_hold_some_variables_and_draw_the_rest(plane, reloaded):
    suite = {"wet/night": {"u1": 2.0}, "still": {"u1": 1, "u2": 2}}
    result = bv.evaluate(plane(np.add), scenarios=suite, budget=2400, random_seed=1)
    loaded = reloaded(result)
    assert loaded.calls == 2400
    assert_near(loaded.std("g"), 2**0.5, 0.05)
    assert_near(loaded.scenarios["wet/night"].mean("g"), 2, 0.05)
    assert_near(loaded.scenarios["wet/night"].std("g"), 1, 0.04)
    assert loaded.summary().loc[("still", "g"), "mean"] == 3
    assert reloaded(loaded.scenarios["still"]).calls == 800
    np.testing.assert_array_equal(loaded.cvar("g").draws, result.cvar("g").draws)
    assert loaded.plot("scenarios").axes[0].lines[0].get_xdata()[2] == 3


def test_a_deep_tail_takes_thousands_of_rollouts(plane):
    problem = plane(lambda a, b: np.where(np.abs(b) > 7.5, np.nan, a))
    deep = bv.evaluate(problem, metrics={"g": "upper"}, alpha=1e-4, budget=4000, random_seed=1)
    assert deep.calls <= 4000
    assert_near(deep.cvar("g", 1e-4, "upper"), 3.9585, 0.04)
    assert_near(deep.quantile("g", 1 - 1e-4), 3.7190, 0.04)
    assert_near(deep.mean("g"), 0, 0.04)
    assert not deep.cvar("g", 1e-4, "upper").findings


def test_a_tail_that_was_not_steered_to_says_so(normal):
    found = normal.cvar("g", 1e-5)
    assert [finding.kind for finding in found.findings] == ["thin_tail"]
    assert found.interval()[0] < -4.4787


def test_five_episodes_are_too_few_for_the_tail():
    result = bv.evaluate(bv.read_trials(pd.DataFrame({"r": [3.0, 5, 6, 8, 9]})))
    assert [finding.kind for finding in result.findings] == ["thin_tail"]
    assert result.cvar("r").estimate == 3


def test_no_spread_in_a_few_trials_is_not_certainty():
    result = bv.evaluate(bv.read_trials(pd.DataFrame({"r": [500.0] * 10})))
    assert "24%" in repr(result.mean("r"))
    with pytest.raises(bv.ExpressionError, match="at least two"):
        bv.evaluate(bv.read_trials(pd.DataFrame({"r": [500.0]})))


def test_logged_trials(reloaded):
    table = pd.DataFrame(
        {
            "agent": ["a"] * 100 + ["b"] * 100,
            "r": [-100] * 2 + [10] * 98 + list(range(100)),
            "time": [np.nan] * 2 + [4.0] * 198,
        }
    )
    trials = bv.read_trials(table, failure="r < 0", policy_column="agent")
    result = reloaded(bv.evaluate(trials, policy="a"))
    assert (result.calls, result.cvar("r").estimate) == (100, pytest.approx(-34))
    assert result.summary().loc["r < 0", "mean"] == pytest.approx(0.02)
    with pytest.raises(bv.ExpressionError, match="no value in 2 of 100"):
        result.mean("time")
    assert result.mean("time", given="r > 0").estimate == 4
    with pytest.raises(bv.InputError, match="Name one"):
        bv.evaluate(trials)


def test_undefined_rollouts_raise_or_are_counted(plane):
    def margin(a, b):
        return np.where(a > 1, np.nan, 1.0)

    with pytest.raises(bv.SimulatorError, match="u1"):
        bv.evaluate(plane(margin), random_seed=1)
    result = bv.evaluate(plane(margin, on_error="failure"), budget=900, random_seed=1)
    assert_near(result.mean("g <= 0"), stats.norm.sf(1), 0.015)
    assert [finding.kind for finding in result.mean("g").findings] == ["no_value"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenarios": {"wet": {"u3": 1}}}, "no variable 'u3'"),
        ({"scenarios": {"u1": 0.4}}, "values to hold"),
        ({"scenarios": {"wet": {"u1": np.nan}}}, "finite number"),
        ({"metrics": ["h"]}, "no metric 'h'"),
        ({"metrics": {"g": "max"}}, "no tail 'max'"),
        ({"metrics": []}, "must list"),
        ({"alpha": 5}, "at most 1"),
        ({"alpha": 1e-4, "budget": 200}, "needs at least"),
        ({"budget": 0}, "whole number"),
        ({"budget": 10**9}, "has room for"),
    ],
)
def test_bad_input(plane, arguments, message):
    with pytest.raises(bv.BayesvalError, match=message):
        bv.evaluate(plane(np.add), **arguments)
