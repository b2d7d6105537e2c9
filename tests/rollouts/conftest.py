import time

import numpy as np
import psutil
import pymc as pm
import pytest

import bayesval as bv
from bayesval.analyses.campaign import Campaign
from bayesval.stats.steps import Steps


@pytest.fixture(scope="session")
def normal():
    with pm.Model() as model:
        pm.Normal("u")
    return model


@pytest.fixture
def roll(normal):
    """Rollouts of a simulator at the given values of one standard normal, `u`."""

    def roll(simulate, u, policy=None, *, vectorized=False, on_error="raise", **options):
        problem = bv.Problem(normal, simulate, vectorized=vectorized, on_error=on_error)
        options = {"random_seed": 1, **options}
        with Campaign(problem, {"p": policy}, options, budget=len(u)) as campaign:
            return campaign.rollouts(np.asarray(u, float)[:, None])

    return roll


@pytest.fixture
def assert_same():
    def assert_same(one, other):
        assert one.metrics.keys() == other.metrics.keys()
        for name, column in one.metrics.items():
            theirs = other.metrics[name]
            if isinstance(column, Steps):
                np.testing.assert_array_equal(column.lengths, theirs.lengths)
                column, theirs = column.values[column.real], theirs.values[theirs.real]
            np.testing.assert_array_equal(column, theirs, strict=True)
        np.testing.assert_array_equal(one.streams, other.streams)
        assert one.errors == other.errors

    return assert_same


@pytest.fixture
def assert_ends():
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def assert_ends(pid):
        deadline = time.monotonic() + 20
        while is_running(pid):
            assert time.monotonic() < deadline, f"process {pid} is still running"
            time.sleep(0.02)

    return assert_ends
