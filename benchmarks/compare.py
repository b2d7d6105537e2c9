"""What pairing gains, whether the ratio's interval covers, false rankings, and many policies.

python -m benchmarks.compare [pairing] [coverage] [equal] [many] [family] [--runs N]
"""

import argparse
import time
from itertools import product

import moocore
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import ndtr

import bayesval as bv

with pm.Model() as PLANE:
    pm.Normal("a")
    pm.Normal("b")


def system(margin):
    """A problem that fails where `margin(a, b, noise, policy)` is not above zero."""

    def simulate(phi, policy, rng):
        noise = rng.standard_normal(len(phi["a"]))
        return {"margin": margin(phi["a"], phi["b"], noise, policy), "cost": policy + phi["b"]}

    return bv.Problem(PLANE, simulate, failure="margin <= 0", vectorized=True)


# In each, the policy z fails with probability Φ(-z).
SMOOTH = system(lambda a, b, noise, z: z - a)
NOISY = system(lambda a, b, noise, z: z - 0.8 * a - 0.6 * noise)
FAINTLY_NOISY = system(lambda a, b, noise, z: z - 0.96 * a - 0.28 * noise)
FLAG = system(lambda a, b, noise, z: np.sign(z - 0.6 * a - 0.8 * noise))
PAIRS = {
    "common, noisy, a flag alone": (FLAG, 1.5, 1.55),
    "common, noisy": (NOISY, 1.5, 1.55),
    "rare, noisy": (FAINTLY_NOISY, 4.5, 4.52),
    "common, smooth": (SMOOTH, 1.5, 1.55),
    "rare, smooth": (SMOOTH, 4.5, 4.52),
}
BUDGET = 8000


def width(comparison):
    low, high = comparison.ratio("a", "b").interval()
    return np.log(high / low)


def apart(problem, policies, budget, seed, **options):
    risks = {
        name: bv.failure_probability(
            problem, z, budget=budget // 2, random_seed=2 * seed + i, **options
        )
        for i, (name, z) in enumerate(policies.items())
    }
    return bv.compare(risks)


