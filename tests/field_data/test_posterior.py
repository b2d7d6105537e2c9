"""Problem(posterior=): a risk for each posterior draw."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayesval as bv
from bayesval.problem.posterior_draws import PosteriorDraws
from benchmarks.field_data import as_posterior, evenly, from_the_prior, unknown_mean

QUIET = {"random_seed": 1, "progressbar": False}
EXACT = stats.norm.sf([4.75 / np.hypot(1, 0.2), 4.75 + 0.392, 4.75 - 0.392])


def finding(result, kind):
    return next((one for one in result.findings if one.kind == kind), None)


def assert_each_draw_has_its_own_risk(risk, exact, name="mu", tolerance=4.5):
    """Against the closed form, within the error that each draw's effective failures allow."""
    per_draw = risk.data["field_data"]
    truth, ess = exact(risk.data["parameters"][name].values), per_draw["failure_ess"].values
    assert (per_draw["p_fail"].values[truth == 0] == 0).all()
    known = ess >= 10
    assert np.median(ess[truth >= np.quantile(truth, 0.7)]) >= 10
    errors = np.log(per_draw["p_fail"].values[known] / truth[known]) * np.sqrt(ess[known])
    assert np.abs(errors).max() < tolerance


@pytest.fixture(scope="module")
def risk():
    return bv.failure_probability(unknown_mean(draws=1000), budget=4000, **QUIET)


def test_the_interval_carries_the_field_data(risk):
    assert [risk.estimate, *risk.interval()] / EXACT == pytest.approx(np.ones(3), rel=0.12)
    assert risk.verdict(3e-6) == "inconclusive"
    assert risk.calls <= 4000
    assert_each_draw_has_its_own_risk(risk, lambda mu: stats.norm.sf(4.75 - mu))


def test_it_says_to_get_more_field_data(risk):
    assert risk.meta["uncertainty"]["field_data"] > 0.95
    assert "more field data" in finding(risk, "uncertainty_split").remedy


def test_with_ample_data_it_says_to_run_more_rollouts():
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Normal("mean_of_many", mu, 1e-3, observed=0.0)
        pm.Normal("x", mu, 1)
    posterior = as_posterior(mu=np.random.default_rng(0).normal(0, 1e-3, 100))
    problem = bv.Problem(model, lambda phi: phi, failure="x > 3", posterior=posterior)
    risk = bv.failure_probability(problem, budget=600, **QUIET)
    assert "more rollouts" in finding(risk, "uncertainty_split").remedy


def test_failures_beyond_the_data_are_a_finding(risk):
    beyond = finding(risk, "extrapolation")
    assert "'x' above the highest of the 25 values of 'measured'" in beyond.message
    assert beyond.value == pytest.approx((4.88 - 2.05) / 0.975, abs=0.15)


def test_failures_within_the_data_are_not():
    risk = bv.failure_probability(unknown_mean(draws=100, limit=0.5), budget=600, **QUIET)
    assert finding(risk, "extrapolation") is None


def test_a_saved_risk_is_whole_and_can_be_reweighted(risk, tmp_path):
    loaded = bv.load(risk.save(tmp_path / "risk.nc"))
    assert loaded.data.identical(risk.data)
    with pm.Model() as fixed:
        pm.Normal("x", 0.3, 1)
    assert loaded.under(fixed).estimate / stats.norm.sf(4.45) == pytest.approx(1, rel=0.12)


def test_another_fitted_problem_brings_its_own_posterior(risk):
    again = risk.under(unknown_mean(draws=200))
    assert [again.estimate, *again.interval()] / EXACT == pytest.approx(np.ones(3), rel=0.15)


@pytest.mark.parametrize(
    ("problem", "shift"),
    [
        (lambda: unknown_mean(centred=False, draws=500), 1),
        (lambda: unknown_mean(draws=500, simulate=lambda phi: {"x": phi["x"] + phi["mu"]}), 2),
        (lambda: unknown_mean(draws=500, simulate=lambda phi: {"x": phi["x"] - phi["mu"]}), 0),
    ],
    ids=["through a Deterministic", "directly", "to cancel it"],
)
def test_a_simulator_that_reads_a_parameter_gets_the_right_risks(problem, shift):
    risk = bv.failure_probability(problem(), budget=6000, **QUIET)
    assert not risk.meta["shared_rollouts"]
    assert_each_draw_has_its_own_risk(risk, lambda mu: stats.norm.sf(4.75 - shift * mu))
    assert risk.upper() / stats.norm.sf(4.75 - shift * 0.329) == pytest.approx(1.1, abs=0.4)
    with pytest.raises(bv.CoverageError, match="parameters directly"):
        risk.under(problem())


