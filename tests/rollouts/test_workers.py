"""Real processes, executors and a Dask cluster on loopback."""

import importlib
import multiprocessing
import os
import random
import runpy
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.random import uniform
from scipy import stats

import bayesval as bv
from bayesval.rollouts.crew import run_task

U = np.linspace(-2, 2, 300)


def noisy(phi, policy, rng):
    shape = np.shape(phi["u"])
    return {
        "own": policy(phi["u"]) + rng.normal(size=shape),
        "numpy": uniform(size=shape),  # noqa: NPY002
        "python": random.random() + phi["u"],
        "flag": phi["u"] > 0,
    }


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_give_the_serial_result(roll, assert_same, vectorized):
    gain = 3
    arguments = noisy, U, lambda u: gain * u
    serial = roll(*arguments, vectorized=vectorized)
    assert len(set(serial.metrics["numpy"])) == len(U)
    assert_same(serial, roll(*arguments, vectorized=vectorized, workers=2))


class Jittery:
    def __init__(self):
        self.noise = {"legacy": np.random.RandomState(), "python": random.Random()}

    def __call__(self):
        return self.noise["legacy"].normal() + self.noise["python"].gauss()


def test_generators_that_the_user_keeps_follow_the_seed_and_are_put_back(roll, assert_same):
    kept = np.random.default_rng(0)

    def simulate(phi, policy):
        return {"kept": kept.normal(), "policy": policy()}

    serial = roll(simulate, U, Jittery())
    assert kept.random() == np.random.default_rng(0).random()
    assert len({*serial.metrics["kept"], *serial.metrics["policy"]}) == 2 * len(U)
    assert_same(serial, roll(simulate, U, Jittery(), workers=2))
    assert (roll(simulate, U, float).metrics["kept"] == serial.metrics["kept"]).all()


STUDY = """
import dataclasses, enum, functools, typing
type Pair[T] = tuple[T, T]
Metres = typing.NewType("Metres", float)
Mode = enum.Enum("Mode", "WET DRY")

@dataclasses.dataclass(frozen=True)
class Box[T]:
    sides: Pair[T]

def logged[**P, R](function: typing.Callable[P, R]) -> typing.Callable[P, R]:
    return function

@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def simulate(phi) -> dict[str, Metres]:
    return {"x": Metres(logged(fibonacci)(Box((50, Mode.WET)).sides[0]))}
"""


def test_what_a_study_defines_travels(roll, tmp_path):
    (tmp_path / "study.py").write_text(STUDY)
    study = runpy.run_path(tmp_path / "study.py", run_name="__study__")
    assert roll(study["simulate"], [0], workers=1).metrics["x"] == 12_586_269_025


def test_a_process_pool_gives_the_serial_result(roll, assert_same):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(roll(noisy, U, abs), roll(noisy, U, abs, executor=pool))


def test_threads_give_the_serial_result_and_the_simulator_travels_once(roll, assert_same):
    class Watched(ThreadPoolExecutor):
        def submit(self, function, terms, job, cargo):
            assert function is run_task
            loaded.append(cargo is not None)
            return super().submit(function, terms, job, cargo)

    loaded = []
    with Watched(2) as pool:
        assert_same(roll(noisy, U, abs), roll(noisy, U, abs, executor=pool))
    assert 1 <= sum(loaded) <= 4 < len(loaded) - 4


def test_quick_episodes_do_not_crowd_out_slow_ones(normal):
    edge = stats.norm.isf(0.1)

    def episode(phi):
        steps = 100 if phi["u"] > edge else 5
        time.sleep(steps * 1e-4)
        return {"fell": [False] * (steps - 1) + [steps == 100]}

    problem = bv.Problem(normal, episode, failure="any(fell)")
    settings = {"method": "monte_carlo", "precision": 0.25, "random_seed": 0}
    risk = bv.failure_probability(problem, workers=4, **settings)
    np.testing.assert_array_equal(risk.draws, bv.failure_probability(problem, **settings).draws)
    assert risk.estimate == pytest.approx(0.1, abs=4 * 0.3 / np.sqrt(risk.calls))