def pairing(runs):
    """The ratio's interval from `compare`, and from separate runs at 1 and 4 times its budget."""
    for name, (problem, *z) in PAIRS.items():
        policies, widths = dict(zip("ab", z, strict=True)), []
        for seed in range(max(runs // 10, 1)):
            paired = bv.compare(problem, policies, budget=BUDGET, random_seed=seed)
            alone, fourfold = (apart(problem, policies, n * BUDGET, seed) for n in (1, 4))
            own = [np.log(np.divide(*c.risks["a"].interval()[::-1])) for c in (paired, alone)]
            widths.append([width(paired), width(alone), width(fourfold), *own])
        columns = "ratio, paired", "apart", "apart, 4x", "one risk, paired", "one risk, alone"
        halves = (f"±{50 * value:.2g}%" for value in np.median(widths, axis=0))
        yield {"case": name, **dict(zip(columns, halves, strict=True))}


def coverage(runs):
    for name, (problem, a, b) in PAIRS.items():
        exact, covered = ndtr(-a) / ndtr(-b), 0
        for seed in range(runs):
            found = bv.compare(problem, {"a": a, "b": b}, budget=BUDGET // 2, random_seed=seed)
            low, high = found.ratio("a", "b").interval()
            covered += low <= exact <= high
        yield {"case": name, "95% interval covers": f"{covered} of {runs}"}


def equal(runs):
    """How often the ranking tells apart any two policies of the same risk."""

    def counted(policies):
        def run(seed):
            failures = np.random.default_rng(seed).binomial(200, 0.1, policies)
            return bv.compare({str(i): bv.from_counts(k, 200) for i, k in enumerate(failures)})

        return run

    def logged(seed):
        rng = np.random.default_rng(seed)
        failed = rng.standard_normal(100) + 0.5 * rng.standard_normal((2, 100)) > 0.8
        log = {"policy": np.repeat(["a", "b"], 100), "scene": np.tile(np.arange(100), 2)}
        frame = pd.DataFrame({**log, "crash": failed.ravel()})
        return bv.compare(
            bv.read_trials(frame, failure="crash", policy_column="policy", scenario_column="scene")
        )

    def simulated(problem, policies):
        return lambda seed: bv.compare(problem, policies, budget=BUDGET // 2, random_seed=seed)

    mirrored = system(lambda a, b, noise, side: 4 - 0.96 * a - 0.28 * side * noise)
    cases = {
        "2 policies, counts": (counted(2), 20 * runs),
        "20 policies, counts": (counted(20), 2 * runs),
        "2 policies, paired logs": (logged, 20 * runs),
        "one rare policy, twice": (simulated(FAINTLY_NOISY, {"a": 4, "b": 4}), runs // 2),
        "equal rare risks, opposite noise": (simulated(mirrored, {"a": 1, "b": -1}), runs),
    }
    for name, (run, count) in cases.items():
        told = sum(bool(run(seed).data["pairs/clearly_safer"].any()) for seed in range(count))
        yield {"case": name, "called different": f"{told} of {count}"}


def many(runs):
    for count in 30, 300:
        z = np.linspace(1, 5, count)
        policies, exact = {f"z={value:.3f}": value for value in z}, ndtr(-z)
        start = time.process_time()
        ranking = bv.compare(SMOOTH, policies, random_seed=0).ranking.loc[list(policies)]
        middle = time.process_time()
        bv.pareto(SMOOTH, policies, objectives={"cost": "min", "p_fail": "min"}, random_seed=0)
        after = time.process_time()
        bv.pareto(SMOOTH, policies, objectives={"cost": "min", "cvar(margin, 0.05)": "max"})
        yield {
            "policies": count,
            "compare": f"{middle - start:.1f} s",
            "median error": f"{np.median(np.abs(ranking.estimate / exact - 1)):.1%}",
            "covered": int(((ranking.low <= exact) & (exact <= ranking.high)).sum()),
            "pareto, p_fail": f"{after - middle:.1f} s",
            "pareto, CVaR": f"{time.process_time() - after:.1f} s",
        }


def family(runs):
    """Two noisy families whose front is second = 1 - √first.

    In ZDT1 the other parameters are then 0. In the valley they lie inside, and move with the first.
    """
    spares = {
        "ZDT1": lambda x: 1 + 9 * np.mean(x[1:]),
        "valley": lambda x: 1 + 36 * np.mean((x[1:] - 0.3 - 0.3 * x[0]) ** 2),
    }

    def simulate(phi, policy):
        return {"first": policy[0] + 0.1 * phi["a"], "second": policy[1] + 0.1 * phi["b"]}

    problem = bv.Problem(PLANE, simulate, vectorized=True)
    for (name, spare), dim in product(spares.items(), (2, 4, 8)):

        def member(spare=spare, **parameters):
            x = np.array(list(parameters.values()))
            return x[0], spare(x) - np.sqrt(x[0] * spare(x))

        shares = []
        for seed in range(max(runs // 4, 1)):
            found = bv.pareto(
                problem,
                member,
                over={f"x{i}": (0, 1) for i in range(dim)},
                objectives={"first": "min", "second": "min"},
                random_seed=seed,
            )
            points = [member(**found.parameters[one]) for one in found.front]
            shares.append(moocore.hypervolume(points, ref=[1, 1]) / (2 / 3))
        yield {"family": name, "parameters": dim, "hypervolume": f"{np.median(shares):.0%}"}


def main():
    studies = {study.__name__: study for study in (pairing, coverage, equal, many, family)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", choices=list(studies))
    parser.add_argument("--runs", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.studies or studies:
        for row in studies[name](arguments.runs):
            print(name, *(f"{key}: {value}" for key, value in row.items()), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
