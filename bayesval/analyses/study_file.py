"""A study file: Python that sets `problem`, `policies` and any other arguments by name."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from inspect import isclass, ismodule, isroutine, signature
from numbers import Real
from pathlib import Path
from textwrap import shorten
from typing import Any

from bayesval.errors import BayesvalError, FileError, InputError
from bayesval.problem.problem import Problem
from bayesval.rollouts.options import POSIX

MOST_JOURNALED = 1_000_000
"""Past this budget rollouts are quick, and a journal that nobody asked for could fill the disk."""


@dataclass(frozen=True)
class Study:
    problem: Problem
    policies: Mapping[str, object]
    names: Mapping[str, Any]
    """Whatever the file defines, under whatever the command line says."""
    sources: Mapping[str, str]
    """The SHA-256 of the file, and of the modules beside it that it imported."""

    def provenance(self) -> dict[str, Any]:
        settings = {name: _numbers_in(policy) for name, policy in self.policies.items()}
        return {"study": self.sources, "policy_settings": settings}

    def given(self, *names: str) -> dict[str, Any]:
        """Those of the settings that are set. An imported `minimize` or `scale` is no setting."""
        values = {name: self.names.get(name) for name in names}
        return {
            name: value
            for name, value in values.items()
            if not (value is None or isroutine(value) or isclass(value) or ismodule(value))
        }

    @contextmanager
    def resumable(self, journal: Path) -> Iterator["Study"]:
        """The study with a journal that lasts until it has finished, unless it says otherwise."""
        budget = self.names.get("budget")
        huge = isinstance(budget, int | float) and budget > MOST_JOURNALED
        if "journal" in self.names or huge or not POSIX:
            yield self
            return
        if journal.is_file():
            print(
                f"Note: reusing any rollouts in {journal} that still apply. Delete it if you have "
                "changed a service or folder that the simulator reads.",
                file=sys.stderr,
            )
        try:
            yield replace(self, names={**self.names, "journal": journal})
        except KeyboardInterrupt:
            print("Interrupted. The same command resumes from here.", file=sys.stderr)
            raise
        journal.unlink(missing_ok=True)

    def point_out_near_misses(self, settings: Iterable[str]) -> None:
        """A misspelt setting is a valid variable, so it can only be pointed out, not refused."""
        known = set(settings)
        unset = [name for name in known if name not in self.names]
        for name in self.given(*(name for name in self.names if name not in known)):
            written = "random_seed" if name == "seed" else name
            for meant in get_close_matches(written, unset, n=1, cutoff=0.77):
                print(f"Note: `{name}` is not a setting. Did you mean `{meant}`?", file=sys.stderr)


def read_study(path: Path, overrides: Mapping[str, Any]) -> Study:
    """Run the file as Python would, except that its `__name__` is not "__main__"."""
    if not path.is_file():
        raise FileError(f"There is no study file {path}.")
    sources = {path.name: _sha256(path)}
    folder, earlier = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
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
    if names.keys().isdisjoint({"policies", "policy"}) and _needs_policy(problem):
        raise InputError(
            f"The simulator takes a policy, so {path} must set `policies`, as in "
            "`policies = {'cautious': cautious}`."
        )
    sources |= _modules_in(folder, sys.modules.keys() - earlier)
    chosen = {name: value for name, value in overrides.items() if value is not None}
    return Study(problem, policies, names | chosen, sources)


def _numbers_in(policy: object) -> str:
    """Such as "headway=1.2, response=0.8". Text stays out of a report, as it may be a secret."""
    if is_dataclass(policy) and not isclass(policy):
        policy = {one.name: getattr(policy, one.name, None) for one in fields(policy) if one.repr}
    if not isinstance(policy, Mapping):
        return str(policy) if isinstance(policy, Real) else ""
    settings = [f"{name}={value}" for name, value in policy.items() if isinstance(value, Real)]
    return shorten(", ".join(settings), 300, placeholder=" ...")


def _needs_policy(problem: Problem) -> bool:
    policy = signature(problem.simulate).parameters.get("policy")
    return policy is not None and policy.default is policy.empty


def _modules_in(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Those that were found in the folder itself, and not in an environment that lies within it."""
    found = {}
    for name in sorted(names):
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if file.is_relative_to(folder) and file.is_file():
            inner = file.relative_to(folder)
            if inner.parts[0].partition(".")[0] == name.partition(".")[0]:
                found[inner.as_posix()] = _sha256(file)
    return found


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _where_and_why(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame.lineno for frame in frames if frame.filename == str(path)]
    where = f"{path}, line {own[-1]}" if own else str(path)
    why = error if isinstance(error, BayesvalError) else f"{type(error).__name__}: {error}"
    return f"{where}: {why}"