def test_workers_run_the_project_as_it_is_in_memory_and_without_pymc(roll, tmp_path, monkeypatch):
    (tmp_path / "plant_lock.py").write_text("import threading\nLOCK = threading.Lock()")
    (tmp_path / "plant.py").write_text(
        "import sys, pymc, numpy, plant_lock\n"
        "GAIN, NOISE = 1, numpy.random.default_rng(0)\n"
        "def simulate(phi):\n"
        "    with plant_lock.LOCK:\n"
        "        return {'gain': GAIN, 'pymc': 'pymc' in sys.modules, 'noise': NOISE.random()}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    plant = importlib.import_module("plant")
    plant.GAIN = 7
    metrics = roll(plant.simulate, U, workers=2).metrics
    assert set(metrics["gain"]) == {7}
    assert not metrics["pymc"].any()
    assert len(set(metrics["noise"])) == len(U)
    del sys.modules["plant"], sys.modules["plant_lock"]


def test_what_cannot_travel_is_refused(roll):
    lock = threading.Lock()
    with pytest.raises(bv.InputError, match="cannot be sent to a worker"):
        roll(lambda phi: {"held": lock.locked()}, U, workers=2)


def test_a_closed_executor_is_reported(roll):
    with ThreadPoolExecutor(1) as pool:
        pass
    with pytest.raises(bv.SimulatorError, match="executor cannot run"):
        roll(noisy, U, abs, executor=pool)


def hang():
    time.sleep(1000)


def die():
    os._exit(3)


def breaks_above(phi, policy):
    if np.any(phi["u"] > 2.5):
        policy()
    return {"x": phi["u"], "pid": os.getpid() + 0 * phi["u"]}


@pytest.mark.parametrize(("fault", "message"), [(hang, "timeout=1 s"), (die, "exit status 3")])
def test_a_hang_or_death_is_named_and_finished_work_is_kept(roll, tmp_path, fault, message):
    log = tmp_path / "calls.log"

    def simulate(phi, policy):
        with log.open("a") as file:
            print(phi["u"], file=file)
        return breaks_above(phi, policy)

    options = {"workers": 2, "timeout": 1, "journal": tmp_path / "journal"}
    u = [*np.linspace(0, 1, 40), 2.75]
    for _ in range(2):
        log.write_text("")
        with pytest.raises(bv.SimulatorError, match=rf"'u': 2\.75.*{message}"):
            roll(simulate, u, fault, **options)
    assert len(set(log.read_text().split())) < len(u) / 2


@pytest.mark.parametrize(("fault", "vectorized"), [(hang, False), (die, False), (die, True)])
def test_a_hang_or_death_can_count_as_a_failure(roll, assert_ends, fault, vectorized):
    rollouts = roll(
        breaks_above, [1, 2, 3], fault, vectorized=vectorized, on_error="failure", timeout=1
    )
    assert rollouts.broken.tolist() == [False, False, True]
    assert rollouts.metrics["x"][:2].tolist() == [1, 2]
    assert_ends(int(rollouts.metrics["pid"][0]))


def test_a_worker_that_is_killed_from_outside_is_replaced(roll, tmp_path):
    def killed_once():
        if not (marker := tmp_path / "killed").exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.warns(UserWarning, match="died and was replaced"):
        rollouts = roll(breaks_above, [1, 3, 2], killed_once, workers=1)
    assert rollouts.metrics["x"].tolist() == [1, 3, 2]
    assert len(set(rollouts.metrics["pid"])) == 2


def test_ctrl_c_ends_busy_workers_at_once(roll, assert_ends, tmp_path):
    analysis = os.getpid()

    def presses_ctrl_c():
        (tmp_path / "busy").write_text(str(os.getpid()))
        os.kill(analysis, signal.SIGUSR1)
        hang()

    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        roll(breaks_above, [1, 3, 2], presses_ctrl_c, workers=2)
    signal.signal(signal.SIGUSR1, handler)
    assert_ends(int((tmp_path / "busy").read_text()))


def test_a_dask_worker_killed_mid_run(roll, assert_same, assert_ends, tmp_path):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health routes; no dashboard
        local_directory=tmp_path,
        silence_logs=50,
    )
    with cluster, Client(cluster) as client:
        dask_workers = set(client.run(os.getpid).values())
        for pid in os.getpid(), *dask_workers:
            sockets = psutil.Process(pid).net_connections()
            assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        marker = tmp_path / "orphan"

        def kills_its_dask_worker(u):
            if u > 0 and os.getppid() in dask_workers and not marker.exists():
                marker.write_text(str(os.getpid()))
                os.kill(os.getppid(), signal.SIGKILL)
                hang()
            return u

        rollouts = roll(noisy, U, kills_its_dask_worker, executor=client)
    with pytest.raises(bv.SimulatorError, match="executor cannot run"):
        roll(noisy, U, abs, executor=client)
    assert_same(rollouts, roll(noisy, U, lambda u: u))
    assert_ends(int(marker.read_text()))
