"""The default estimator beside OpenTURNS's methods: error, work, coverage and time, as Markdown.

Work is the mean squared relative error times the rollouts, so a method with a tenth of the work
needs a tenth of the rollouts. The best peer is picked per problem, after the fact.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from scipy.stats import gmean

from benchmarks.own_problems import HELD_OUT, SIZED
from benchmarks.peers import PEERS
from benchmarks.runs import PROBLEMS, STRUCTURED, Job, Score, run, saved_runs

ROLLOUT_SECONDS = 1e-3
OPENTURNS = tuple(f"ot:{peer}" for peer in PEERS)
ROUGH = [name for name in PROBLEMS if name.startswith(("flag", "noisy"))]
SMOOTH = [name for name in PROBLEMS if name not in (*ROUGH, *SIZED)]


def with_inputs(fewest, most):
    return [name for name in SMOOTH if fewest <= PROBLEMS[name].dim <= most]


class Table(NamedTuple):
    title: str
    budgets: dict
    method: str = "auto"
    rivals: tuple = OPENTURNS
    precision: float | None = None
    most_seeds: int | None = None

    def jobs(self, method, name, seeds):
        budget, seeds = self.budgets[name], seeds[: self.most_seeds]
        if method == self.method and self.precision:
            return [Job(method, name, 100_000, self.precision, seed) for seed in seeds]
        return [Job(method, name, budget, None, seed) for seed in seeds]

    def rivals_on(self, name):
        # NAIS keeps a kernel for every point, and with many inputs takes minutes to get nowhere.
        many = PROBLEMS[name].dim > 20
        return [rival for rival in self.rivals if not (many and rival == "ot:nais")]


TABLES = {
    "few": Table("Up to 20 inputs, 2,000 rollouts", dict.fromkeys(with_inputs(1, 20), 2000)),
    "tiny": Table(
        "Up to 10 inputs, 200 rollouts", dict.fromkeys(with_inputs(1, 10), 200), rivals=()
    ),
    "many": Table(
        "More than 20 inputs, 10,000 rollouts",
        dict.fromkeys(with_inputs(21, 999), 10_000),
        rivals=(*OPENTURNS, "subset"),
    ),
    "steps": Table(
        "A margin for each step or clause, 2,000 rollouts (braking 10,000)",
        {**dict.fromkeys(STRUCTURED, 2000), "braking": 10_000},
        method="structured",
    ),
    "rough": Table(
        "Flag-only and noisy simulators, 2,000 rollouts, beside our own cross_entropy",
        dict.fromkeys(ROUGH, 2000),
        rivals=("cross_entropy",),
    ),
    "time": Table(
        "Time to precision=0.05 at 1 ms a rollout",
        dict.fromkeys(with_inputs(1, 20), 2000),
        precision=0.05,
    ),
    "inputs": Table(
        "Overhead, 10,000 rollouts", dict.fromkeys(SIZED, 10_000), rivals=(), most_seeds=2
    ),
    "rollouts": Table(
        "Overhead, 100,000 rollouts", dict.fromkeys(SIZED, 100_000), rivals=(), most_seeds=2
    ),
}


def gain(table, score, rival):
    if table.precision is None:
        return rival.work / score.work
    # The peer is granted the rollouts that its work implies, and no overhead at all.
    needed = rival.work * (1.96 / table.precision) ** 2
    return needed * ROLLOUT_SECONDS / (score.seconds + score.calls * ROLLOUT_SECONDS)


def show(table, done, seeds):
    def score_of(method, name):
        return Score.of([done[job] for job in table.jobs(method, name, seeds)], PROBLEMS[name].p)

    header = [
        "Problem",
        "Inputs",
        "Rollouts",
        "RMSE",
        "Work",
        "Covered",
        "Half-width / RMSE",
        "CPU s",
    ]
    header += ["Best rival: RMSE / work", "Gain"] if table.rivals else []
    print(f"\n## {table.title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    scores, gains = {name: score_of(table.method, name) for name in table.budgets}, {}
    for name, s in scores.items():
        cells = [name + " †" * (name in HELD_OUT), PROBLEMS[name].dim, f"{s.calls:,.0f}"]
        cells += [f"{s.rmse:.2%}", f"{s.work:.3g}", f"{s.covered}/{s.runs}"]
        cells += [f"{s.half_width / s.rmse:.1f}", f"{s.seconds:.1f}"]
        if rivals := {rival: score_of(rival, name) for rival in table.rivals_on(name)}:
            # A rival that gives up at once has spent nothing, and has not done the work.
            best = min(rivals, key=lambda r: rivals[r].rmse ** 2 * max(rivals[r].calls, s.calls))
            rival, gains[name] = rivals[best], gain(table, s, rivals[best])
            who = best.removeprefix("ot:") if best in OPENTURNS else f"our {best}"
            cells += [f"{who} {rival.rmse:.1%} / {rival.work:,.1f}"]
            cells += [f"{gains[name]:,.1f}×"]
        print(f"| {' | '.join(map(str, cells))} |")

    every = list(scores.values())
    print(
        f"\nGeometric mean RMSE {gmean([s.rmse for s in every]):.2%}. "
        f"Coverage {sum(s.covered for s in every) / sum(s.runs for s in every):.1%}. "
        f"Confidently wrong: {sum(s.confidently_wrong for s in every)}."
    )
    groups = {
        "all": list(gains),
        "the public rp problems": [name for name in gains if name.startswith("rp")],
        "those held out": [name for name in gains if name in HELD_OUT],
    }
    means = [f"{gmean([gains[n] for n in g]):,.1f}× on {who}" for who, g in groups.items() if g]
    if means:
        print(f"Geometric mean gain: {', '.join(means)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, help="all by default")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a file of finished runs, to resume from")
    options = parser.parse_args()
    tables, seeds = [TABLES[key] for key in options.tables or TABLES], range(options.seeds)
    keep = options.keep or Path(tempfile.mkdtemp()) / "runs.jsonl"

    done = saved_runs(keep)
    jobs = {
        job: None
        for table in tables
        for name in table.budgets
        for method in (table.method, *table.rivals_on(name))
        for job in table.jobs(method, name, seeds)
        if job not in done
    }
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with multiprocessing.get_context("spawn").Pool() as pool, keep.open("a") as log:
        for job, found in zip(jobs, pool.imap(run, jobs), strict=True):
            done[job] = found
            print(json.dumps([job, found]), file=log, flush=True)
    for table in tables:
        show(table, done, seeds)


if __name__ == "__main__":
    main()
