import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayesval as bv


@pytest.fixture(autouse=True)
def _without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE", linker="py", cxx=""):
        yield


def problem_of(simulate, failure, **options):
    with pm.Model() as model:
        pm.Normal("load", 10, 2)
        pm.LogNormal("margin", 0, 0.3)
    return bv.Problem(model, simulate, failure=failure, **options)


def log_likelihood(model, load):
    logp = model.compile_logp(model.observed_RVs)
    return float(logp({"load": load, "margin_log__": 0.0}))


def test_smc_on_the_failure_model_agrees_with_our_failure_draws():
    problem = problem_of(lambda phi: {"g": 18 - phi["load"] * phi["margin"] ** 0.5}, "g <= 0")
    ours = bv.failure_probability(problem, budget=2000, method="cross_entropy", random_seed=1)
    with bv.failure_model(problem, random_seed=1):
        smc = pm.sample_smc(300, chains=1, cores=1, random_seed=1, progressbar=False)
    # Each side is worth at least 100 independent draws.
    error = np.sqrt(2 / 100)
    for name in "load", "margin":
        theirs, mine = smc.posterior[name].values, ours.failures[name].values
        assert abs(theirs.mean() - mine.mean()) < 3.5 * error * mine.std()
        assert theirs.std() / mine.std() == pytest.approx(1, abs=3.5 * error)
    assert np.quantile(smc.posterior["margin_"], 0.9) < 0.05
    assert "failed" not in problem.model.named_vars


def test_the_temperature_is_in_the_units_of_the_rule():
    model = bv.failure_model(problem_of(lambda phi: phi, "load > 15"), temperature=0.5)
    assert log_likelihood(model, 14.0) == pytest.approx(stats.logistic.logcdf(-2))
    assert model["temperature"].get_value() == 0.5


def test_a_plateau_on_the_boundary_is_not_half_a_failure():
    def simulate(phi):
        return {"g": np.floor(15 - phi["load"])}

    inclusive, strict = (
        log_likelihood(bv.failure_model(problem_of(simulate, rule), temperature=0.1), 14.5)
        for rule in ("g <= 0", "g < 0")
    )
    assert inclusive > -1e-9
    assert strict < -40


def test_a_noisy_simulator_gives_each_point_one_value():
    problem = problem_of(lambda phi, rng: {"g": phi["load"] + rng.normal()}, "g > 15")
    model = bv.failure_model(problem, temperature=1.0, random_seed=1)
    first, again, beside = (log_likelihood(model, x) for x in (9.0, 9.0, 9.0 + 1e-9))
    assert first == again != pytest.approx(beside)


def test_a_broken_rollout_follows_on_error():
    def simulate(phi):
        return {"g": np.nan}

    tolerant = problem_of(simulate, "g <= 0", on_error="failure")
    assert log_likelihood(bv.failure_model(tolerant, temperature=1.0), 9.0) == 0
    with pytest.raises(bv.SimulatorError, match="NaN"):
        log_likelihood(bv.failure_model(problem_of(simulate, "g <= 0"), temperature=1.0), 9.0)


def test_a_bad_temperature_is_refused():
    with pytest.raises(bv.InputError, match="temperature"):
        bv.failure_model(problem_of(lambda phi: phi, "load > 15"), temperature=0)
