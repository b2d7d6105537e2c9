"""How to run rollouts: the options that every call that simulates takes."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Protocol, TypedDict

import numpy as np

from bayesval.errors import InputError, unknown_name

POSIX = os.name == "posix"
"""Workers need process groups, and the journal a file lock."""


class DaskClient(Protocol):
    """What is used of `distributed.Client`."""

    def get_executor(self, **kwargs: Any) -> Executor: ...

    def nthreads(self) -> Mapping[str, int]: ...

    def run(self, function: Any, *args: Any, **kwargs: Any) -> Any: ...


class RunOptions(TypedDict, total=False):
    random_seed: int | np.random.Generator | None
    """The same seed gives the same result, on any number of workers."""
    progressbar: bool
    """Show progress in a terminal or a notebook (the default). Never in piped output."""
    workers: int | None
    """How many local processes to use. With `executor`, how many tasks it can run at once."""
    executor: Executor | DaskClient | None
    """Where to run the rollouts: any `concurrent.futures.Executor`, or a Dask client."""
    timeout: float | None
    """Seconds that one call of the simulator may take."""
    journal: str | os.PathLike[str] | None
    """A file that keeps finished rollouts, so that the same call resumes."""


@dataclass(frozen=True)
class Settings:
    """`RunOptions`, checked and with their defaults."""

    seed: int | None
    progressbar: bool
    workers: int | None
    executor: Executor | DaskClient | None
    timeout: float | None
    journal: Path | None

    @classmethod
    def of(cls, options: RunOptions) -> "Settings":
        for name in options:
            if name not in RunOptions.__optional_keys__:
                raise InputError(unknown_name("option", name, RunOptions.__annotations__))
        seed, workers = options.get("random_seed"), options.get("workers")
        executor, timeout = options.get("executor"), options.get("timeout")
        journal = options.get("journal")
        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**63))

        def require(name: str, value: object, valid: bool, expected: str) -> None:
            if value is not None and (isinstance(value, bool) or not valid):
                raise InputError(f"{name} must be {expected}, not {value!r}.")

        is_executor = isinstance(executor, Executor) or hasattr(executor, "get_executor")
        require("random_seed", seed, _whole(seed, 0), "a whole number from 0 up, or a Generator")
        require("workers", workers, _whole(workers, 1), "a whole number from 1 up")
        require("executor", executor, is_executor, "a concurrent.futures.Executor or a Dask client")
        require("timeout", timeout, _positive(timeout), "a positive number of seconds")
        require("journal", journal, isinstance(journal, str | os.PathLike), "the path of a file")
        elsewhere = {
            "workers": workers,
            "executor": executor,
            "timeout": timeout,
            "journal": journal,
        }
        for name, value in elsewhere.items():
            if value is not None and not POSIX:
                raise InputError(
                    f"{name} needs Linux or macOS. On Windows, use WSL or leave it out."
                )
        return cls(
            seed=None if seed is None else int(seed),
            progressbar=bool(options.get("progressbar", True)),
            workers=None if workers is None else int(workers),
            executor=executor,
            timeout=None if timeout is None else float(timeout),
            journal=None if journal is None else Path(journal).expanduser(),
        )


def _whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf
