"""Any executable as a simulator."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesval.errors import InputError, SimulatorError
from bayesval.rollouts.worker import how_it_ended
from bayesval.rollouts.worker_loop import SCRATCH

SHOWN_BYTES = 2000


def command(arguments: Sequence[str | os.PathLike[str]]) -> "Command":
    """A simulator that runs a program once for each rollout.

    The program reads ``{"phi": {...}, "policy": ..., "seed": 123}`` on its standard input, and
    prints one JSON object of metrics. It runs without a shell, in a new, empty directory.

    Parameters
    ----------
    arguments
        The program and its arguments, such as ``["python", "rover.py"]``. Those that name an
        existing file are made absolute, so that the new directory does not hide them.

    Notes
    -----
    Results repeat only if all the program's randomness comes from ``seed``.
    """
    if isinstance(arguments, str | os.PathLike) or not arguments:
        raise InputError(
            f"command takes a list such as ['./rover', '--fast'], not {arguments!r}. "
            "There is no shell to split a string."
        )
    program, *rest = map(str, arguments)
    if not (found := shutil.which(program)):
        raise InputError(f"The program {program!r} was not found, or is not executable.")
    rest = [str(Path(a).absolute()) if os.path.isfile(a) else a for a in rest]  # noqa: PTH113
    return Command((str(Path(found).absolute()), *rest))


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]

    def __repr__(self) -> str:
        return " ".join(Path(argument).name for argument in self.arguments)

    def __call__(
        self, phi: Mapping[str, Any], policy: object = None, *, rng: np.random.Generator
    ) -> Any:
        request = {"phi": phi, "policy": policy, "seed": int(rng.integers(2**31))}
        # Files, not pipes: a child that the program leaves behind would hold a pipe open.
        with (
            tempfile.TemporaryDirectory(dir=os.environ.get(SCRATCH)) as directory,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            try:
                status = subprocess.run(
                    self.arguments,
                    input=json.dumps(request, default=_plain).encode() + b"\n",
                    stdout=stdout,
                    stderr=stderr,
                    cwd=directory,
                ).returncode
            except OSError as error:
                raise InputError(f"The program cannot be started: {error}.") from None
            stdout.seek(0)
            output = stdout.read()
            if status:
                fault = f"failed ({how_it_ended(status)})."
            else:
                try:
                    return json.loads(output, object_hook=_nulls_as_nan)
                except ValueError:
                    fault = f"printed {_text(output[:200])!r}, which is not one JSON object."
            stderr.seek(max(stderr.seek(0, os.SEEK_END) - SHOWN_BYTES, 0))
            complaint = _text(stderr.read())
        raise SimulatorError(f"{fault} Its stderr ends:\n{complaint}" if complaint else fault)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise InputError(
        f"A {type(value).__name__} cannot be given to a program as JSON. Make the policy a name, "
        "a path, a number, a dataclass, or a list or dict of those."
    )


def _nulls_as_nan(metrics: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN, so most libraries write null for it."""

    def number(value: Any) -> Any:
        return np.nan if value is None else value

    return {
        name: list(map(number, value)) if isinstance(value, list) else number(value)
        for name, value in metrics.items()
    }


def _text(data: bytes) -> str:
    text = data.decode(errors="replace").strip()
    return "".join(c for c in text if c.isprintable() or c in "\n\t")