def test_a_parameter_read_only_under_rare_draws_is_noticed():
    def simulate(phi):
        return {"x": phi["x"] + (phi["mu"] > 0.55)}

    problem = unknown_mean(draws=1000, limit=2, simulate=simulate)
    assert not bv.failure_probability(problem, budget=600, **QUIET).meta["shared_rollouts"]


def test_simulator_noise_is_not_taken_for_reading_a_parameter():
    def simulate(phi, rng):
        return {"x": phi["x"] + rng.normal(0, 0.3, len(phi["x"]))}

    problem = unknown_mean(draws=200, limit=3, simulate=simulate)
    risk = bv.failure_probability(problem, budget=2000, **QUIET)
    assert risk.meta["shared_rollouts"]
    assert_each_draw_has_its_own_risk(risk, lambda mu: stats.norm.sf(3, mu, np.hypot(1, 0.3)))


def unknown_bound(declare, failure):
    """Twenty values, uniform up to a bound, leave that bound Pareto distributed."""
    with pm.Model() as model:
        bound = pm.HalfFlat("bound")
        pm.Uniform("measured", 0, bound, observed=np.linspace(0.05, 1, 20))
        declare(bound)
    posterior = as_posterior(bound=stats.pareto.ppf(evenly(400, np.random.default_rng(0)), 19))
    problem = bv.Problem(
        model, lambda phi: {"x": phi["x"]}, failure=failure, vectorized=True, posterior=posterior
    )
    return bv.failure_probability(problem, budget=5000, **QUIET)


def test_a_support_that_depends_on_a_parameter():
    risk = unknown_bound(lambda bound: pm.Uniform("x", 0, bound), "x > 1.03")
    assert_each_draw_has_its_own_risk(risk, lambda b: np.maximum(1 - 1.03 / b, 0), "bound")
    assert risk.upper() / (1 - 1.03 / stats.pareto.ppf(0.95, 19)) == pytest.approx(1, rel=0.2)
    assert finding(risk, "draw_ess").severity == "warning"


def test_a_point_mass_that_moves_with_a_parameter():
    risk = unknown_bound(lambda b: pm.Censored("x", pm.Normal.dist(), None, b), "x > 1.03")
    assert not risk.meta["shared_rollouts"]
    assert_each_draw_has_its_own_risk(risk, lambda b: (b > 1.03) * stats.norm.sf(1.03), "bound")


def test_no_failure_gives_a_bound_for_the_riskier_draws_too():
    risk = bv.failure_probability(unknown_mean(draws=100, limit=1000), budget=600, **QUIET)
    assert not risk.found_failure
    assert risk.upper() > 20 / 600


def test_compare_holds_the_posterior_draw_in_common():
    problem = unknown_mean(draws=200, simulate=lambda phi, policy: {"x": phi["x"] + policy})
    both = bv.compare(problem, policies={"a": 0.0, "b": 0.1}, budget=4000, **QUIET)
    a, b = (np.log(both.risks[name].draws) for name in "ab")
    assert np.corrcoef(a, b)[0, 1] > 0.99
    assert both.prob_safer("a", "b") > 0.99


def test_other_analyses_run_on_the_posterior_predictive():
    spread = bv.evaluate(unknown_mean(draws=200), budget=40_000, **QUIET).std("x").estimate
    assert spread == pytest.approx(np.hypot(1, 0.2), abs=0.013)


def test_the_truth_ranks_uniformly_over_data_sets_from_the_prior():
    """Few data sets, but each is also checked against its exact posterior of the risk."""
    ranks = []
    for seed in range(4):
        problem, truth = from_the_prior(np.random.default_rng(seed), draws=200)
        risk = bv.failure_probability(problem, budget=1200, random_seed=seed, progressbar=False)
        drawn = problem.posterior.posterior
        exact = stats.norm.sf(4, drawn["mu"], np.sqrt(drawn["variance"]))
        ranks.append(np.mean(risk.draws < truth))
        assert ranks[-1] == pytest.approx(np.mean(exact < truth), abs=0.07)
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("count", [1, 7, 1000])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_standard_normals_pick_every_draw_equally_often(count, size):
    rng = np.random.default_rng(0)
    draws = PosteriorDraws.arranged({"a": rng.normal(size=(count, size))}, ["a"], 4000)
    np.testing.assert_array_equal(draws.pick(draws.normals(np.arange(count))), np.arange(count))
    picked = np.bincount(draws.pick(rng.normal(size=(50 * count, draws.dim))), minlength=count)
    assert count == 1 or stats.chisquare(picked).pvalue > 1e-4


