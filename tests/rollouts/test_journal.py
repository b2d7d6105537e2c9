"""Resuming after Ctrl-C, `kill -9` and a full disk, and never from another's rollouts."""

import os
import resource
import runpy
import signal
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest

import bayesval as bv
from bayesval.analyses.campaign import Campaign

U = np.linspace(0, 3, 600)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "out" / "journal"


class Counted:
    """Counts its rollouts and presses Ctrl-C once. Neither is part of what it is."""

    def __init__(self, interrupt_at=None):
        self.rollouts, self.interrupt_at = 0, interrupt_at

    def __getstate__(self):
        return {}

    def __call__(self, phi, rng):
        if self.rollouts == self.interrupt_at:
            raise KeyboardInterrupt
        self.rollouts += np.size(phi["u"])
        steps = [[True] * int(u) for u in np.atleast_1d(phi["u"])]
        noise = rng.normal(size=np.shape(phi["u"]))
        return {"x": phi["u"] + noise, "up": noise > 0, "s": steps if noise.ndim else steps[0]}


@pytest.mark.parametrize("vectorized", [False, True])
def test_ctrl_c_repeats_nothing(roll, assert_same, journal, vectorized):
    with pytest.raises(KeyboardInterrupt):
        roll(Counted(interrupt_at=256), U, vectorized=vectorized, journal=journal)
    resumed = roll(second := Counted(), U, vectorized=vectorized, journal=journal)
    assert second.rollouts == len(U) - 256
    assert_same(resumed, roll(Counted(), U, vectorized=vectorized))


def test_a_simulator_that_counts_its_own_calls_resumes(roll, journal):
    calls = []

    def simulate(phi):
        calls.append(phi["u"])
        if len(calls) == 5:
            raise KeyboardInterrupt
        return {"x": phi["u"]}

    with pytest.raises(KeyboardInterrupt):
        roll(simulate, range(7), journal=journal)
    roll(simulate, range(7), journal=journal)
    assert calls == [0, 1, 2, 3, 4, 4, 5, 6]


STUDY = """
import os, signal
from pathlib import Path
import pymc as pm
import bayesval as bv

LOG = Path("calls.log")
with pm.Model() as model:
    pm.Normal("u")

def simulate(phi, policy, rng):
    with LOG.open("a") as log:
        log.write(".")
    if os.environ.get("KILL_AT") == str(LOG.stat().st_size):
        os.kill(os.getpid(), signal.SIGKILL)
    return {"g": policy["limit"] + len(policy["tags"]) - phi["u"] - 0.1 * rng.normal()}

def estimate(**options):
    problem = bv.Problem(model, simulate, failure="g <= 0")
    policy = {"limit": 0.5, "tags": {"a", "b", "c"}}
    return bv.failure_probability(problem, policy, budget=600, **options)

if __name__ == "__main__":
    estimate(journal="journal")
"""


def test_kill_9_with_no_seed_resumes_in_another_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.py").write_text(STUDY)
    killed = subprocess.run([sys.executable, "study.py"], env={**os.environ, "KILL_AT": "400"})
    assert killed.returncode == -signal.SIGKILL
    estimate = runpy.run_path("study.py")["estimate"]
    resumed = estimate(journal="journal")
    assert (tmp_path / "calls.log").stat().st_size == resumed.calls + 1
    np.testing.assert_array_equal(resumed.draws, estimate(random_seed=resumed.meta["seed"]).draws)


def test_a_full_disk_is_an_error_and_then_resumes(roll, assert_same, journal):
    whole, first, second = roll(Counted(), U), Counted(), Counted()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(bv.FileError, match="Cannot write the journal"):
            roll(first, U, journal=journal)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(roll(second, U, journal=journal), whole)
    assert first.rollouts > 100
    assert first.rollouts + second.rollouts == len(U) + 1


def test_damage_anywhere_costs_rollouts_and_never_changes_them(roll, assert_same, journal):
    whole = roll(Counted(), U[::60], journal=journal)
    content = journal.read_bytes()
    for place in [0, 5, *np.random.default_rng(0).integers(20, len(content), 10)]:
        flipped = content[:place] + bytes([content[place] ^ 0x40]) + content[place + 1 :]
        for damaged in [content[:place], flipped][: 1 + (place >= 20)]:
            journal.write_bytes(damaged)
            assert_same(roll(Counted(), U[::60], journal=journal), whole)
            roll(mended := Counted(), U[::60], journal=journal)
            assert mended.rollouts == 0


def test_another_file_is_left_alone(roll, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("precious")
    with pytest.raises(bv.FileError, match="not a journal"):
        roll(Counted(), U, journal=notes)
    assert notes.read_text() == "precious"
    with pytest.raises(bv.FileError, match="Cannot open"):
        roll(Counted(), U, journal=tmp_path)


def test_one_run_at_a_time(roll, normal, journal):
    with (
        Campaign(bv.Problem(normal, Counted()), {}, {"journal": journal}, budget=1),
        pytest.raises(bv.FileError, match="Another run"),
    ):
        roll(Counted(), U, journal=journal)


def test_another_model_or_rule_starts_afresh_and_the_first_is_kept(normal, journal):
    def rollouts_run(model, rule):
        problem = bv.Problem(model, simulator := Counted(), failure=rule)
        bv.failure_probability(problem, method="monte_carlo", budget=20, journal=journal)
        return simulator.rollouts

    with pm.Model() as wider:
        pm.Normal("u", 0, 1.5)
    assert rollouts_run(normal, "x > 9") == 20
    for other in (wider, "x > 9"), (normal, "x > 8"):
        with pytest.warns(UserWarning, match="starts afresh"):
            assert rollouts_run(*other) == 20
    assert rollouts_run(normal, "x > 9") == 0


def test_another_policy_seed_or_phi_is_run_anew(roll, assert_same, journal):
    def simulate(phi, policy, rng):
        return {"x": policy * phi["u"] + rng.random()}

    for u, policy, seed in ([1], 1, 1), ([1], 2, 1), ([1], 1, 2), ([2], 1, 1):
        journalled = roll(simulate, u, policy, random_seed=seed, journal=journal)
        assert_same(journalled, roll(simulate, u, policy, random_seed=seed))


def test_a_file_that_the_policy_names_is_watched_even_if_it_came_late(roll, tmp_path, journal):
    def simulate(phi, policy):
        return {"gain": float(policy.read_text())}

    weights = tmp_path / "weights.txt"
    with pytest.raises(bv.SimulatorError, match="FileNotFoundError"):
        roll(simulate, [0], weights, journal=journal)
    for gain in 1, 2:
        weights.write_text(str(gain))
        assert roll(simulate, [0], weights, journal=journal).metrics["gain"] == [gain]


def test_a_policy_that_cannot_be_read_is_never_replayed(roll, journal):
    def simulate(phi, policy):
        return {"gain": next(policy)}

    for gain in 1, 2:
        with pytest.warns(UserWarning, match="cannot resume.*generator"):
            rollouts = roll(simulate, [0], (g for g in [gain]), journal=journal)
        assert rollouts.metrics["gain"] == [gain]
