import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv
from bayesval.estimators.boundary.nearest import Geometry
from bayesval.estimators.boundary.safe_box import confirm
from bayesval.estimators.boundary.survey import Probe, survey

SQUARE = {"u1": (-4, 4), "u2": (-4, 4)}


def diagonal(a, b):
    return 3 - a - b


def kinds(result):
    return [finding.kind for finding in result.findings]


def assert_margin(result, exact, widest):
    low, high = result.margin.interval(0.999)
    assert low <= exact <= high
    assert np.diff(result.margin.interval()) < widest


def test_the_nearest_failure_of_a_plane(plane, reloaded):
    result = reloaded(bv.envelope(plane(diagonal), over=SQUARE, budget=600, random_seed=1))
    assert result.calls <= 600
    assert_margin(result, 3 / 2**0.5, 0.02)
    assert result.nearest_unsafe == pytest.approx({"u1": 1.5, "u2": 1.5}, abs=0.04)
    assert 2.8 < result.safe_box["u1"][1] + result.safe_box["u2"][1] <= 3
    prob = result.prob_acceptable
    exact = diagonal(prob["u1"], prob["u2"])
    assert ((prob > 0.5) == (exact > 0)).where(abs(exact) > 0.02, True).all()
    assert "u1 below" in " ".join(repr(result).split())
    (line,) = (one for one in result.plot().axes[0].lines if one.get_label().startswith("margin"))
    assert line.get_xydata()[1].tolist() == list(result.nearest_unsafe.values())


def test_noise_moves_the_edge_to_the_required_reliability(plane):
    result = bv.envelope(plane(diagonal, noise=0.5), over=SQUARE, reliability=0.9, random_seed=1)
    edge = 3 - 0.5 * stats.norm.ppf(0.9)
    assert_margin(result, edge / 2**0.5, 0.2)
    assert result.safe_box["u1"][1] + result.safe_box["u2"][1] < edge
    near_edge = np.abs(result.data["sites"]["point"].sum("parameter") - edge) < 1
    assert near_edge.mean() > 0.5  # an even spread would put 18% there


def test_other_variables_are_drawn_from_the_environment(plane):
    result = bv.envelope(plane(diagonal), over={"u1": (-4, 4)}, budget=1000, random_seed=1)
    assert_margin(result, 3 - stats.norm.ppf(0.95), 0.7)
    assert result.plot().axes[0].get_xlabel() == "u1"


def test_an_expected_metric_with_its_own_nominal_and_scale(plane):
    result = bv.envelope(
        plane(np.add, noise=1, failure=None),
        over=SQUARE,
        metric="g",
        at_most=2,
        nominal={"u1": -1},
        scale={"u1": 2, "u2": 0.5},
        budget=600,
        random_seed=1,
    )
    assert_margin(result, 3 / np.hypot(2, 0.5), 0.3)


def test_a_small_island_is_found_through_the_margins(plane):
    problem = plane(lambda a, b: np.hypot(a - 1.5, b + 1) - 0.2)
    result = bv.envelope(problem, over=SQUARE, budget=800, random_seed=1)
    assert_margin(result, np.hypot(1.5, 1) - 0.2, 0.4)


def test_stray_failures_do_not_hide_a_cliff(plane):
    problem = plane(lambda a, b: np.where((a > 2) | (b > stats.norm.isf(0.015)), -1, 1))
    result = bv.envelope(problem, over={"u1": (-4, 4)}, budget=1500, random_seed=1)
    assert_margin(result, 2, 0.2)


def test_rare_disasters_count_in_a_mean(plane):
    problem = plane(lambda a, b: 1 - 200 * (stats.norm.cdf(b) < 0.005 * np.exp(a - 2)))
    result = bv.envelope(problem, over={"u1": (-4, 4)}, metric="g", at_least=0, random_seed=1)
    assert_margin(result, 2, 4)
    assert result.margin.lower() < 2


