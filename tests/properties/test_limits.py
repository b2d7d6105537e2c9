"""Far past each stated limit, the refusal comes before the memory or the time is spent."""

import resource
import signal
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import bayesval as bv

MEMORY, CPU_SECONDS = 2**30, 20


@contextmanager
def capped():
    def overran(*_):
        pytest.fail(f"still at work after {CPU_SECONDS} s")

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, overran)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def problem(declare=lambda a: None, failure="a > 3"):
    with pm.Model() as model:
        declare(pm.Normal("a"))
    return bv.Problem(model, lambda phi, policy=0: {"a": phi["a"]}, failure=failure)


def formula(of):
    return problem(lambda a: pm.Deterministic("x", of(a * pt.ones(50_000))))


def loop(step, start):
    return pytensor.scan(step, outputs_info=[start], n_steps=9000, return_updates=False)[-1]


def normals(count, size):
    return problem(lambda a: [pm.Normal(f"x{i}", shape=size) for i in range(count)])


def log(**columns):
    return pd.DataFrame({"failed": True, **columns})


PAST_A_LIMIT = {
    "rule length": (lambda: problem(failure="(" * 10**7), "limit is 2,000"),
    "rule nesting": (lambda: problem(failure="-" * 1990 + "a > 0"), "100 levels"),
    "one long input": (lambda: normals(1, 10**10), "100,000 random inputs"),
    "two inputs": (lambda: normals(2, 99_000), "100,000 random inputs"),
    "many inputs": (lambda: normals(900, 99_000), "1,000,000 values"),
    "broadcast": (lambda: formula(lambda x: x[:, None] * x), "10,000,000 values"),
    "outer product": (lambda: formula(lambda x: pt.outer(x, x)), "10,000,000 values"),
    "range": (lambda: formula(lambda x: x[0] * pt.arange(10**10)), "10,000,000 values"),
    "loops": (lambda: formula(lambda x: loop(lambda y: loop(pt.sin, y), x[0])), "10,000 steps"),
    "grid": (lambda: bv.envelope(problem(), over={"a": (0, 1)}, resolution=10**10), "cells"),
    "search": (lambda: bv.worst_case(normals(1, 50_000), minimize="a"), "2,000 inputs"),
    "evaluation": (lambda: bv.evaluate(problem(), budget=10**10), "has room for"),
    "policies": (lambda: bv.compare(problem(), {str(i): i for i in range(10**5)}), "1,000"),
    "logged policies": (
        lambda: bv.read_trials(log(policy=range(10**5)), failure="failed"),
        "1,000",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_request_past_a_limit_is_refused(name):
    request, limit = PAST_A_LIMIT[name]
    with capped(), pytest.raises(bv.BayesvalError, match=limit):
        request()


@pytest.mark.parametrize("suffix", ["csv", "json", "xlsx"])
def test_a_file_past_the_limit_is_refused(tmp_path, suffix):
    with (path := tmp_path / f"log.{suffix}").open("wb") as sparse:
        sparse.truncate(4 * MEMORY)
    with capped(), pytest.raises(bv.FileError, match="1 GiB"):
        bv.read_trials(path, failure="failed")


def test_a_large_step_of_the_map_is_taken_a_few_rows_at_a_time():
    def declare(a):
        x = a * np.ones(400)
        pm.Deterministic("total", (x[:, None] + x).mean())

    space, u = problem(declare).space, np.linspace(-3, 3, 1000)[:, None]
    with capped():  # all the rows at once would take 1.3 GB
        np.testing.assert_allclose(space.phi(u)["total"], 2 * u[:, 0])


def test_the_cap_holds():
    with capped(), pytest.raises(MemoryError):
        np.empty(2 * MEMORY, bool)
