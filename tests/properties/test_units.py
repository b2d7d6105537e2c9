"""Neither the unit of a metric nor the name of a variable changes an answer."""

import numpy as np
import pymc as pm
import pytest

import bayesval as bv

# Powers of two scale floats exactly, so with one seed each search takes the very same path.
UNITS = 2.0**-30, 2.0**30


def crane(unit=1.0, names=("wind", "load")):
    with pm.Model() as model:
        for name in names:
            pm.Normal(name)

    def lift(phi):
        wind, load = (phi[name] for name in names)
        return {"sway": unit * (3.2 - wind), "reserve": 3.5 - load - 0.1 * wind**2}

    return bv.Problem(model, lift, failure="sway <= 0 or reserve <= 0", vectorized=True)


@pytest.mark.parametrize("method", ["auto", "cross_entropy", "subset"])
def test_a_risk(method):
    def risk(problem):
        budget = 300 if method == "auto" else 3000
        return bv.failure_probability(problem, method=method, budget=budget, random_seed=0)

    plain = risk(crane())
    for unit in UNITS:
        np.testing.assert_allclose(risk(crane(unit, ("z", "a"))).interval(), plain.interval(), 1e-3)


def test_an_envelope():
    def margin(unit, names):
        over = dict.fromkeys(names, (-5, 5))
        return bv.envelope(crane(unit, names), over=over, budget=300, random_seed=0).margin

    plain = margin(1, ("wind", "load"))
    for unit in UNITS:
        np.testing.assert_allclose(margin(unit, ("z", "a")).interval(), plain.interval(), 1e-3)


def test_a_worst_case():
    def worst(unit):
        found = bv.worst_case(crane(unit), minimize="sway", budget=300, random_seed=0)
        return found.value.estimate / unit

    for unit in UNITS:
        assert worst(unit) == pytest.approx(worst(1), rel=1e-3)
