"""What the runner costs, and how it scales: `python -m benchmarks.runner [PART ...]`.

Each comparison takes turns between its sides within one run, and keeps each side's best time.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import bayesval as bv

CARTPOLE_RISK = 3.18e-4  # by brute force over 2,000,000 episodes: 2.94e-4 to 3.44e-4


def best_times(
    sides: dict[str, Callable[[], object]],
    turns: int = 5,
    clock: Callable[[], float] = time.process_time,
) -> dict[str, float]:
    best = dict.fromkeys(sides, np.inf)
    for _, (name, side) in itertools.product(range(turns), sides.items()):
        began = clock()
        side()
        best[name] = min(best[name], clock() - began)
    return best


def show(what: str, measured: str, target: str = "", met: bool = True) -> None:
    print(f"| {what} | {measured} | {target}{'' if met else ': **missed**'} |", flush=True)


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


def with_openturns(function: Any, rollouts: int) -> None:
    import openturns as ot

    inputs = ot.RandomVector(ot.JointDistribution([ot.Normal(10, 2), ot.LogNormal(3, 0.1)]))
    event = ot.ThresholdEvent(ot.CompositeRandomVector(function, inputs), ot.LessOrEqual(), 0.0)
    algorithm = ot.ProbabilitySimulationAlgorithm(event, ot.MonteCarloExperiment())
    algorithm.setBlockSize(10_000)
    algorithm.setMaximumOuterSampling(rollouts // 10_000)
    algorithm.setMaximumCoefficientOfVariation(0)
    algorithm.run()


def vectorised(rollouts: int = 20_000_000) -> None:
    import openturns as ot

    def bare() -> int:
        rng, failures = np.random.default_rng(0), 0
        for _ in range(rollouts // 100_000):
            u = rng.standard_normal((2, 100_000))
            g = reserve({"load": 10 + 2 * u[0], "strength": np.exp(3 + 0.1 * u[1])})["g"]
            failures += int(np.count_nonzero(g <= 0))
        return failures

    def on_sample(sample: Any) -> Any:
        x = np.asarray(sample)
        return x[:, 1:] - x[:, :1]

    problem = two_inputs(reserve, vectorized=True)
    seconds = best_times(
        {
            "ours": lambda: monte_carlo(problem, rollouts),
            "bare": bare,
            "peer": lambda: with_openturns(
                ot.PythonFunction(2, 1, func_sample=on_sample), rollouts
            ),
        },
        turns=3,
    )
    slower, faster = seconds["ours"] / seconds["bare"], seconds["peer"] / seconds["ours"]
    show("Vectorised Monte Carlo, 2 inputs", f"{seconds['ours'] / rollouts * 1e9:.0f} ns a rollout")
    show("… time over a bare NumPy loop's", f"{slower:.2f}", "at most 1.5", slower <= 1.5)
    show("… speed over OpenTURNS's", f"{faster:.2f}", "at least 2", faster >= 2)


def scalar(rollouts: int = 2_000_000) -> None:
    import openturns as ot

    problem, function = two_inputs(reserve), ot.PythonFunction(2, 1, lambda x: [x[1] - x[0]])
    seconds = best_times(
        {
            "ours": lambda: monte_carlo(problem, rollouts),
            "peer": lambda: with_openturns(function, rollouts),
        },
        turns=3,
    )
    ratio = seconds["ours"] / seconds["peer"]
    show("A one-line scalar simulator", f"{seconds['ours'] / rollouts * 1e6:.2f} µs a rollout")
    show("… time over OpenTURNS's `PythonFunction`", f"{ratio:.2f}", "at most 1", ratio <= 1)


def gym(episodes: int = 400) -> None:
    import gymnasium

    from bayesval.models import cartpole

    def make() -> Any:
        return gymnasium.make("CartPole-v1", max_episode_steps=cartpole.STEPS)

    def episode(env: Any, phi: Any) -> dict[str, list[float]]:
        env.reset(seed=0)
        cartpole.setup(base := env.unwrapped, phi)
        obs, positions, angles = np.array(base.state, np.float32), [], []
        for step in itertools.count():
            obs, _, ended, cut, _ = env.step(cartpole.linear(cartpole.observe(obs, phi, step)))
            positions.append(base.state[0])
            angles.append(base.state[2])
            if ended or cut:
                break
        return {"position": positions, "angle": angles}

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
    seconds = best_times(
        {
            "bare": lambda: bare(lambda: env),
            "bare, fresh": lambda: bare(make),
            "own loop": lambda: monte_carlo(own_loop, episodes),
            "bv.gym": lambda: monte_carlo(cartpole.problem, episodes, cartpole.linear),
            "journal": journalled,
        }
    )
    show("A bare CartPole loop", f"{seconds['bare'] / episodes * 1e3:.2f} ms an episode")
    for what, side, against, most in [
        ("Time added by the runner, around that same loop", "own loop", "bare", 0.1),
        (
            "… by the runner and `bv.gym`, which makes an environment each time",
            "bv.gym",
            "bare",
            0.1,
        ),
        ("… if the bare loop does so too", "bv.gym", "bare, fresh", 0.1),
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
    seconds = best_times(dict(sides), turns=1, clock=time.perf_counter)
    gain = seconds["one"] / seconds["two"]
    what = "Throughput of two workers over one process, 10 ms of computing a rollout"
    show(what, f"{gain:.2f}", "at least 1.8", gain >= 1.8)


def busy(count: int = 64, rollouts: int = 10_000, sleep: float = 0.5) -> None:
    problem = two_inputs(lambda phi: time.sleep(sleep) or {"g": reserve(phi)["g"] + 3})  # type: ignore[func-returns-value]
    began = time.perf_counter()
    risk = bv.failure_probability(problem, budget=rollouts, workers=count, random_seed=0)
    share = risk.calls * sleep / (count * (time.perf_counter() - began))
    what = f"Time that {count} workers are busy, start-up included, at {sleep} s a rollout"
    show(what, f"{share:.0%}", "at least 80%", share >= 0.8)


def peak_megabytes(rollouts: int) -> float:
    monte_carlo(two_inputs(reserve, vectorized=True), rollouts)
    # Not `ru_maxrss`, which starts from the size of the parent process.
    return float(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def memory() -> None:
    script = "from benchmarks.runner import peak_megabytes; print(peak_megabytes({}))"
    small, large = (
        float(subprocess.check_output([sys.executable, "-c", script.format(rollouts)]))
        for rollouts in (10**6, 10**8)
    )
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


PARTS = {p.__name__: p for p in (vectorised, scalar, gym, workers, busy, memory, cartpole)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    print("| What | Measured | Target |\n|---|---|---|")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
