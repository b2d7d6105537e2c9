"""Each feature on a small input, the usual one and ten times that, from Python and as a command."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

import bayesval as bv
from benchmarks import timing_system as battery
from benchmarks.logs import write_logs
from benchmarks.timing_clock import CLI, Cost, Work, heading, in_a_fork, in_a_new_process, row

PROBLEM, USUAL = battery.problem, battery.policies["usual"]
STEEPEST_GROWTH = 12
"""For ten times the job: ten, and a fifth more for the noise of one measurement."""
NOTICEABLE = Cost(seconds=0.1, megabytes=10)
"""Growth is judged from no less than this."""


def analysis(function: Any, *given: Any, **settings: Any) -> Callable[[int], Work]:
    return lambda budget: partial(function, *given, budget=budget, random_seed=0, **settings)


def risk_of(problem: bv.Problem = PROBLEM, **settings: Any) -> Callable[[int], Work]:
    return analysis(bv.failure_probability, problem, USUAL, **settings)


def afterwards(use: Callable[[Any], object]) -> Callable[[int], Work]:
    return lambda budget: partial(use, risk_of(method="cross_entropy")(budget)())


def with_field_data(budget: int) -> Work:
    measured = np.random.default_rng(0).normal(0, 5, 200)
    with pm.Model() as model:
        warmer = pm.Normal("warmer", 0, 100)
        pm.Normal("measured", warmer, 5, observed=measured)
        battery.conditions(warmer=warmer)
    exact = np.random.default_rng(1).normal(measured.mean(), 5 / 200**0.5, (4, 1000))
    posterior = xr.Dataset({"warmer": (("chain", "draw"), exact)})
    return risk_of(replace(PROBLEM, environment=model, posterior=posterior))(budget)


def as_pymc_model(evaluations: int) -> Work:
    model = bv.failure_model(PROBLEM, USUAL, random_seed=0)
    logp, point = model.compile_logp(mode="FAST_COMPILE"), model.initial_point()
    return lambda: [logp(point) for _ in range(evaluations)]


def through_gymnasium(budget: int) -> Work:
    def setup(env: Any, phi: Any) -> None:
        env.m = phi["resistance"]

    swing = bv.gym("Pendulum-v1", max_steps=50, setup=setup)
    problem = bv.Problem(PROBLEM.environment, swing)
    return analysis(bv.evaluate, problem, lambda obs: -obs[2:])(budget)


def through_a_program(budget: int) -> Work:
    problem = bv.Problem(PROBLEM.environment, bv.command(["echo", '{"heat": 50}']))
    return analysis(bv.evaluate, problem)(budget)


def rates(count: int) -> dict[str, float]:
    return {f"rate {rate:.3f}": rate for rate in np.linspace(1.25, 1.45, count).tolist()}


def paired_log(folder: Path, rows: int) -> list[Any]:
    path, rule, _ = write_logs(folder, rows)[1]
    return [path, rule]


def python_features(folder: Path) -> list[tuple[str, str, int, int, Callable[[int], Work]]]:
    """What it is, what its size counts, the small and the usual size, and how to prepare it."""

    def from_log(rows: int) -> Work:
        path, rule = paired_log(folder, rows)
        return lambda: bv.compare(bv.read_trials(path, failure=rule))

    def with_inputs(count: int) -> Work:
        return risk_of(replace(PROBLEM, environment=battery.conditions(count - 3)))(2000)

    def with_steps(count: int) -> Work:
        return risk_of(replace(PROBLEM, simulate=partial(battery.charge, steps=count)))(2000)

    def with_policies(count: int) -> Work:
        return analysis(bv.compare, PROBLEM, rates(count))(2000 * count)

    def build(count: int) -> Work:
        return partial(bv.Problem, battery.conditions(count - 3), battery.charge)

    def summary(problem: bv.Problem, **settings: Any) -> object:
        return bv.evaluate(problem, USUAL, metrics=battery.metrics, **settings).summary()

    def journalled(budget: int) -> Work:
        return risk_of(method="monte_carlo", journal=folder / f"{budget}.journal")(budget)

    with pm.Model() as hotter:
        pm.Normal("ambient", 36, 5)
    warmer, file = battery.conditions(warmer=1), folder / "risk.nc"
    explain = afterwards(lambda risk: (risk.sensitivity(), risk.modes()))
    report = afterwards(partial(bv.report, path=folder / "report.html"))
    front = analysis(bv.pareto, PROBLEM, battery.policies, objectives=battery.objectives)
    by_rollouts = {
        "`failure_probability`": (500, 10_000, risk_of()),
        "… `monte_carlo`": (500, 100_000, risk_of(method="monte_carlo")),
        "… … with a journal": (500, 100_000, journalled),
        "… … on two workers": (500, 100_000, risk_of(method="monte_carlo", workers=2)),
        "… `importance`": (500, 10_000, risk_of(proposal=hotter)),
        "… `cross_entropy`": (500, 10_000, risk_of(method="cross_entropy")),
        "… `subset`": (500, 10_000, risk_of(method="subset")),
        "… with `posterior=`": (500, 10_000, with_field_data),
        "`sensitivity` and `modes`": (2000, 10_000, explain),
        "`under`": (4000, 10_000, afterwards(lambda risk: risk.under(warmer))),
        "`save` and `load`": (2000, 10_000, afterwards(lambda risk: bv.load(risk.save(file)))),
        "`report` of a risk": (2000, 10_000, report),
        "`failure_model`'s density": (30, 300, as_pymc_model),
        "`evaluate` and `summary`": (100, 2000, analysis(summary, PROBLEM)),
        "`envelope`": (500, 2000, analysis(bv.envelope, PROBLEM, USUAL, over=battery.over)),
        "`worst_case`": (500, 2000, analysis(bv.worst_case, PROBLEM, USUAL, maximize="max(heat)")),
        "`compare`, 3 policies": (1500, 10_000, analysis(bv.compare, PROBLEM, battery.policies)),
        "`pareto`, 3 policies": (1500, 10_000, front),
        "`gym`, Pendulum for 50 steps": (10, 100, through_gymnasium),
        "`command`": (10, 100, through_a_program),
    }
    return [
        *((name, "rollouts", *sizes) for name, sizes in by_rollouts.items()),
        ("`Problem`", "inputs", 4, 1000, build),
        ("`failure_probability`, 2,000 rollouts", "inputs", 4, 40, with_inputs),
        ("`failure_probability`, 2,000 rollouts", "steps", 10, 100, with_steps),
        ("`compare`, 2,000 rollouts each", "policies", 2, 4, with_policies),
        ("`read_trials` and `compare`", "rows", 100, 100_000, from_log),
    ]


def time_at_three_sizes(
    name: str, unit: str, small: int, usual: int, cost: Callable[[int], Cost]
) -> None:
    sizes = small, usual, 10 * usual
    *_, middle, large = costs = [cost(size) for size in sizes]
    growth = (
        large.seconds / max(middle.seconds, NOTICEABLE.seconds),
        large.megabytes / max(middle.megabytes, NOTICEABLE.megabytes),
    )
    verdict = "" if max(growth) <= STEEPEST_GROWTH else ": **missed**"
    counts = " / ".join(f"{size:,}" for size in sizes)
    row(name, f"{counts} {unit}", *costs, "{:.1f}, {:.1f}".format(*growth) + verdict)


def python(only: str = "") -> None:
    heading("Python", "Sizes", "Small", "Usual", "Ten times", "Growth")
    with tempfile.TemporaryDirectory() as name:
        warm = risk_of()(200)()  # so that imports are not timed
        bv.report(warm, path=warm.save(Path(name, "warm.nc")).with_suffix(".html"))
        for *what, prepare in python_features(Path(name)):
            if only in what[0]:
                time_at_three_sizes(
                    *what, lambda size, prepare=prepare: in_a_fork(partial(prepare, size))
                )


def commands(only: str = "") -> None:
    heading("Command", "Sizes", "Small", "Usual", "Ten times", "Growth")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(budget: int) -> list[Any]:
            return ["run", battery.__file__, "--budget", budget, "--out", folder / str(budget)]

        def report(budget: int) -> list[Any]:
            if not (folder / str(budget)).exists():
                in_a_new_process(CLI, *run(budget))
            return ["report", *(folder / str(budget)).glob("*.nc")]

        def trials(*options: object, rows: int) -> list[Any]:
            path, rule = paired_log(folder, rows)
            return ["trials", path, "--failure", rule, *options]

        for *what, arguments in [
            ("`run`, every analysis", "rollouts", 4000, 20_000, run),
            ("`report` of that run", "rollouts", 4000, 20_000, report),
            ("`trials`", "rows", 100, 100_000, lambda n: trials("--out", folder, rows=n)),
            ("`trials --json`", "rows", 100, 100_000, lambda n: trials("--json", rows=n)),
            ("`plan`", "to one", 100, 10**6, lambda odds: ["plan", "--limit", 1 / odds]),
        ]:
            if only in what[0]:
                time_at_three_sizes(
                    *what, lambda size, given=arguments: in_a_new_process(CLI, *given(size))
                )
