"""How fast logs are read, and how well the intervals from them cover.

python -m benchmarks.logs [speed] [coverage] [groups]
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesval as bv
from bayesval.analyses.groups import by_group
from bayesval.analyses.logged import risks_from_trials


def write_logs(folder: Path, rows: int) -> list[tuple[Path, str, dict[str, object]]]:
    """Each log, its rule, and what `pandas.read_csv` must be told to read it."""
    rng = np.random.default_rng(0)
    monitor = pd.DataFrame(
        {
            "r": rng.normal(150, 80, rows).round(6),
            "l": rng.integers(50, 1000, rows),
            "t": rng.exponential(0.3, rows).cumsum().round(6),
        }
    )
    paired = pd.DataFrame(
        {
            "policy": np.tile(["careful", "bold", "learned", "scripted"], rows // 4),
            "scenario": np.arange(rows) // 4,
            "success": rng.choice(["yes", "no"], rows, p=[0.97, 0.03]),
            "time": rng.gamma(9, 2, rows).round(2),
            "note": rng.choice(["", "slipped"], rows, p=[0.99, 0.01]),
        }
    )
    (folder / "monitor.csv").write_text('#{"t_start": 0}\n' + monitor.to_csv(index=False))
    paired.to_csv(folder / "paired.csv", index=False)
    paired.to_csv(folder / "semicolons.csv", index=False, sep=";", decimal=",")
    named = paired.assign(scenario="run-" + paired.scenario.astype(str))
    named.to_csv(folder / "text-ids.csv", index=False)
    named.to_csv(folder / "quoted.csv", index=False, quoting=2)
    return [
        (folder / "monitor.csv", "r < 0", {"skiprows": 1}),
        (folder / "paired.csv", "not success", {}),
        (folder / "semicolons.csv", "not success", {"sep": ";", "decimal": ","}),
        (folder / "text-ids.csv", "not success", {}),
        (folder / "quoted.csv", "success == 'no'", {}),
    ]


def cpu_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def speed() -> None:
    print("| Log | Rows | read_csv (s) | read_trials (s) | Ratio | Risks (s) | Peak (MB) |")
    for rows in 100_000, 1_000_000:
        with tempfile.TemporaryDirectory() as folder:
            for path, rule, options in write_logs(Path(folder), rows):
                read = partial(bv.read_trials, path, failure=rule)
                bare, ours = cpu_seconds(partial(pd.read_csv, path, **options)), cpu_seconds(read)
                tracemalloc.start()
                trials = read()
                peak = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
                risks = cpu_seconds(partial(risks_from_trials, trials, np.random.default_rng(0)))
                print(
                    f"| {path.stem} | {rows:,} | {bare:.2f} | {ours:.2f} | {ours / bare:.1f} "
                    f"| {risks:.2f} | {peak:.0f} |"
                )


def coverage(replicates: int = 400) -> None:
    """Two identical policies meet the same scenarios, whose own risks vary widely."""
    rng = np.random.default_rng(0)
    print("| Risk | Scenarios × repeats | 95% interval covers | False pass | P(safer) past 97.5% |")
    for risk, scenarios, repeats in (0.2, 30, 1), (0.2, 30, 20), (0.02, 200, 1), (0.02, 200, 5):
        scenario = np.repeat(np.arange(scenarios), repeats)
        tally = np.zeros(3)
        for _ in range(replicates):
            chance = rng.beta(risk / 2, (1 - risk) / 2, scenarios)[scenario]
            logs = {
                name: pd.DataFrame({"scenario": scenario, "x": rng.random(len(chance)) < chance})
                for name in "ab"
            }
            a, b = risks_from_trials(bv.read_trials(logs, failure="x"), rng).values()
            low, high = a.interval()
            ranked = abs((a.draws < b.draws).mean() - 0.5) > 0.475
            tally += low <= risk <= high, a.upper() <= risk, ranked
        shares = " | ".join(f"{count / replicates:.1%}" for count in tally)
        print(f"| {risk} | {scenarios} × {repeats} | {shares} |")


def groups(replicates: int = 4, tasks: int = 12, per_cell: int = 15) -> None:
    """Two policies on tasks of varied difficulty, with as many tasks again held out."""
    rng = np.random.default_rng(0)
    covered: dict[str, list[bool]] = {"group": [], "overall": [], "new group": []}
    errors, seconds, findings = [], [], 0
    for _ in range(replicates):
        effects = rng.normal(0, 1, 2 * tasks) + rng.normal(0, 0.4, (2, 2 * tasks))
        truth = expit(np.c_[[-2.0, -1.3]] + effects)
        policy, task, _ = np.indices((2, tasks, per_cell)).reshape(3, -1)
        failed = rng.random(len(task)) < truth[policy, task]
        log = pd.DataFrame({"policy": policy, "task": task, "failed": failed})
        start = time.process_time()
        fit = by_group(bv.read_trials(log, failure="failed", group_column="task"), random_seed=rng)
        seconds.append(time.process_time() - start)
        findings += len(fit.findings)
        for name, risks, shares in zip("01", truth, failed.reshape(2, tasks, -1), strict=True):
            tried = [fit.risk(group, name) for group in range(tasks)]
            for kind, numbers, values in (
                ("group", tried, risks[:tasks]),
                ("overall", [fit.overall(name)], [risks[:tasks].mean()]),
                ("new group", [fit.new_group(name)] * tasks, risks[tasks:]),
            ):
                spans = (number.interval() for number in numbers)
                covered[kind] += [a <= p <= b for (a, b), p in zip(spans, values, strict=True)]
            errors.append([[r.estimate for r in tried], shares.mean(axis=1)] - risks[:tasks])
    for kind, hits in covered.items():
        print(f"{kind}: 95% intervals covered {sum(hits)} of {len(hits)}")
    pooled, raw = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    print(f"error per group: {pooled:.3f}, against {raw:.3f} for the share that failed")
    print(f"CPU seconds: first fit {seconds[0]:.0f}, later {np.median(seconds[1:]):.0f}")
    print(f"findings: {findings}")


if __name__ == "__main__":
    parts = {"speed": speed, "coverage": coverage, "groups": groups}
    for part in sys.argv[1:] or parts:
        parts[part]()
