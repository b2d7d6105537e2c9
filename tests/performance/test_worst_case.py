import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv

SQUARE = {"u1": (-4, 4), "u2": (-4, 4)}


def places(result):
    return sorted((round(phi["u1"]), round(phi["u2"])) for phi in result.cases()["phi"])


def test_the_plausible_region_of_a_plane(plane, reloaded):
    found = bv.worst_case(plane(lambda a, b: 3 - a - b), minimize="g", budget=300, random_seed=1)
    found = reloaded(found)
    assert found.calls <= 300
    assert found.phi == pytest.approx({"u1": 8**0.5, "u2": 8**0.5}, abs=1e-3)
    assert found.value.interval() == pytest.approx([3 - 32**0.5] * 2)
    assert found.tail_probability == pytest.approx(stats.norm.sf(4))
    assert len(found.cases()) == 1
    assert found.plot("search").axes[0].lines[0].get_ydata()[-1] == found.value.estimate


def test_three_equal_worst_cases(plane):
    problem = plane(lambda a, b: np.minimum(4 - abs(a), 4 - b))
    found = bv.worst_case(problem, minimize="g", budget=800, random_seed=1)
    assert places(found) == [(-4, 0), (0, 4), (4, 0)]
    assert found.cases()["value"].tolist() == pytest.approx([0] * 3, abs=1e-3)
    assert len(found.plot().legends[0].texts) == 3


def test_a_variable_that_does_not_matter_makes_no_second_case(plane):
    problem = plane(lambda a, b: -((a - 1) ** 2))
    found = bv.worst_case(problem, maximize="g", within=SQUARE, budget=300, random_seed=1)
    assert found.phi["u1"] == pytest.approx(1, abs=1e-3)
    assert len(found.cases()) == 1


def test_the_lowest_of_many_pits_in_a_vector():
    with pm.Model() as model:
        pm.Normal("x", shape=4)
    centre = np.array([1.3, -2.2, 0.4, 3.1])

    def pits(phi):
        x = phi["x"] - centre
        return {"height": (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)}

    problem = bv.Problem(model, pits, vectorized=True)
    found = bv.worst_case(problem, minimize="height", within={"x": (-5, 5)}, random_seed=1)
    np.testing.assert_allclose(found.phi["x"], centre, atol=1e-3)
    assert found.distance == pytest.approx(np.linalg.norm(centre), abs=1e-3)


def test_noise_does_not_flatter_the_value(plane):
    def bowl(a, b):
        return ((a - 1) ** 2 + (b + 2) ** 2) / 2

    problem, errors = plane(bowl, noise=1), []
    for seed in range(6):
        found = bv.worst_case(problem, minimize="g", within=SQUARE, budget=1200, random_seed=seed)
        exact = bowl(*found.phi.values())
        assert exact < 0.3
        errors.append((found.value.estimate - exact) / found.value.draws.std())
    assert abs(np.sum(errors)) < 3.3 * len(errors) ** 0.5


def test_two_worst_cases_in_noise(plane):
    problem = plane(lambda a, b: (abs(a) - 2) ** 2 + b**2, noise=0.3)
    assert places(bv.worst_case(problem, minimize="g", within=SQUARE, random_seed=1)) == [
        (-2, 0),
        (2, 0),
    ]


def test_other_variables_are_averaged_over(plane):
    # The spread is greatest at u1 = 2 and the mean lowest at -1; the mean must win.
    problem = plane(lambda a, b: (a + 1) ** 2 / 4 + (a + 2) * b)
    found = bv.worst_case(problem, minimize="g", within={"u1": (-2, 2)}, random_seed=1)
    assert list(found.phi) == ["u1"]
    assert found.phi["u1"] == pytest.approx(-1, abs=0.7)


def test_improbability_in_a_model_with_structure():
    with pm.Model() as model:
        gust = pm.Normal("gust", pm.Normal("wind", 0, 3), 4)
        pm.Deterministic("load", 2 * gust)
        pm.Poisson("faults", 2)
        pm.Uniform("wear", 0, 1)
    problem = bv.Problem(model, lambda phi: dict(phi), vectorized=True)

    def tail(name, high):
        within = {name: (0, high)}
        found = bv.worst_case(problem, maximize=name, within=within, budget=60, random_seed=1)
        assert found.phi == {name: high}
        return found.tail_probability

    assert tail("gust", 15) == pytest.approx(stats.norm.sf(3), rel=1e-3)
    assert tail("load", 30) == pytest.approx(stats.norm.sf(3), rel=1e-3)
    assert tail("faults", 7) == pytest.approx(stats.poisson.sf(6, 2), rel=1e-3)
    assert tail("wear", 1) == 0


def test_a_flat_metric_and_a_short_search_are_findings(plane):
    problem = plane(lambda a, b: 0 * a)
    assert bv.worst_case(problem, minimize="g", budget=60).findings[0].kind == "flat_metric"
    short = bv.worst_case(plane(np.add, noise=1), minimize="g", budget=40, random_seed=1)
    assert [finding.kind for finding in short.findings] == ["short_search"]


def test_undefined_rollouts_raise_or_are_a_critical_finding(plane):
    def margin(a, b):
        return np.where(a > 2, np.nan, -a)

    with pytest.raises(bv.SimulatorError, match="u1"):
        bv.worst_case(plane(margin), minimize="g", random_seed=1)
    found = bv.worst_case(
        plane(margin, on_error="failure"), minimize="g", budget=300, random_seed=1
    )
    assert found.value.estimate == pytest.approx(-2, abs=0.05)
    assert "critical" in [finding.severity for finding in found.findings]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"minimize": None}, "one of minimize"),
        ({"maximize": "g"}, "one of minimize"),
        ({"minimize": "h"}, "no metric 'h'"),
        ({"within": {}}, "one or more"),
        ({"within": {"u1": (1, 1)}}, "empty"),
        ({"within": {"u1": (1, 0)}}, "reversed"),
        ({"within": {"u3": (0, 1)}}, "no variable 'u3'"),
        ({"within": SQUARE, "radius": 3}, "not both"),
        ({"radius": -1}, "radius"),
        ({"budget": 3}, "at least 40"),
    ],
)
def test_bad_input(plane, arguments, message):
    with pytest.raises(bv.BayesvalError, match=message):
        bv.worst_case(plane(np.add), **{"minimize": "g", **arguments})
