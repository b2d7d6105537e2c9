"""The risk in other environments, from rollouts that have already been run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bayesval.analyses.risk import Risk
from bayesval.analyses.under_weights import derived_names, reweighted
from bayesval.errors import CoverageError, InputError, unknown_name
from bayesval.layout import build_tree
from bayesval.problem.problem import Problem
from bayesval.problem.space import Space
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.results.verdict import Verdict, decide
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity

ONLY = "new environment"
REWEIGHTED = Finding(
    "reweighted",
    Severity.NOTE,
    "No rollout was run in a new environment, so its verdict is never a pass.",
    "To sign one off, run bv.failure_probability on it.",
)


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf(Result, Uncertain):
    """A risk in other environments. With just one, it is itself an uncertain number.

    `what_if[name]` is the result for one of several.
    """

    kind: ClassVar[str] = "what_if"

    @property
    def risks(self) -> dict[str, "WhatIf"]:
        """The result for each environment."""
        return {name: self[name] for name in self._names}

    def __getitem__(self, name: str) -> "WhatIf":
        if name not in self._names:
            raise InputError(unknown_name("environment", name, self._names))
        return WhatIf(self.data.sel(environment=[name]))

    @property
    def draws(self) -> Floats:
        if len(self._names) > 1:
            raise InputError(
                f"This holds {len(self._names)} environments. Pick one, as in "
                f"what_if[{self._names[0]!r}], or see them all with .summary()."
            )
        return np.array(self.data["posterior/p_fail"]).ravel()

    @property
    def estimate(self) -> float:
        """The posterior mean."""
        return float(self.draws.mean())

    def verdict(self, limit: float, prob: float = 0.95) -> Verdict:
        """Fail or inconclusive. Only rollouts in the environment itself can give a pass."""
        verdict = decide(self, limit, prob)
        return Verdict.INCONCLUSIVE if verdict is Verdict.PASS else verdict

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per environment: estimate, interval, ratio to the original, effective failures."""
        original = float(self.data["original/p_fail"].mean())
        rows = [
            (one.estimate, *one.interval(prob), one.estimate / original)
            for one in self.risks.values()
        ]
        index = pd.Index(self._names, name="environment")
        table = pd.DataFrame(rows, index, ["estimate", "low", "high", "ratio"])
        return table.assign(failure_ess=np.asarray(self.data["diagnostics/failure_ess"]))

    @property
    def _names(self) -> list[str]:
        return list(map(str, np.asarray(self.data["posterior/environment"])))


def under(risk: Risk, models: Any, *, ignore: Collection[str] = ()) -> WhatIf:
    """Reweight a risk's stored rollouts to other environments.

    Parameters
    ----------
    models : pm.Model, Problem, or a mapping of names to them
        Each has the run's random variables, with other distributions. A Problem lends its
        environment and any posterior, so that the result includes that posterior's uncertainty.
    ignore : names, optional
        Deterministics and Data that the simulator never reads, and that may therefore change.

    Raises
    ------
    CoverageError
        If the stored rollouts do not cover an environment.
    """
    named = dict(models) if isinstance(models, Mapping) else {ONLY: models}
    if not named or not all(isinstance(name, str) for name in named):
        raise InputError('Give a PyMC model, or several by name, as in {"winter": model}.')
    _require_record(risk)
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    derived = derived_names(risk)
    if unknown := set(ignore) - set(derived):
        raise InputError(unknown_name("Deterministic or Data", min(unknown), derived))
    spaces = {n: m.space if isinstance(m, Problem) else Space.of(m) for n, m in named.items()}
    results, refusals = [], []
    for name, space in spaces.items():
        try:
            results.append(reweighted(risk, space, ignore, np.random.default_rng(0)))
        except CoverageError as reason:
            which = repr(name) if isinstance(models, Mapping) else "this environment"
            refusals.append(f"The stored rollouts cannot answer for {which}: {reason}.")
    if refusals:
        raise CoverageError("\n".join([*refusals, "Rerun bv.failure_probability there."]))

    draws, ess = zip(*results, strict=True)
    p_fail, dims = np.stack(draws, axis=-1)[None], ("chain", "draw", "environment")
    coords = {"environment": list(named)}
    groups = {
        "posterior": xr.Dataset(
            {"p_fail": (dims, p_fail), "log10_p_fail": (dims, np.log10(p_fail))},
            {"chain": [0], "draw": np.arange(p_fail.shape[1]), **coords},
        ),
        "original": risk.data["posterior"].to_dataset(),
        "diagnostics": xr.Dataset({"failure_ess": ("environment", list(ess))}, coords),
    }
    kept = {k: risk.meta.get(k) for k in ("policy", "model", "rule", "simulator", "seed", "units")}
    meta = {**kept, "environments": {name: space.description for name, space in spaces.items()}}
    inherited = [f for f in risk.findings if f.kind == "broken_rollouts"]
    findings = [REWEIGHTED, *inherited]
    return WhatIf(build_tree("what_if", groups, calls=0, findings=findings, meta=meta))


def _require_record(risk: Risk) -> None:
    reason = None
    if not risk.sample.failed.any():
        reason = "it found no failure"
    elif any(finding.severity is Severity.CRITICAL for finding in risk.findings):
        reason = "it has a critical finding of its own"
    elif risk.meta.get("shared_rollouts") is False:
        reason = "its rollouts depend on the posterior's parameters directly"
    elif "environment" not in risk.data:
        reason = "PyMC derives no density for its environment"
    if reason:
        raise CoverageError(
            f"This risk cannot be reweighted, as {reason}. "
            "Rerun bv.failure_probability in the new environment."
        )
