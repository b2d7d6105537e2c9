import pymc as pm
import pytest

import bayesval as bv


@pytest.fixture(scope="session")
def normals():
    """Builds a vectorised problem on standard normals u1 and u2 from a margin of the two."""

    def build(margin, failure="g <= 0", **options):
        with pm.Model() as model:
            pm.Normal("u1")
            pm.Normal("u2")

        def simulate(phi):
            return {"g": margin(phi["u1"], phi["u2"])}

        return bv.Problem(model, simulate, failure=failure, vectorized=True, **options)

    return build
