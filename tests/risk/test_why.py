import numpy as np
import pymc as pm
import pytest

import bayesval as bv


def run(problem, method="cross_entropy", budget=6000, **options):
    return bv.failure_probability(problem, method=method, budget=budget, random_seed=5, **options)


def test_the_likeliest_failure_is_the_nearest_point(normals):
    risk = run(normals(lambda a, b: 3 - a - b))
    assert risk.most_likely_failure == pytest.approx({"u1": 1.5, "u2": 1.5}, abs=0.2)
    assert np.hypot(*risk.most_likely_failure.values()) == pytest.approx(2.121, abs=0.03)
    assert len(risk.modes()) == 1


@pytest.mark.parametrize("method", ["cross_entropy", "auto"])
def test_three_equal_modes(normals, method):
    risk = run(normals(lambda a, b: np.minimum(4 - abs(a), 4 - b)), method)
    modes = risk.modes()
    assert list(modes["share"]) == pytest.approx([1 / 3] * 3, abs=0.07)
    places = sorted(map(tuple, (modes[["u1", "u2"]] / 4).round().to_numpy()))
    assert places == [(-1, 0), (0, 1), (1, 0)]
    assert list(risk.failures["u1"][0, modes["draw"].to_numpy()]) == list(modes["u1"])
    assert risk.sensitivity()["effect"].to_dict() == {"u1": "both tails", "u2": "high"}


def test_a_curved_boundary_is_one_mode(normals):
    assert len(run(normals(lambda a, b: 4 - np.hypot(a, b))).modes()) == 1


def test_shares_are_squared_direction_cosines_and_a_vector_counts_once():
    with pm.Model() as model:
        pm.Normal("noise", shape=25)
        pm.Normal("idle_noise", shape=100)
        pm.LogNormal("grip", 5, 0.01)
        pm.Deterministic("twice", 2 * pm.Normal("idle", 0, 1000))

    def simulate(phi):
        return {"g": 2.5 - 0.8 * phi["noise"].sum(axis=1) / 5 + 60 * (np.log(phi["grip"]) - 5)}

    problem = bv.Problem(model, simulate, failure="g <= 0", vectorized=True)
    risk = run(problem, "monte_carlo", 60_000)
    table = risk.sensitivity()
    assert list(table.index[:2]) == ["noise", "grip"]
    assert list(table["share"]) == pytest.approx([0.64, 0.36, 0, 0], abs=0.08)
    assert list(table["effect"]) == ["a pattern", "low", "none clear", "none clear"]
    assert len(risk.modes()) == 1


def test_without_failures_there_is_nothing_to_explain(normals):
    risk = run(normals(lambda a, b: 9 - a), "monte_carlo", 100)
    for ask in (risk.modes, risk.sensitivity, lambda: risk.failures):
        with pytest.raises(bv.CoverageError, match="No failure was found in 100"):
            ask()
    with pytest.raises(bv.CoverageError, match="holds no rollouts"):
        bv.from_counts(1, 10).modes()


def walk(phi, policy, rng):
    steps = rng.normal(size=(*np.shape(phi["drift"]), 6))
    return {"x": np.cumsum(policy["gain"] * steps + np.asarray(phi["drift"])[..., None], axis=-1)}


def walking(simulate=walk, vectorized=False):
    with pm.Model() as model:
        pm.Normal("drift", 0, 0.5)
    return bv.Problem(model, simulate, failure="max(x) > 9", vectorized=vectorized)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("method", ["monte_carlo", "subset"])
def test_replay_repeats_the_noise_even_after_loading(tmp_path, vectorized, method):
    seen = []

    def watched(phi, policy, rng):
        metrics = walk(phi, policy, rng)
        seen.extend(map(tuple, np.atleast_2d(metrics["x"])))
        return metrics

    risk = run(walking(watched, vectorized), method, 1500, policy={"gain": 1.0})
    loaded, problem = bv.load(risk.save(tmp_path / "risk.nc")), walking(vectorized=vectorized)
    for i in (0, 3, -1, None):
        path = bv.replay(problem, loaded, i)["x"]
        assert path.max() > 9
        assert tuple(path) in seen
    calm = bv.replay(problem, risk, 0, policy={"gain": 0.0})["x"]
    assert calm == pytest.approx(float(risk.failures["drift"][0, 0]) * np.arange(1, 7))


def test_replay_says_when_it_cannot_repeat_a_failure(normals):
    risk = run(normals(lambda a, b: 2 - a), "monte_carlo", 1000)
    with pytest.raises(bv.SimulatorError, match="does not now"):
        bv.replay(normals(lambda a, b: 20 - a), risk, 0)
    with pytest.raises(bv.InputError, match="another environment"):
        bv.replay(walking(), risk, 0)
    with pytest.raises(bv.InputError, match="from 0 to"):
        bv.replay(normals(lambda a, b: 2 - a), risk, 1000)


def test_an_idle_noise_vector_does_not_choose_the_likeliest_failure():
    with pm.Model() as model:
        pm.Normal("u", shape=2)
        pm.Normal("idle", shape=60)
    problem = bv.Problem(
        model, lambda phi: {"g": 3 - phi["u"].sum(axis=1)}, failure="g <= 0", vectorized=True
    )
    risk = run(problem, "monte_carlo", 100_000)
    for nearest in risk.most_likely_failure["u"], risk.modes()["u"][0]:
        assert np.linalg.norm(nearest) == pytest.approx(2.121, abs=0.03)


def test_a_rare_flag_is_dangerous_when_it_is_high():
    with pm.Model() as model:
        pm.Bernoulli("stuck", 0.01)
        pm.Normal("x")
    problem = bv.Problem(model, lambda phi: phi, failure="x + stuck > 2", vectorized=True)
    assert run(problem, "monte_carlo", 200_000).sensitivity()["effect"]["stuck"] == "high"
