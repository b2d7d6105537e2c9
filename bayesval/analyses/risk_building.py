"""Lay a risk out as a DataTree.

posterior                  p_fail and its log10
rollouts, rollout_stats    the weighted sample: φ; standard normals, weight, outcome and stream
failures, failure_stats    equally weighted draws of φ given failure; each one's row in rollouts
nominal                    draws of φ from the environment, which cost no rollouts
diagnostics, convergence   checks on the stored weights; the posterior as rollouts came in
sensitivity, modes         see why.py
environment...             see under_record.py
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayesval.analyses import why
from bayesval.analyses.campaign import Campaign
from bayesval.analyses.risk import Risk
from bayesval.analyses.under_record import record
from bayesval.estimators.interface import Estimate, Sample
from bayesval.estimators.thinning import capacity
from bayesval.layout import build_tree, phi_dataset, with_meta
from bayesval.stats import weights
from bayesval.stats.arrays import Array, Floats
from bayesval.stats.findings import Finding, Severity

MOST_DRAWS = 2000
RESERVED = "mode", "share"


def risk_from_draws(
    draws: Floats,
    *,
    calls: int,
    findings: Iterable[Finding] = (),
    meta: Mapping[str, Any] | None = None,
    counts: tuple[int, int] | None = None,
    exact: bool = False,
    prior: tuple[float, float] = (1, 1),
    groups: Mapping[str, xr.Dataset] | None = None,
) -> Risk:
    """`counts` are (failures, trials). With `exact`, the draws are of their Beta posterior."""
    meta, findings = dict(meta or {}), list(findings)
    if counts is not None:
        failures, trials = meta["counts"] = [int(count) for count in counts]
        if exact:
            meta["beta"] = [failures + prior[0], trials - failures + prior[1]]
        if not failures and all(finding.kind != "no_failure" for finding in findings):
            message = f"No failure found in {trials:,} trials. That is not zero risk."
            remedy = "More trials would lower the bound."
            findings.append(Finding("no_failure", Severity.WARNING, message, remedy, trials))
    p_fail = np.maximum(draws, np.finfo(float).tiny)[None]
    dims = "chain", "draw"
    posterior = xr.Dataset({"p_fail": (dims, p_fail), "log10_p_fail": (dims, np.log10(p_fail))})
    groups = {"posterior": _numbered(posterior), **(groups or {})}
    return Risk(build_tree("risk", groups, calls=calls, findings=findings, meta=meta))


def risk_from(
    estimate: Estimate,
    campaign: Campaign,
    policy: str,
    *,
    method: str = "auto",
    calls: int | None = None,
    meta: Mapping[str, Any] | None = None,
    extra_groups: Mapping[str, xr.Dataset] | None = None,
    phi: Mapping[str, Array] | None = None,
) -> Risk:
    """The risk that an estimator found. `phi` is its sample's, if that is not what `u` maps to.

    Raises if rollouts that broke turn out to matter. The draws keep their order.
    """
    campaign.settle(estimate.sample)
    space, rng = campaign.problem.space, campaign.rng("risk")
    sample, rows = _distinct(estimate.sample)
    phi = space.phi(sample.u) if phi is None else {n: values[rows] for n, values in phi.items()}
    most = min(MOST_DRAWS, capacity(space.dim)[True])

    def as_draws(values: Mapping[str, Array]) -> xr.Dataset:
        varying = {n: v[None] for n, v in values.items() if not space.variables[n].constant}
        dims = "chain", "draw"
        return _numbered(phi_dataset(varying, space.variables, sample_dims=dims, reserved=RESERVED))

    groups = {
        "rollouts": phi_dataset(phi, space.variables, sample_dims=("rollout",)),
        "rollout_stats": _rollout_stats(sample),
        "diagnostics": _diagnostics(sample),
        **record(space, phi, campaign.safe_extremes(policy)),
    }
    if (failed := np.flatnonzero(sample.failed)).size:
        even = np.ptp(sample.log_weights[failed]) == 0
        size = min(len(failed), most) if even else most
        drawn = failed[weights.resample(sample.log_weights[failed], size, rng)]
        groups["failures"] = as_draws({name: values[drawn] for name, values in phi.items()})
        groups["failure_stats"] = xr.Dataset({"rollout": (("chain", "draw"), drawn[None])})
        groups["nominal"] = as_draws(space.phi(rng.standard_normal((most // 2, space.dim))))
    columns = {n: list(v.columns) for n, v in space.variables.items() if v.free and v.columns}
    described = {"policy": policy, "method": method, "columns": columns, **(meta or {})}
    return risk_from_draws(
        estimate.draws,
        calls=campaign.calls if calls is None else calls,
        findings=(*estimate.findings, *campaign.findings(policy)),
        meta={**campaign.provenance(), "fingerprint": space.fingerprint, **described},
        counts=estimate.counts,
        exact=True,
        groups={**groups, **(extra_groups or {})},
    )


def explained(risk: Risk, policy: object) -> Risk:
    """The risk with what its report and `replay` need: why it fails, and the policy."""
    data = with_meta(risk.data, policy_value=policy if _survives_json(policy) else None)
    if "failures" in data:
        data.update({name: xr.DataTree(group) for name, group in why.explain(data).items()})
    return Risk(data, policy=policy)


def _survives_json(policy: object) -> bool:
    """Such a policy is saved with its risk, so that a loaded risk can replay."""
    try:
        text = json.dumps(policy)
    except (TypeError, ValueError):
        return False
    return len(text) < 2000 and bool(json.loads(text) == policy)


def _distinct(sample: Sample) -> tuple[Sample, Array]:
    """Each rollout once, with the summed weight of its repeats, and the rows that were kept."""
    _, rows, copy_of = np.unique(sample.streams, return_index=True, return_inverse=True)
    log_weights = np.full(len(rows), -np.inf)
    np.logaddexp.at(log_weights, copy_of, sample.log_weights)
    return replace(sample[rows], log_weights=log_weights), rows


def _rollout_stats(sample: Sample) -> xr.Dataset:
    return xr.Dataset(
        {
            "u": (("rollout", "coordinate"), sample.u),
            "log_weight": ("rollout", sample.log_weights),
            "failed": ("rollout", sample.failed),
            "broken": ("rollout", sample.broken),
            "stream": ("rollout", sample.streams),
        }
    )


def _diagnostics(sample: Sample) -> xr.Dataset:
    of_failures = sample.log_weights[sample.failed]
    return xr.Dataset(
        {
            "ess": weights.effective_size(sample.log_weights),
            "failure_ess": weights.effective_size(of_failures),
            "pareto_k": weights.pareto_k(of_failures),
        }
    )


def _numbered(draws: xr.Dataset) -> xr.Dataset:
    return draws.assign_coords(chain=[0], draw=np.arange(draws.sizes["draw"]))
