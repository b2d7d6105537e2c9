"""The kinds of problem that break rare-event estimators, under the default method."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv

Q = stats.norm.sf


def estimate(problem, budget=10_000, **options):
    return bv.failure_probability(problem, budget=budget, random_seed=1, **options)


def assert_right(risk, truth):
    assert risk.calls <= 10_000
    assert risk.estimate == pytest.approx(truth, rel=0.2, abs=0)
    low, high = risk.interval(0.999)
    assert low <= truth <= high


def one_variable(family, *parameters, simulate, failure, shape=None, **options):
    with pm.Model() as model:
        family("u", *parameters, shape=shape)
    return bv.Problem(model, simulate, failure=failure, vectorized=True, **options)


@pytest.mark.parametrize(
    ("margin", "truth"),
    [
        pytest.param(lambda a, b: 2 - np.floor(np.maximum(a, 0) / 2), Q(4), id="plateaus"),
        pytest.param(lambda a, b: a - 1, Q(-1), id="not rare"),
        pytest.param(
            lambda a, b: np.minimum(4 - abs(a), 4 - b), 3 * Q(4) - 2 * Q(4) ** 2, id="three modes"
        ),
        pytest.param(lambda a, b: np.minimum(6 - a, 30 * (4 - b)), Q(4) + Q(6), id="mixed units"),
    ],
)
def test_awkward_margins(normals, margin, truth):
    assert_right(estimate(normals(margin)), truth)


def test_a_flag_and_no_margin(normals):
    assert_right(estimate(normals(lambda a, b: a + b > 5.5, "g")), Q(5.5 / np.sqrt(2)))


def test_a_thin_band(normals):
    assert_right(estimate(normals(lambda a, b: a, "g > 4 and g < 4.01")), Q(4) - Q(4.01))


def test_always_failing(normals):
    risk = estimate(normals(lambda a, b: a - 40))
    assert risk.estimate == pytest.approx(1, abs=1e-3)
    assert risk.verdict(0.99) == "fail"


def test_what_cannot_fail_gets_a_bound(normals):
    risk = estimate(normals(lambda a, b: 1 + a**2))
    assert risk.calls <= 10_000
    assert not risk.found_failure
    assert "no failure found" in repr(risk).lower()
    assert 2.9 / 10_000 < risk.upper() < 0.01
    assert risk.verdict(1e-6) != "pass"


@pytest.mark.parametrize("size", [2, 100, 1000])
def test_many_dimensions(size):
    def simulate(phi):
        return {"g": 4.5 - phi["u"].sum(axis=1) / np.sqrt(size)}

    problem = one_variable(pm.Normal, simulate=simulate, failure="g <= 0", shape=size)
    assert_right(estimate(problem), Q(4.5))


@pytest.mark.parametrize(
    ("family", "parameters", "edge", "truth"),
    [
        (pm.Exponential, (1,), 40, np.exp(-40)),
        (pm.Gumbel, (10, 2), 30, stats.gumbel_r.sf(30, 10, 2)),
    ],
)
def test_far_tails(family, parameters, edge, truth):
    problem = one_variable(family, *parameters, simulate=lambda phi: phi, failure=f"u > {edge}")
    assert_right(estimate(problem), truth)


def test_noise_inside_the_simulator():
    def simulate(phi, rng):
        return {"g": 5 - phi["u"] - 0.5 * rng.normal(size=len(phi["u"]))}

    problem = one_variable(pm.Normal, simulate=simulate, failure="g <= 0")
    assert_right(estimate(problem), Q(5 / np.sqrt(1.25)))


def test_nan_is_an_error_or_a_failure_but_never_dropped(normals):
    def margin(a, b):
        return np.where(a < -2.5, np.nan, 3 - a)

    with pytest.raises(bv.SimulatorError, match=r"u1\W+-[2-4]\.\d"):
        estimate(normals(margin))
    risk = estimate(normals(margin, on_error="failure"))
    assert_right(risk, Q(3) + Q(2.5))
    assert "broken_rollouts" in [finding.kind for finding in risk.findings]


def gives_nan(a, b):
    return np.where(b < -7.5, np.nan, 4 - a)


def raises(a, b):
    if (b < -7.5).any():
        raise OverflowError("absurd")
    return 4 - a


@pytest.mark.parametrize("margin", [gives_nan, raises])
@pytest.mark.parametrize("method", ["auto", "cross_entropy"])
def test_breaking_far_out_does_not_end_the_run(normals, margin, method):
    excursions = []

    def watched(a, b):
        excursions.append((b < -7.5).any())
        return margin(a, b)

    risk = estimate(normals(watched), method=method)
    assert_right(risk, Q(4))
    assert ("broken_rollouts" in [finding.kind for finding in risk.findings]) == any(excursions)


def test_precision_out_of_reach(normals):
    risk = estimate(normals(lambda a, b: 2 - a), 1000, method="monte_carlo", precision=0.1)
    (finding,) = risk.findings
    assert (risk.calls, finding.kind, finding.threshold) == (1000, "precision_missed", 0.1)
    assert finding.value > 0.1


def test_no_state_leaks_between_runs(normals):
    first, second, third = (
        estimate(normals(lambda a, b: a, rule), 400) for rule in ("g > 4", "g < -4", "g > 4")
    )
    assert first.data.identical(third.data)
    assert second.most_likely_failure["u1"] < -4
