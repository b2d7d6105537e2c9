"""The risk as a result: its numbers, text, plots and file, and what it refuses."""

import json

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv


@pytest.fixture(scope="module")
def risk():
    with pm.Model(coords={"wheel/side": ["left", "right"]}) as model:
        pm.Normal("mode")
        pm.Normal("slip", dims="wheel/side")
        pm.Bernoulli("wet $", 0.3)
    problem = bv.Problem(
        model, lambda phi: {"m/s": phi["mode"]}, failure="`m/s` > 3.5", vectorized=True
    )
    return bv.failure_probability(problem, method="cross_entropy", budget=3000, random_seed=2**100)


def test_counts_give_the_exact_beta():
    risk = bv.from_counts(3, 50, prior=(0.5, 2))
    exact = stats.beta(3.5, 49)
    assert (risk.estimate, risk.upper(0.99999)) == pytest.approx((exact.mean(), exact.ppf(0.99999)))
    assert risk.draws.mean() == pytest.approx(exact.mean(), rel=1e-3)
    assert [risk.verdict(limit) for limit in (0.01, 0.07, 0.2)] == ["fail", "inconclusive", "pass"]


def test_no_failures_shows_a_bound_and_no_point_value():
    assert "0 of 50, below 5.7%" in repr(bv.from_counts(0, 50))


def test_no_failures_is_never_a_fail():
    assert bv.from_counts(0, 50).verdict(1e-6) == "inconclusive"


def test_a_tiny_risk_and_a_high_level_survive_display():
    risk = bv.from_counts(29, 10**8 - 2)
    assert "3.0e-7" in repr(risk)
    assert "3.0e-7" in risk._repr_html_()
    legend = " ".join(t.get_text() for t in risk.plot(prob=0.995).axes[0].get_legend().get_texts())
    assert "99.5% interval" in legend
    assert "3.00e-7" in legend
    assert json.loads(json.dumps([risk.estimate, risk.interval(0.995)]))[0] == pytest.approx(3e-7)


def test_a_saved_risk_is_whole(risk, tmp_path):
    loaded = bv.load(risk.save(tmp_path / "risk.nc"))
    assert loaded.data.identical(risk.data)
    assert loaded.meta["seed"] == 2**100
    assert (repr(loaded), loaded.interval()) == (repr(risk), risk.interval())
    assert loaded.sensitivity().equals(risk.sensitivity())
    assert loaded.modes()["mode"].equals(risk.modes()["mode"])
    assert loaded.most_likely_failure["mode"] > 3.5


@pytest.mark.parametrize("edge", [4.0, 4.5, 5.0])
def test_chains_of_any_depth_reload_exactly(normals, tmp_path, edge):
    problem = normals(lambda a, b: edge - a)
    risk = bv.failure_probability(problem, method="subset", budget=5000, random_seed=0)
    assert bv.load(risk.save(tmp_path / "risk.nc")).data.identical(risk.data)


def test_a_damaged_file_is_named(risk, tmp_path):
    path = risk.save(tmp_path / "risk.nc")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(bv.FileError, match=r"risk\.nc"):
        bv.load(path)


def test_failures_are_a_posterior_to_arviz(risk):
    from arviz_stats import summary

    table = summary(risk.failures, kind="stats", round_to="none")
    assert table["mean"].iloc[0] == pytest.approx(stats.truncnorm.mean(3.5, np.inf), abs=0.04)
    assert "slip[left]" in table.index


def test_plots_show_the_numbers(risk):
    _, mean, limit = risk.plot(limit=1e-3).axes[0].lines
    assert 10 ** mean.get_xdata()[0] == pytest.approx(risk.estimate)
    assert limit.get_xdata()[0] == pytest.approx(-3)
    calls, logs = risk.plot("convergence").axes[0].lines[0].get_data()
    assert (calls[-1], 10 ** logs[-1]) == pytest.approx((risk.calls, risk.estimate))
    assert (10 ** risk.plot("weights").axes[0].lines[0].get_ydata()).sum() == pytest.approx(1)
    bars = risk.plot("sensitivity").axes[0].patches
    assert [bar.get_width() for bar in bars] == list(risk.sensitivity()["share"])
    figure = risk.plot("pairs", var_names=["mode", "slip[1]", "wet $"])
    nominal, failures = (cloud.get_offsets()[:, 0] for cloud in figure.axes[3].collections)
    assert np.mean(nominal) < 1 < 3.5 < failures.min()
    with pytest.raises(bv.CoverageError, match="no failures"):
        bv.from_counts(1, 9).plot("pairs")


def proposal(family, name, *parameters, **options):
    with pm.Model() as model:
        family(name, *parameters, **options)
    return model


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "subsets"}, "Did you mean 'subset'"),
        ({"method": "subset", "budget": 20}, "at least 300"),
        ({"budget": 1000.5}, "whole number"),
        ({"budget": "1000"}, "whole number"),
        ({"budget": float("inf")}, "whole number"),
        ({"precision": 10}, "0.1 means"),
        ({"random_sed": 1}, "random_seed"),
        ({"policy": "cautious"}, "no parameter named 'policy'"),
        ({"method": "importance"}, "needs proposal="),
        ({"method": "subset", "proposal": proposal(pm.Normal, "u1")}, "goes with"),
        ({"proposal": proposal(pm.Normal, "u3")}, "no random variable 'u3'"),
        ({"proposal": proposal(pm.Normal, "u1", shape=3)}, r"shape \(\)"),
        ({"proposal": proposal(pm.Poisson, "u1", 3)}, "discrete"),
        ({"proposal": {"u1": 3}}, "(?i)model"),
    ],
)
def test_bad_arguments(normals, arguments, cause):
    with pytest.raises(bv.BayesvalError, match=cause):
        bv.failure_probability(normals(lambda a, b: 3 - a), **arguments)


@pytest.mark.parametrize(
    ("margin", "rule", "cause"),
    [
        (lambda a, b: a[:-1], "g <= 0", "'g'"),
        (lambda a, b: a, "gap <= 0", "'gap'"),
        (lambda a, b: np.c_[a, b], "g <= 0", "min"),
        (lambda a, b: a, None, "needs a failure rule"),
    ],
)
def test_bad_simulators(normals, margin, rule, cause):
    with pytest.raises(bv.BayesvalError, match=cause):
        bv.failure_probability(normals(margin, rule), budget=500)


@pytest.mark.parametrize(
    "arguments", [(50, 3), (-1, 5), (0.5, 5), (0, 0), (1, 5, (0, 1)), (1, 5, 1), (True, 5)]
)
def test_bad_counts(arguments):
    with pytest.raises(bv.InputError):
        bv.from_counts(*arguments)
