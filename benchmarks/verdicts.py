"""How often each method's interval holds the truth, and how often it passes a policy that is bad.

The policy is 1% over its limit, so every pass is a false one. Exits with 1 if a method passes
significantly more than 5% of the time, or covers significantly less than 95%.
"""

import argparse
import sys
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import bayesval as bv
from benchmarks.problems import CASES, PAIR, Case, normal

METHODS = "monte_carlo", "importance", "cross_entropy", "subset", "auto"
Q = stats.norm.sf


@dataclass(frozen=True)
class Setting:
    case: Case
    proposal: dict  # the inputs that a user would move, as in `Case.inputs`
    effort: dict = field(default_factory=lambda: {"budget": 4000})

    def problem(self):
        def simulate(phi):
            return {"g": self.case.margin(**phi)}

        return bv.Problem(self.case.environment(), simulate, failure="g <= 0", vectorized=True)

    def arguments(self, method):
        if method != "importance":
            return {"method": method, **self.effort}
        proposal = Case(self.proposal, None, None, "").environment()
        return {"method": method, "proposal": proposal, **self.effort}


SETTINGS = {
    "line, stopped on precision": Setting(
        Case(PAIR, lambda a, b: 2.5 - (a + b) / np.sqrt(2), Q(2.5), "exact"),
        {"a": normal(1.8), "b": normal(1.8)},
        {"precision": 0.25, "budget": 30_000},
    ),
    "three modes": Setting(  # the proposal covers just one of them
        Case(PAIR, lambda a, b: np.minimum(3.5 - abs(a), 3.5 - b), 6.9778e-4, "exact"),
        {"a": normal(3.5)},
    ),
    "20 skewed inputs": Setting(CASES["rp54"], {"x": ("Exponential", (2.0,), 20)}),
    "100 inputs": Setting(
        Case({"x": normal(size=100)}, lambda x: 4 - x.sum(1) / 10, Q(4), "exact"),
        {"x": normal(0.4, size=100)},
    ),
}


@dataclass(frozen=True)
class Score:
    runs: int
    covered: int
    passed: int
    ratios: np.ndarray  # each run's posterior median over the truth
    width: float  # the median of high / low

    @classmethod
    def of(cls, risks, truth):
        low, high = np.array([risk.interval() for risk in risks]).T
        # With no failure found, the claim is the bound alone.
        low[[not risk.found_failure for risk in risks]] = 0
        with np.errstate(divide="ignore"):
            width = float(np.median(high / low))
        return cls(
            len(risks),
            int(((low <= truth) & (truth <= high)).sum()),
            sum(risk.verdict(truth / 1.01) == "pass" for risk in risks),
            np.array([risk.quantile(0.5) / truth for risk in risks]),
            width,
        )

    def faults(self, level=1e-3):
        """The promises that these runs break, at the significance `level`."""
        chances = {
            "coverage": stats.binom.cdf(self.covered, self.runs, 0.95),
            "false passes": stats.binom.sf(self.passed - 1, self.runs, 0.05),
        }
        return [name for name, chance in chances.items() if chance < level]


def measure(setting, method, runs):
    problem, arguments = setting.problem(), setting.arguments(method)
    risks = [
        bv.failure_probability(problem, random_seed=seed, progressbar=False, **arguments)
        for seed in range(runs)
    ]
    return Score.of(risks, setting.case.p)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--runs", type=int, default=150)
    asked = parser.parse_args()
    print("| Method | Problem | Runs | Covered | False passes | Median / truth | High / low |")
    print("|---|---|---|---|---|---|---|")
    faults = []
    for method in asked.methods:
        for name, setting in SETTINGS.items():
            score = measure(setting, method, asked.runs)
            faults += [f"{method}, {name}: {fault}" for fault in score.faults()]
            width = f"{score.width:.2f}" if np.isfinite(score.width) else "a bound"
            print(
                f"| `{method}` | {name} | {score.runs} | {score.covered / score.runs:.1%} | "
                f"{score.passed / score.runs:.1%} | {np.median(score.ratios):.2f} | {width} |",
                flush=True,
            )
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
