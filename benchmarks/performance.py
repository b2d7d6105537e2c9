"""Coverage of a metric's intervals: `python -m benchmarks.performance [plain | deep] [RUNS]`."""

import sys

import numpy as np
import pymc as pm
from scipy import stats

import bayesval as bv
from bayesval.stats.arrays import Floats
from bayesval.stats.statistics import Bootstrap

LAWS = {
    "normal": stats.norm(),
    "uniform": stats.uniform(),
    "Student's t, 4 degrees": stats.t(4),
    "log-normal, σ = 0.75": stats.lognorm(0.75),
}
ALPHA, BUDGET = 1e-4, 5000


def plain(runs: int) -> None:
    print("| Metric | Rollouts | Mean | Std | Median | 95th percentile | Upper CVaR 5% |")
    print("|---" * 7 + "|")
    rng = np.random.default_rng(0)
    for name, law in LAWS.items():
        edge = law.ppf(0.95)
        exact = [law.mean(), law.std(), law.median(), edge, law.expect(lb=edge, conditional=True)]
        for size in (10, 50, 100, 500):
            covered = np.zeros(len(exact))
            for _ in range(runs):
                one = Bootstrap(size, rng, draws=500).sample(law.rvs(size, random_state=rng))
                found = one.mean(), one.std(), one.quantile(0.5), one.quantile(0.95)
                draws = [s.draws for s in (*found, one.cvar(0.05, "upper"))]
                low, high = np.quantile(draws, [0.025, 0.975], axis=1)
                covered += (low <= exact) & (exact <= high)
            print(f"| {name} | {size} | " + " | ".join(f"{c / runs:.0%}" for c in covered) + " |")


def deep(runs: int) -> None:
    def noisy(u: Floats, rng: np.random.Generator) -> Floats:
        return 0.9 * u[:, 0] + 0.19**0.5 * rng.standard_normal(len(u))

    cases = {
        "sum of 30 normals": (30, lambda u, rng: u.sum(axis=1) / 30**0.5, stats.norm()),
        "two-sided, abs(u)": (2, lambda u, rng: np.abs(u[:, 0]), stats.halfnorm()),
        "log-normal": (2, lambda u, rng: np.exp(u.sum(axis=1) / 2**0.5), stats.lognorm(1)),
        "noise drawn from rng": (2, noisy, stats.norm()),
    }
    print(
        "| Metric | Exact CVaR | RMS error | Covered | Error of plain rollouts, 200 times as many |"
    )
    print("|---" * 5 + "|")
    for name, (dim, metric, law) in cases.items():
        with pm.Model() as model:
            pm.Normal("u", shape=dim)

        def simulate(phi, rng, metric=metric):  # type: ignore[no-untyped-def]
            return {"x": metric(phi["u"], rng)}

        problem, edge = bv.Problem(model, simulate, vectorized=True), law.isf(ALPHA)
        exact = law.expect(lb=edge, conditional=True)
        excess = law.expect(lambda x, edge=edge: (x - edge) ** 2, lb=edge)
        found = [
            bv.evaluate(
                problem, metrics={"x": "upper"}, alpha=ALPHA, budget=BUDGET, random_seed=seed
            ).cvar("x", ALPHA, "upper")
            for seed in range(runs)
        ]
        error = np.sqrt(np.mean([(one.estimate / exact - 1) ** 2 for one in found]))
        covered = sum(one.interval()[0] <= exact <= one.interval()[1] for one in found)
        by_plain = np.sqrt(excess / (200 * BUDGET)) / ALPHA / exact
        print(f"| {name} | {exact:.4g} | {error:.2%} | {covered} of {runs} | {by_plain:.2%} |")


if __name__ == "__main__":
    for study, default in ((plain, 400), (deep, 40)):
        if sys.argv[1:2] in ([], [study.__name__]):
            study(int(sys.argv[2]) if sys.argv[2:] else default)
