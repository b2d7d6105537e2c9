"""Measuring time and memory, for the benchmarks of speed. Memory is read as Linux gives it."""

import itertools
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

type Work = Callable[[], object]

CLI = "from bayesval.cli import main; main()"
# Not `ru_maxrss`, which starts from the size of the parent process.
_AT_EXIT = """import atexit, sys
def tell(): print(open("/proc/self/status").read(), *sys.modules, file=open({0!r}, "w"), flush=True)
atexit.register(tell)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    modules: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def cpu_seconds() -> float:
    """Those of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def in_turns(
    sides: Mapping[str, Work], turns: int, clock: Callable[[], float] = cpu_seconds
) -> dict[str, float]:
    """Each side's best time. The sides alternate, so that a slow spell falls on all alike."""
    best = dict.fromkeys(sides, np.inf)
    for _, (name, side) in itertools.product(range(turns), sides.items()):
        began = clock()
        side()
        best[name] = min(best[name], clock() - began)
    return best


def in_a_fork(prepare: Callable[[], Work]) -> Cost:
    """The time of the work that `prepare` gives, and the memory that it adds at its peak."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def measure() -> None:
        work = prepare()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, began = _peak(Path("/proc/self/status").read_text()), cpu_seconds()
        work()
        seconds = cpu_seconds() - began
        sender.send(Cost(seconds, _peak(Path("/proc/self/status").read_text()) - before))

    child = context.Process(target=measure)
    child.start()
    sender.close()
    child.join()
    return receiver.recv()


def in_a_new_process(code: str, *arguments: object) -> Cost:
    """The time and peak memory of a Python process, from start to exit."""
    with tempfile.NamedTemporaryFile("r") as report:
        command = [sys.executable, "-c", _AT_EXIT.format(report.name) + code, *map(str, arguments)]
        began = cpu_seconds()
        ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode:
            raise RuntimeError(f"{code} {arguments} failed:\n{ended.stderr}")
        seconds, status = cpu_seconds() - began, report.read()
    return Cost(seconds, _peak(status), frozenset(status.split()))


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def show(what: str, measured: str, target: str = "", met: bool = True) -> None:
    row(what, measured, target if met else f"{target}: **missed**")


def _peak(status: str) -> float:
    return float(status.split("VmHWM:")[1].split()[0]) / 1024