def test_natural_units_a_discrete_parameter_and_odd_names(reloaded):
    with pm.Model() as model:
        pm.Normal("air speed", 100, 10)
        pm.Poisson("$lag$", 4)
        pm.Uniform("draw", 0, 1)

    def simulate(phi):
        return {"ok": (phi["air speed"] < 130) & (phi["$lag$"] < 8)}

    problem = bv.Problem(model, simulate, failure="not ok", vectorized=True)
    over = {"air speed": (50, 150), "$lag$": (0, 12), "draw": (0, 1)}
    result = reloaded(bv.envelope(problem, over=over, budget=800, resolution=15, random_seed=1))
    assert result.margin.estimate == pytest.approx(2, rel=0.01)
    assert result.nearest_unsafe["$lag$"] == 8
    assert result.prob_acceptable.shape == (15, 13, 15)
    assert len([ax for ax in result.plot(rollouts=True).axes if ax.images]) == 3


@pytest.mark.parametrize("noise", [0, 1])
def test_safe_everywhere_gives_a_lower_bound(plane, noise):
    over = {"u1": (-3, 2), "u2": (0, 3)}
    result = bv.envelope(plane(lambda a, b: 30 - a, noise), over=over, budget=700, random_seed=1)
    assert result.margin_is_lower_bound
    assert result.margin.estimate == pytest.approx(2, rel=1e-3)
    assert "at least" in repr(result.margin)
    assert result.safe_box == over
    assert result.prob_acceptable.min() > 0.9
    result.plot("margin")


def test_unsafe_everywhere_gives_zero(plane):
    result = bv.envelope(plane(lambda a, b: a - 30), over=SQUARE, budget=300, random_seed=1)
    assert result.margin.interval() == (0, 0)
    assert result.safe_box is None
    assert "unsafe_everywhere" in kinds(result)
    assert result.prob_acceptable.max() < 0.1
    result.plot()


def test_an_unsafe_nominal_point_has_no_margin_but_a_safe_box(plane):
    nominal = {"u1": 3, "u2": 3}
    result = bv.envelope(plane(diagonal), over=SQUARE, nominal=nominal, budget=300, random_seed=1)
    assert (result.margin.estimate, result.nearest_unsafe) == (0, nominal)
    assert kinds(result) == ["nominal_unsafe"]
    assert result.safe_box["u1"][1] + result.safe_box["u2"][1] <= 3


def test_fresh_rollouts_refute_a_box_that_is_too_large():
    rng = np.random.default_rng(1)

    def run(points, repeats):
        margins = 0.7 - points + 0.05 * rng.standard_normal((len(points), repeats))
        return 1.0 * (margins > 0), margins.min(axis=1)

    probe = Probe(run, 0.95, may_be_noisy=True)
    geometry = Geometry(np.array([0.2]), np.ones(1), lambda points: points, np.array([False]))
    found = survey(probe, geometry, 300, rng)
    tests = [confirm(np.c_[[0, end]], found, probe, geometry, 300, rng) for end in (0.5, 0.7)]
    assert [test.status for test, _ in tests] == ["confirmed", "refuted"]
    kept, loosened = (after.surface.slack(np.array([[0.62]]))[1] for _, after in tests)
    assert loosened > 1.5 * kept


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"over": {}}, "one or more"),
        ({"over": {"u1": (1, 1)}}, "empty"),
        ({"over": {"u1": (2, -2)}}, "reversed"),
        ({"over": {"u1": (0, np.inf)}}, "finite"),
        ({"over": {"u1": 3}}, "pair"),
        ({"over": {"u3": (0, 1)}}, "no variable 'u3'"),
        ({"over": {"u1": (1, 2)}}, "median .* outside"),
        ({"nominal": {"u1": 5}}, "outside its range"),
        ({"nominal": {"u3": 0}}, "'u3'"),
        ({"scale": {"u1": 0}}, "positive unit"),
        ({"reliability": 95}, "between 0 and 1"),
        ({"reliability": 0.9999, "budget": 500}, "could not show"),
        ({"metric": "g"}, "in one way"),
        ({"metric": "h", "at_least": 0}, "no metric 'h'"),
        ({"metric": "1 / (0 * g)", "at_least": 0}, "infinite"),
        ({"metric": "min(g, 0)", "at_least": 0}, "sits exactly on its limit"),
        ({"resolution": 5000}, "at most 1,000,000 cells"),
        ({"budget": 5}, "at least 60"),
    ],
)
def test_bad_input(plane, arguments, message):
    with pytest.raises(bv.BayesvalError, match=message):
        bv.envelope(plane(diagonal, noise=1), **{"over": SQUARE, **arguments})
