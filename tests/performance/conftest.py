import pymc as pm
import pytest

import bayesval as bv


@pytest.fixture(scope="session")
def plane():
    """Builds a vectorised problem on standard normals u1 and u2, whose metric is g."""
    with pm.Model() as model:
        pm.Normal("u1")
        pm.Normal("u2")

    def build(margin, noise=0.0, failure="g <= 0", **options):
        def exact(phi):
            return {"g": margin(phi["u1"], phi["u2"])}

        def noisy(phi, rng):
            return {"g": exact(phi)["g"] + noise * rng.standard_normal(len(phi["u1"]))}

        simulate = noisy if noise else exact
        return bv.Problem(model, simulate, failure=failure, vectorized=True, **options)

    return build


@pytest.fixture
def reloaded(tmp_path):
    """Saves and loads a result, and checks that nothing changed."""

    def reload(result):
        loaded = bv.load(result.save(tmp_path / "result.nc"))
        assert loaded.data.identical(result.data)
        assert repr(loaded) == repr(result)
        return loaded

    return reload
