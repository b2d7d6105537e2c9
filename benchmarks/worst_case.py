"""`worst_case` against SciPy's `differential_evolution` with twice the budget.

`python -m benchmarks.worst_case [RUNS] [BUDGET]`
"""

import sys

import numpy as np
import pymc as pm
from scipy import optimize

import bayesval as bv
from bayesval.stats.arrays import Floats
from benchmarks.landscapes import FUNCTIONS, Function, TestFunction

TOLERANCE = 5e-3
FIRST_SEED = 100


def own(test: TestFunction, function: Function, budget: int, seed: int) -> float:
    with pm.Model() as model:
        pm.Normal("x", shape=test.dim)
    problem = bv.Problem(model, lambda phi: {"f": function(phi["x"])}, vectorized=True)
    within = {"x": (test.low, test.high)}
    found = bv.worst_case(problem, minimize="f", within=within, budget=budget, random_seed=seed)
    return found.value.estimate


def scipys(test: TestFunction, function: Function, budget: int, seed: int) -> float:
    """With its default settings; its final polish is not counted against its budget."""
    found = optimize.differential_evolution(
        lambda x: function(x[None])[0],
        [(test.low, test.high)] * test.dim,
        maxiter=budget // (15 * test.dim) - 1,
        rng=seed,
    )
    return float(found.fun)


def coverage(runs: int) -> str:
    """Does the value's interval hold the true mean at the point found, in heavy noise?"""
    with pm.Model() as model:
        pm.Normal("x", shape=2)

    def bowl(phi: dict[str, Floats], rng: np.random.Generator) -> dict[str, Floats]:
        return {"f": ((phi["x"] - 1) ** 2).sum(axis=1) + rng.standard_normal(len(phi["x"]))}

    problem, covered, misses = bv.Problem(model, bowl, vectorized=True), 0, []
    for seed in range(runs):
        found = bv.worst_case(
            problem, minimize="f", within={"x": (-4, 4)}, budget=500, random_seed=seed
        )
        misses.append(((found.phi["x"] - 1) ** 2).sum())
        covered += found.value.interval()[0] <= misses[-1] <= found.value.interval()[1]
    return f"In noise: covered {covered} of {runs}, {np.mean(misses):.3f} above the true minimum."


def main(runs: int = 10, budget: int = 2000) -> None:
    print(
        f"| Function and inputs | worst_case, {budget:,} | SciPy, {2 * budget:,} |\n|---|---|---|"
    )
    totals = np.zeros(2, int)
    for name, test in FUNCTIONS.items():
        found = np.zeros(2, int)
        for seed in range(FIRST_SEED, FIRST_SEED + runs):
            function = test.instance(np.random.default_rng(seed))
            lows = own(test, function, budget, seed), scipys(test, function, 2 * budget, seed)
            found += np.array(lows) < test.lowest + TOLERANCE
        totals += found
        print(f"| {name} | {found[0]} | {found[1]} |", flush=True)
    print(f"| All, of {runs * len(FUNCTIONS)} | {totals[0]} | {totals[1]} |")
    print(coverage(6 * runs))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
