"""What the runner costs, and how it scales: `python -m benchmarks.runner [PART ...]`.

Each comparison takes turns between its sides within one run, and keeps each side's best time.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import bayesval as bv
from benchmarks.timing_clock import heading, in_a_new_process, in_turns, show

CARTPOLE_RISK = 3.18e-4  # by brute force over 2,000,000 episodes: 2.94e-4 to 3.44e-4


def two_inputs(simulate: Callable[..., Any], *, vectorized: bool = False) -> bv.Problem:
    with pm.Model() as model:
        pm.Normal("load", 10, 2)
        pm.LogNormal("strength", 3, 0.1)
    return bv.Problem(model, simulate, failure="g <= 0", vectorized=vectorized)


def reserve(phi: Any) -> dict[str, Any]:
    return {"g": phi["strength"] - phi["load"]}


def monte_carlo(problem: bv.Problem, budget: int, policy: object = None, **options: Any) -> bv.Risk:
    return bv.failure_probability(
        problem, policy, method="monte_carlo", budget=budget, random_seed=0, **options
    )


def gym(episodes: int = 1000) -> None:
    import gymnasium

    from bayesval.models import cartpole

    def make() -> Any:
        return gymnasium.make("CartPole-v1", max_episode_steps=cartpole.STEPS)

    def episode(env: Any, phi: Any) -> dict[str, Any]:
        env.reset(seed=0)
        cartpole.setup(base := env.unwrapped, phi)
        obs, rewards, positions, angles = np.array(base.state, np.float32), [], [], []
        for step in itertools.count():
            action = cartpole.linear(cartpole.observe(obs, phi, step))
            obs, reward, ended, cut, info = env.step(action)
            measured = cartpole.metrics(base, obs, info)
            rewards.append(reward)
            positions.append(measured["position"])
            angles.append(measured["angle"])
            if ended or cut:
                break
        return {"return": sum(rewards), "position": positions, "angle": angles}

    def bare(next_env: Callable[[], Any]) -> None:
        rng = np.random.default_rng(0)
        for _ in range(episodes):
            phi = {
                "pole_mass": rng.lognormal(np.log(0.1), 0.3),
                "half_length": rng.lognormal(np.log(0.5), 0.25),
                "start_angle": rng.normal(0, 0.04),
                "start_spin": rng.normal(0, 0.3),
                "angle_noise": rng.normal(0, 0.02, cartpole.STEPS),
            }
            episode(next_env(), phi)

    def journalled() -> None:
        with tempfile.TemporaryDirectory() as folder:
            monte_carlo(
                cartpole.problem, episodes, cartpole.linear, journal=Path(folder, "journal")
            )

    env = make()
    own_loop = replace(cartpole.problem, simulate=lambda phi: episode(env, phi))
    seconds = in_turns(
        {
            "bare": lambda: bare(lambda: env),
            "bare, fresh": lambda: bare(make),
            "own loop": lambda: monte_carlo(own_loop, episodes),
            "bv.gym": lambda: monte_carlo(cartpole.problem, episodes, cartpole.linear),
            "journal": journalled,
        },
        turns=6,
    )
    show("A bare CartPole loop", f"{seconds['bare'] / episodes * 1e3:.2f} ms an episode")
    for what, side, against, most in [
        ("Time added by the runner, around that loop", "own loop", "bare", 0.1),
        ("… and `bv.gym`, to a loop that makes its environment anew", "bv.gym", "bare, fresh", 0.1),
        ("… and `bv.gym`, to a loop that reuses one", "bv.gym", "bare", 0.1),
        ("Time added by the journal", "journal", "bv.gym", 0.05),
    ]:
        added = seconds[side] / seconds[against] - 1
        show(what, f"{added:.1%}", f"under {most:.0%}", added < most)


def workers(rollouts: int = 1000) -> None:
    def computes(phi: Any) -> dict[str, Any]:
        until = time.process_time() + 0.01
        while time.process_time() < until:
            pass
        return reserve(phi)

    problem = two_inputs(computes)
    sides = {
        "one": lambda: monte_carlo(problem, rollouts),
        "two": lambda: monte_carlo(problem, rollouts, workers=2),
    }
    seconds = in_turns(sides, turns=2, clock=time.perf_counter)
    gain = seconds["one"] / seconds["two"]
    what = "Throughput of two workers over one process, 10 ms of computing a rollout"
    show(what, f"{gain:.2f}", "at least 1.8", gain >= 1.8)


def busy(count: int = 64, rollouts: int = 10_000, sleep: float = 0.5) -> None:
    def sleeps(phi: Any) -> dict[str, Any]:
        time.sleep(sleep)
        return {"g": reserve(phi)["g"] + 3}

    problem = two_inputs(sleeps)
    began = time.perf_counter()
    risk = bv.failure_probability(problem, budget=rollouts, workers=count, random_seed=0)
    share = risk.calls * sleep / (count * (time.perf_counter() - began))
    what = f"Time that {count} workers are busy, start-up included, at {sleep} s a rollout"
    show(what, f"{share:.0%}", "at least 80%", share >= 0.8)


def memory() -> None:
    script = (
        "from benchmarks.runner import *; monte_carlo(two_inputs(reserve, vectorized=True), {})"
    )
    small, large = (in_a_new_process(script.format(n)).megabytes for n in (10**6, 10**8))
    what = "Peak memory of 100 million vectorised rollouts, and of one million"
    show(what, f"{large:.0f} MB, {small:.0f} MB", "the same, within 5%", large <= 1.05 * small)


def cartpole(seeds: int = 6) -> None:
    from bayesval.models import cartpole

    errors = []
    for seed in range(seeds):
        began = time.process_time()
        risk = bv.failure_probability(
            cartpole.problem, cartpole.linear, budget=5000, random_seed=seed
        )
        errors.append(risk.estimate / CARTPOLE_RISK - 1)
        low, high = risk.interval()
        measured = f"{risk.estimate:.2e} ({low:.2e} to {high:.2e})"
        seconds = time.process_time() - began
        show(f"CartPole from 5,000 episodes, seed {seed}", f"{measured} in {seconds:.0f} s")
    error = np.sqrt(np.mean(np.square(errors)))
    show("… root mean square error from 3.18e-4", f"{error:.1%}", "at most 10%", error <= 0.1)


PARTS = {p.__name__: p for p in (gym, workers, busy, memory, cartpole)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    heading("What", "Measured", "Target")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