def with_data(posterior, values):
    posterior["observed_data"] = xr.DataTree(xr.Dataset({"measured": ("row", values)}))
    return posterior


GOOD = np.random.default_rng(0).normal(0, 0.2, 200)
BY_GROUP = xr.Dataset({"mu": (("chain", "draw", "group"), GOOD.reshape(2, 50, 2))})


@pytest.mark.parametrize(
    ("posterior", "message"),
    [
        ({"mu": GOOD}, "takes what pm.sample returned"),
        (as_posterior(mean=GOOD), "no draws of 'mu'"),
        (BY_GROUP, r"'mu' has shape \(2,\)"),
        (as_posterior(mu=GOOD * np.nan), "not finite"),
        (with_data(as_posterior(mu=GOOD), np.zeros(25)), "other values of 'measured'"),
        (as_posterior(mu=GOOD + 1), "far from where the data and prior put it"),
        (as_posterior(mu=GOOD * 5), "far from where the data and prior put it"),
    ],
)
def test_a_foreign_posterior_is_refused(posterior, message):
    with pytest.raises(bv.ModelError, match=message):
        bv.Problem(unknown_mean(draws=2).model, dict, posterior=posterior)


def test_a_posterior_needs_observed_variables():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("mu"))
    with pytest.raises(bv.ModelError, match="observed variables"):
        bv.Problem(model, dict, posterior=as_posterior(mu=GOOD))


@pytest.fixture(scope="module")
def drifting():
    """x ~ N(μ, 1) with μ ~ N(0, 0.2²), and two more standard normals."""
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Normal("mean_of_many", mu, 0.2, observed=0.0)
        pm.Normal("x", mu, 1)
        pm.Normal("a")
        pm.Normal("b")

    def simulate(phi, policy="a"):
        return {"x": phi["x"], "g": 3 - phi["x"] - phi[policy]}

    posterior = as_posterior(mu=stats.norm.ppf(evenly(400, np.random.default_rng(0)), 0, 0.2))
    return bv.Problem(model, simulate, failure="g <= 0", vectorized=True, posterior=posterior)


def test_more_rollouts_do_not_hide_the_field_data_from_an_evaluation(drifting, tmp_path):
    result = bv.load(bv.evaluate(drifting, budget=40_000, **QUIET).save(tmp_path / "one.nc"))
    for statistic in result.mean("x"), result.quantile("x", 0.1), result.cvar("x", 0.1):
        assert statistic.draws.std() == pytest.approx(0.2, rel=0.25)
    assert result.std("x").draws.std() < 0.02
    exact = stats.norm.sf([1.392, 0.608])
    assert result.mean("x > 1").interval() == pytest.approx(exact, rel=0.12)


def test_nor_from_a_front_a_worst_case_or_an_envelope(drifting):
    objectives, within = {"x": "min", "g": "max"}, {"a": (-4, 4)}
    front = bv.pareto(drifting, {"a": "a"}, objectives=objectives, budget=20_000, **QUIET)
    worst = bv.worst_case(drifting, minimize="g", within=within, budget=40_000, **QUIET)
    by_mean = bv.envelope(drifting, over=within, metric="g", at_least=0, budget=8000, **QUIET)
    by_chance = bv.envelope(drifting, over=within, budget=20_000, **QUIET)
    for number in front.value("a", "x"), worst.value, by_mean.margin, by_chance.margin:
        assert number.draws.std() == pytest.approx(0.2, rel=0.3)


def test_separate_runs_from_one_seed_do_not_pass_for_paired(drifting):
    risks = {name: bv.failure_probability(drifting, name, budget=600, **QUIET) for name in "ab"}
    own_error = np.median(risks["a"].data["field_data/failure_ess"]) ** -0.5
    assert np.log(bv.compare(risks).ratio("a", "b").draws).std() > own_error
