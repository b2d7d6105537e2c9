"""Single runs of bayesval or a peer on a problem, kept on disk so that a benchmark can resume."""

import json
import time
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

import bayesval as bv
from benchmarks import peers
from benchmarks.own_problems import HELD_OUT, SEEN, SIZED
from benchmarks.problems import CASES, braking_gaps, lane_offsets

PROBLEMS = {**CASES, **SEEN, **HELD_OUT, **SIZED}


def rp110_parts(a, b):
    return {
        "first": np.where(a <= 3.5, 0.85 - 0.1 * a, 4 - a),
        "second": np.where(b <= 2, 2.3 - b, 0.5 - 0.1 * b),
    }


# The same systems as a user would write them: metrics, and a rule that reduces them.
STRUCTURED = {
    "lane_keeping": (lambda gust: {"offset": lane_offsets(gust)}, "max(abs(offset)) >= 12"),
    "braking": (lambda **phi: {"gap": braking_gaps(**phi)}, "min(gap) <= 0"),
    "largest_claim": (lambda x: {"claims": x}, "max(claims) >= 2000"),
    "rp110": (rp110_parts, "first <= 0 or second <= 0"),
    "two_units": (
        lambda x: {"load": x[:, :4].sum(1) / 2, "heat": 15 * x[:, 4:].sum(1)},
        "load >= 4.6 or heat >= 120",
    ),
}


class Job(NamedTuple):
    method: str
    """One of bayesval's, "structured" for the default on the structured form, or "ot:" + a peer."""
    problem: str
    budget: int
    precision: float | None
    seed: int


class Run(NamedTuple):
    estimate: float
    low: float
    high: float
    calls: int
    seconds: float


@cache
def environment(name):
    return PROBLEMS[name].environment()


def ours(job):
    case, calls = PROBLEMS[job.problem], []
    metrics, rule = STRUCTURED[job.problem] if job.method == "structured" else (None, "g <= 0")

    def simulate(phi, rng=None):
        calls.append(len(next(iter(phi.values()))))
        return metrics(**phi) if metrics else {"g": case.margin_of(phi, rng)}

    counted = simulate if case.noisy else lambda phi: simulate(phi)
    risk = bv.failure_probability(
        bv.Problem(environment(job.problem), counted, failure=rule, vectorized=True),
        method="auto" if metrics else job.method,
        budget=job.budget,
        precision=job.precision,
        random_seed=job.seed,
        progressbar=False,
    )
    low, high = risk.interval()
    return risk.estimate, low if risk.found_failure else 0.0, high, sum(calls)


def run(job):
    environment(job.problem)
    start = time.process_time()
    if job.method.startswith("ot:"):
        found = peers.estimate(job.method[3:], PROBLEMS[job.problem], job.budget, job.seed)
    else:
        found = ours(job)
    return Run(*map(float, found), time.process_time() - start)


def saved_runs(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {Job(*job): Run(*found) for job, found in map(json.loads, lines)}


@dataclass(frozen=True)
class Score:
    """Many seeds of one method on one problem, relative to its true probability."""

    rmse: float
    calls: float
    half_width: float
    covered: int
    runs: int
    confidently_wrong: int
    seconds: float

    @classmethod
    def of(cls, runs, truth):
        estimate, low, high, calls, seconds = np.array(runs).T
        wrong = (estimate > 1.5 * truth) | (estimate < truth / 1.5)
        return cls(
            np.sqrt(np.mean((estimate / truth - 1) ** 2)),
            calls.mean(),
            np.mean(high - low) / 2 / truth,
            np.sum((low <= truth) & (truth <= high)),
            len(runs),
            np.sum(wrong & ((high - low) / 2 < 0.25 * estimate)),
            seconds.mean(),
        )

    @property
    def work(self):
        return self.rmse**2 * self.calls
