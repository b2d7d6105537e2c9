"""A study file: Python that sets `problem`, `policies` and any other arguments by name."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import isclass, ismodule, isroutine
from pathlib import Path
from typing import Any

from bayesval.errors import BayesvalError, FileError, InputError
from bayesval.problem.problem import Problem


@dataclass(frozen=True)
class Study:
    problem: Problem
    policies: Mapping[str, object]
    names: Mapping[str, Any]
    """Whatever the file defines, under whatever the command line says."""
    sources: Mapping[str, str]

    def given(self, *names: str) -> dict[str, Any]:
        """Those of the settings that are set. An imported `minimize` or `scale` is no setting."""
        values = {name: self.names.get(name) for name in names}
        return {
            name: value
            for name, value in values.items()
            if not (value is None or isroutine(value) or isclass(value) or ismodule(value))
        }

    def point_out_near_misses(self, settings: Iterable[str]) -> None:
        """A misspelt setting is a valid variable, so it can only be pointed out, not refused."""
        known = set(settings)
        unset = [name for name in known if name not in self.names]
        for name in self.given(*(name for name in self.names if name not in known)):
            for meant in get_close_matches(name, unset, n=1, cutoff=0.77):
                print(f"Note: `{name}` is not a setting. Did you mean `{meant}`?", file=sys.stderr)


def read_study(path: Path, defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> Study:
    """Run the file as Python would, except that its `__name__` is not "__main__"."""
    if not path.is_file():
        raise FileError(f"There is no study file {path}.")
    sources = {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
    sys.path.insert(0, str(path.resolve().parent))
    try:
        names = runpy.run_path(str(path), run_name="__study__")
    except (Exception, SystemExit) as error:
        raise InputError(_where_and_why(error, path)) from error

    problem = names.get("problem")
    if not isinstance(problem, Problem):
        raise InputError(
            f"{path} must set `problem = bv.Problem(environment, simulate, failure=...)` at its "
            "top level."
        )
    policies = names.get("policies", {path.name.partition(".")[0]: names.get("policy")})
    if not (
        isinstance(policies, Mapping) and policies and all(isinstance(n, str) for n in policies)
    ):
        raise InputError(
            f"In {path}, `policies` must map one or more names to policies, as in "
            "`policies = {'cautious': cautious}`."
        )
    chosen = {name: value for name, value in overrides.items() if value is not None}
    return Study(problem, policies, {**defaults, **names, **chosen}, sources)


def _where_and_why(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame.lineno for frame in frames if frame.filename == str(path)]
    where = f"{path}, line {own[-1]}" if own else str(path)
    why = error if isinstance(error, BayesvalError) else f"{type(error).__name__}: {error}"
    return f"{where}: {why}"
