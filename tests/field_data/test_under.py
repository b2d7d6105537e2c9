"""risk.under: right where the stored rollouts reach, and a refusal where they do not."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv
from benchmarks.field_data import two_modes


def run(model, failure, simulate=lambda phi: phi, **options):
    problem = bv.Problem(model, simulate, failure=failure, vectorized=True)
    options = {"budget": 3000, "method": "cross_entropy", **options}
    return bv.failure_probability(problem, random_seed=1, progressbar=False, **options)


def built(declare):
    with pm.Model() as model:
        declare()
    return model


@pytest.fixture(scope="module")
def risk(tmp_path_factory):
    """Loaded from a file, which holds no model."""
    fresh = run(two_modes()[0], "x >= 4 or w >= 6", method="auto")
    return bv.load(fresh.save(tmp_path_factory.mktemp("under") / "risk.nc"))


def assert_matches(answer, truth, within=0.3):
    low, high = answer.interval(0.999)
    assert low <= truth <= high
    assert np.diff(answer.interval())[0] < 2 * within * truth


@pytest.mark.parametrize(
    "change",
    [{}, {"x": (0.5, 1)}, {"x": (-0.4, 1)}, {"x": (0, 1.2)}, {"x": (0, 0.9)}, {"w": (0.3, 1.1)}],
)
def test_modest_shifts_match_the_closed_form(risk, change):
    model, truth = two_modes(**change)
    assert_matches(risk.under(model), truth)


def test_another_tail_family_matches_the_closed_form(risk):
    model = built(lambda: (pm.Normal("w"), pm.StudentT("x", nu=60)))
    assert_matches(risk.under(model), stats.t.sf(4, 60))


@pytest.mark.parametrize("method", ["auto", "cross_entropy", "subset"])
def test_a_widened_variable_that_opens_an_unvisited_mode_is_refused(method):
    risk = run(two_modes()[0], "x >= 4 or w >= 14", method=method)
    assert risk.sample_phi["w"].max() < 14
    with pytest.raises(bv.CoverageError, match=r"cannot answer(.|\n)*Rerun"):
        risk.under(two_modes(w=(0, 4))[0])


def test_an_unvisited_mode_is_refused_though_the_weights_look_healthy():
    risk = run(two_modes()[0], "x >= 2 or w >= 5", method="monte_carlo", budget=20_000)
    rare_gusts = built(lambda: (pm.Normal("x"), pm.NormalMixture("w", [0.98, 0.02], [0, 7], 1)))
    with pytest.raises(bv.CoverageError, match="'w' above"):
        risk.under(rare_gusts)


def test_a_new_correlation_that_opens_an_unvisited_mode_is_refused():
    def environment(correlation):
        covariance = correlation + (1 - correlation) * np.eye(6)
        return built(lambda: (pm.Normal("x"), pm.MvNormal("w", np.zeros(6), covariance)))

    def simulate(phi):
        return {"x": phi["x"], "total": phi["w"].sum(axis=1)}

    risk = run(
        environment(0), "x > 2.5 or total > 11", simulate, method="monte_carlo", budget=10**5
    )
    with pytest.raises(bv.CoverageError, match=r"joint extreme|effective failures"):
        risk.under(environment(0.3))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (lambda: pm.Uniform("w", 0, 1), lambda: pm.Uniform("w", 0, 1.02), "wider support"),
        (
            lambda: pm.LogNormal("w", 0, 0.2),
            lambda: pm.Normal("w", 1, 0.3),
            "wider support|'w' below",
        ),
        (lambda: pm.TruncatedNormal("w", lower=-2), lambda: pm.Normal("w"), "wider support"),
        (
            lambda: pm.Categorical("w", [0.5, 0, 0.5]),
            lambda: pm.Categorical("w", [0.5, 0.01, 0.49]),
            "wider support",
        ),
        (
            lambda: pm.Mixture("w", [0.5, 0.5], pm.Uniform.dist([0, 2], [1, 3])),
            lambda: pm.Uniform("w", 0, 3),
            "wider support",
        ),
        (lambda: pm.Normal("w"), lambda: pm.Censored("w", pm.Normal.dist(), -3, 3), "point masses"),
        (lambda: pm.Normal("w"), lambda: pm.Normal("v"), "different variables"),
        (lambda: pm.Normal("w"), lambda: pm.Normal("w", shape=2), "has shape"),
        (lambda: pm.Normal("w"), lambda: pm.Poisson("w", 1), "discrete in one"),
        (
            lambda: pm.Deterministic("w", 1 + pm.Normal("z")),
            lambda: pm.Deterministic("w", 2 + pm.Normal("z")),
            "changes or lacks 'w'",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:No safe default transform")
def test_an_environment_that_no_weights_can_reach_is_refused(before, after, message):
    original = built(lambda: (pm.Normal("x"), before()))
    risk = run(original, "x > 1", method="monte_carlo")
    assert risk.under(original).estimate == pytest.approx(risk.estimate, rel=0.01)
    with pytest.raises(bv.CoverageError, match=message):
        risk.under(built(lambda: (pm.Normal("x"), after())))


def test_narrower_supports_and_other_shares_match_the_closed_form():
    def environment(wet, low):
        return built(lambda: (pm.Bernoulli("wet", wet), pm.Uniform("x", low, 1)))

    risk = run(environment(0.2, 0), "wet > 0 and x > 0.8", method="monte_carlo", budget=10_000)
    assert_matches(risk.under(environment(0.5, 0.5)), 0.5 * 0.4)


def test_a_count_with_a_higher_rate_matches_the_closed_form():
    risk = run(built(lambda: pm.Poisson("n", 30)), "n > 50")
    assert_matches(risk.under(built(lambda: pm.Poisson("n", 33))), stats.poisson.sf(50, 33))
    risk = run(built(lambda: pm.Poisson("n", 8)), "n > 18")
    assert_matches(risk.under(built(lambda: pm.Poisson("n", 9))), stats.poisson.sf(18, 9))


def test_changed_data_needs_the_word_that_the_simulator_ignores_it():
    with pm.Model() as model:
        pm.Normal("x", pm.Data("mean", 0.0))
        risk = run(model, "x > 3")
        pm.set_data({"mean": 0.5})
    with pytest.raises(bv.CoverageError, match=r"ignore=\['mean'\]"):
        risk.under(model)
    assert_matches(risk.under(model, ignore=["mean"]), stats.norm.sf(2.5))


def test_a_risk_without_failures_or_rollouts_is_refused():
    model = two_modes()[0]
    for risk in run(model, "x > 9", method="monte_carlo"), bv.from_counts(3, 100):
        with pytest.raises(bv.CoverageError):
            risk.under(model)


def test_it_is_never_a_pass(risk):
    answer = risk.under(two_modes(x=(0.5, 1))[0])
    assert (answer.verdict(0.1), answer.verdict(1e-6), answer.calls) == ("inconclusive", "fail", 0)


def test_several_environments_make_a_table_and_a_forest(risk, tmp_path):
    (calm, low), (windy, high) = two_modes(x=(-0.3, 1)), two_modes(x=(0.5, 1))
    several = bv.load(risk.under({"calm": calm, "$windy/": windy}).save(tmp_path / "what_if.nc"))
    np.testing.assert_allclose(several.summary()["estimate"], [low, high], rtol=0.1)
    assert several["calm"].estimate == several.summary().loc["calm", "estimate"]
    assert "Highest in $windy/" in repr(several)
    plotted = several.plot("forest").axes[0].collections[-1].get_offsets()[:, 0]
    np.testing.assert_allclose(10**plotted, [risk.estimate, *several.summary()["estimate"]])
    with pytest.raises(bv.InputError, match="Pick one"):
        several.interval()
    with pytest.raises(bv.CoverageError, match="for 'storm'"):
        risk.under({"calm": calm, "storm": two_modes(w=(0, 4))[0]})


def covers_or_refuses(risk, model, exact):
    try:
        low, high = risk.under(model).interval(0.99)
    except bv.CoverageError:
        return True
    return low < exact < high


@pytest.mark.parametrize("wet", [1e-4, 0.002, 0.02])
def test_a_condition_made_common_may_be_in_no_stored_failure(wet):
    def weather(wet):
        with pm.Model() as model:
            pm.Bernoulli("wet", wet)
            pm.Normal("x")
        return model

    problem = bv.Problem(weather(wet), lambda phi: phi, failure="x > 3", vectorized=True)
    risk = bv.failure_probability(problem, method="monte_carlo", budget=30_000, random_seed=1)
    assert covers_or_refuses(risk, weather(0.5), stats.norm.sf(3))


@pytest.mark.parametrize("seed", range(4))
def test_a_corner_that_the_run_overlooked_is_allowed_for_or_refused(seed):
    def site(shift):
        with pm.Model() as model:
            pm.Normal("x")
            pm.Normal("w", shift)
            pm.Normal("y", shift)
        return model

    problem = bv.Problem(
        site(0),
        lambda phi: {"crash": (phi["x"] > 4) | ((phi["w"] > 4) & (phi["y"] > 3))},
        failure="crash",
        vectorized=True,
    )
    risk = bv.failure_probability(problem, method="cross_entropy", budget=3000, random_seed=seed)
    assert covers_or_refuses(risk, site(1), stats.norm.sf(4) + stats.norm.sf(3) * stats.norm.sf(2))
