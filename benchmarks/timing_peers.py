"""bayesval side by side with OpenTURNS, bare NumPy, PyMC's sampler and the imports of others."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openturns as ot

from benchmarks.runner import monte_carlo, reserve, two_inputs
from benchmarks.timing_clock import CLI, in_a_new_process, in_turns, show

BEAM = """
import pymc as pm
with pm.Model() as beam:
    load, span = pm.Gumbel("load", 10, 1), pm.Normal("span", 2, 0.05)
    strength = pm.LogNormal("strength", 3.9, 0.08)
"""
FIRST_ESTIMATE = f"""{BEAM}
import bayesval as bv
def bend(phi): return {{"g": phi["strength"] - phi["load"] * phi["span"]}}
print(bv.failure_probability(bv.Problem(beam, bend, failure="g <= 0"), random_seed=0))
"""
ONE_SMC_RUN = f"""{BEAM}
    pm.Bernoulli("failed", logit_p=(load * span - strength) / 0.1, observed=1)
    pm.sample_smc(cores=1, random_seed=0, progressbar=False)
"""


def with_openturns(function: Any, rollouts: int) -> None:
    inputs = ot.RandomVector(ot.JointDistribution([ot.Normal(10, 2), ot.LogNormal(3, 0.1)]))
    event = ot.ThresholdEvent(ot.CompositeRandomVector(function, inputs), ot.LessOrEqual(), 0.0)
    algorithm = ot.ProbabilitySimulationAlgorithm(event, ot.MonteCarloExperiment())
    algorithm.setBlockSize(10_000)
    algorithm.setMaximumOuterSampling(rollouts // 10_000)
    algorithm.setMaximumCoefficientOfVariation(0)
    algorithm.run()


def vectorised(rollouts: int = 20_000_000) -> None:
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
    seconds = in_turns(
        {
            "ours": lambda: monte_carlo(problem, rollouts),
            "bare": bare,
            "peer": lambda: with_openturns(
                ot.PythonFunction(2, 1, func_sample=on_sample), rollouts
            ),
        },
        turns=5,
    )
    slower, faster = seconds["ours"] / seconds["bare"], seconds["peer"] / seconds["ours"]
    show("Vectorised Monte Carlo, 2 inputs", f"{seconds['ours'] / rollouts * 1e9:.0f} ns a rollout")
    show("… time over a bare NumPy loop's", f"{slower:.2f}", "at most 1.5", slower <= 1.5)
    show("… speed over OpenTURNS's", f"{faster:.2f}", "at least 2", faster >= 2)


def scalar(rollouts: int = 2_000_000) -> None:
    problem, function = two_inputs(reserve), ot.PythonFunction(2, 1, lambda x: [x[1] - x[0]])
    seconds = in_turns(
        {
            "ours": lambda: monte_carlo(problem, rollouts),
            "peer": lambda: with_openturns(function, rollouts),
        },
        turns=3,
    )
    ratio = seconds["ours"] / seconds["peer"]
    show("A one-line scalar simulator", f"{seconds['ours'] / rollouts * 1e6:.2f} µs a rollout")
    show("… time over OpenTURNS's `PythonFunction`", f"{ratio:.2f}", "at most 1", ratio <= 1)


def start_up() -> None:
    ours = {
        "`import bayesval`": ["import bayesval"],
        "`bayesval --help`": [CLI, "--help"],
        "`bayesval plan`": [CLI, "plan", "--limit", "1e-4"],
    }
    sides = ours | {"peer": ["import scipy.stats"]}
    seconds = in_turns({n: partial(in_a_new_process, *side) for n, side in sides.items()}, turns=5)
    for name in ours:
        against(name, seconds[name], "`import scipy.stats`", seconds["peer"], 1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log.csv").write_text("success\nyes\nno\n")
        arguments = "trials", Path(folder, "log.csv"), "--failure", "not success", "--json"
        heavy = in_a_new_process(CLI, *arguments).modules & {"pymc", "matplotlib"}
    what = "Of PyMC and Matplotlib, `bayesval trials --json` imports"
    show(what, ", ".join(heavy) or "neither", "neither", not heavy)


def first_estimate() -> None:
    """The best of the turns gives PyMC a warm cache of compiled code."""
    scripts = {"ours": FIRST_ESTIMATE, "peer": ONE_SMC_RUN}
    seconds = in_turns({n: partial(in_a_new_process, code) for n, code in scripts.items()}, turns=3)
    what = "A first estimate in a new process"
    against(what, seconds["ours"], "`pm.sample_smc`", seconds["peer"], 0.5)


def demo() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sides = {
            "ours": partial(in_a_new_process, CLI, "demo", "--out", folder),
            "peer": partial(in_a_new_process, "import arviz"),
        }
        seconds = in_turns(sides, turns=2)
    against("`bayesval demo`", seconds["ours"], "`import arviz`", seconds["peer"], 15)


def against(what: str, seconds: float, peer: str, theirs: float, most: float) -> None:
    ratio = seconds / theirs
    measured = f"{ratio:.2f} ({seconds:.2f} s, {theirs:.2f} s)"
    show(f"{what}, over {peer}", measured, f"at most {most}", ratio <= most)
