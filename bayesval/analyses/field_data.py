"""The risk under each posterior draw of a fitted environment, from one run of rollouts."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesval.analyses import field_data_designs as designs
from bayesval.analyses import field_data_findings as checks
from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign
from bayesval.analyses.field_data_run import Run
from bayesval.analyses.risk import Risk
from bayesval.analyses.risk_building import risk_from
from bayesval.analyses.under_record import record
from bayesval.estimators import learned
from bayesval.estimators.batches import largest_batch
from bayesval.estimators.interface import Effort, Estimate, Sample, relative_half_width
from bayesval.layout import phi_dataset
from bayesval.stats import weights
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.mixture import Mixture
from bayesval.stats.per_draw import log_spread

SMALLEST_BUDGET = 300
SEARCH_SHARE = 0.25
MOST_SWAPS = 100


def estimate_with_posterior(
    campaign: Campaign,
    policy: str,
    effort: Effort,
    *,
    shortfall: Severity = Severity.NOTE,
    meta: Mapping[str, Any] | None = None,
) -> Risk:
    """One policy's risk. No rollouts remove what the data leave unknown, so a precision stops
    the run once the rollouts' own part of the uncertainty is that small."""
    start = campaign.calls
    run = _measure(campaign, [policy], effort)
    draws, calls = run.posterior()[:, 0], campaign.calls - start
    missed: tuple[Finding, ...] = ()
    if shortfall is not Severity.NOTE and effort.precision and not effort.satisfied_by(draws):
        missed = (checks.precision_finding(relative_half_width(draws), effort.precision),)
    return _risk(campaign, run, policy, 0, draws, calls, missed, meta)


def estimate_with_posterior_jointly(
    campaign: Campaign, policies: Sequence[str], budget: int
) -> dict[str, Risk]:
    """Several policies on the same rollouts. Draw i of each is under the same posterior draw."""
    start = campaign.calls
    run = _measure(campaign, policies, Effort(budget))
    draws, calls = run.posterior(), (campaign.calls - start) // len(policies)
    return {
        policy: _risk(campaign, run, policy, column, draws[:, column], calls)
        for column, policy in enumerate(policies)
    }


def _measure(campaign: Campaign, policies: Sequence[str], effort: Effort) -> Run:
    end = campaign.calls + effort.budget

    def left() -> int:
        return (end - campaign.calls) // len(policies)

    checked_count("With posterior=, the budget for each policy", left(), SMALLEST_BUDGET)
    space, rng = campaign.problem.space, campaign.rng("posterior search")
    assert space.draws
    search = min(int(SEARCH_SHARE * left()), 1000 + 20 * space.dim, 4000)
    found = [learned.find_proposal(campaign.target(name), search, rng) for name in policies]
    parts = [(1.0, proposal) for proposal in found if proposal]
    proposal = Mixture.blend(parts) if parts else None
    run = Run(campaign, policies, designs.Shared(space, space.draws), proposal)

    pilot, outcomes = run.simulate(min(left() // 10, 1000))
    failures = Sample.concatenate([batch[batch.failed] for batch in pilot])
    swaps = min(left() // 20, MOST_SWAPS)
    probes = np.vstack([rng.permutation(failures.u)[: swaps * 2 // 3], pilot[0].u])[:swaps]
    if designs.can_reweight(
        space, space.draws, failures.u, failures.log_weights
    ) and not designs.reads_parameters(campaign, space.draws, policies, probes):
        run.add(pilot)
    else:
        danger = designs.danger_of(space.draws, pilot[0].u, outcomes)
        design = designs.Separate(space, space.draws, danger, left())
        run = Run(campaign, policies, design, _without_draws(proposal, failures, design.dim, rng))

    # Each separate draw must get as many rollouts as any other.
    unit = 1 if isinstance(run.design, designs.Shared) else len(run.design.draws)
    size = min(left() // 4 + 1, 2000)
    while left() >= unit:
        room = largest_batch(space.dim, max(target.width for target in run.targets))
        count = min(max(min(size, room), unit), left())
        batches, _ = run.simulate(count // unit * unit)
        run.add(batches)
        effort.report(run.posterior()[:, 0])
        if effort.precision and 1.96 * np.sqrt(_variances(run, 0)[1]) <= effort.precision:
            break
        if left() >= unit:
            run.refocus()
        size = max(size, run.tally.trials // 2)
    return run


def _without_draws(
    proposal: Mixture | None, failures: Sample, dim: int, rng: np.random.Generator
) -> Mixture | None:
    """A proposal for the per-rollout variables alone, from one that also picks the draw."""
    if proposal is None or not dim:
        return None
    points = proposal.sample(2000, rng)[:, :dim]
    parts = [(1.0, Mixture.fit(points, np.full(len(points), 1 / len(points)), rng))]
    if weights.effective_size(failures.log_weights) > weights.MIN_FAILURE_ESS:
        shares = np.exp(failures.log_weights - failures.log_weights.max())
        parts.append((2.0, Mixture.fit(failures.u[:, :dim], shares / shares.sum(), rng)))
    return Mixture.blend(parts)


def _variances(run: Run, column: int) -> tuple[float, float]:
    """The parts of the variance of log risk that are due to the field data and to the rollouts."""
    rows = designs.lineup(run.design)
    risks, errors = run.tally.risks[rows, column], run.errors()[rows, column]
    if not risks.any():
        return 0.0, np.inf
    noise = float(np.mean(errors[risks > 0] ** 2))
    scatter = noise if isinstance(run.design, designs.Separate) else 0.0
    return max(log_spread(risks) - scatter, 0.0), noise


def _risk(
    campaign: Campaign,
    run: Run,
    policy: str,
    column: int,
    draws: Floats,
    calls: int,
    missed: tuple[Finding, ...] = (),
    meta: Mapping[str, Any] | None = None,
) -> Risk:
    space, rows = campaign.problem.space, designs.lineup(run.design)
    assert space.draws
    sample, shared = run.sample(column), isinstance(run.design, designs.Shared)
    sample = sample[np.argsort(sample.streams)]  # the order in which a risk stores its rollouts
    risks, ess = run.tally.risks[rows, column], run.tally.ess[rows, column]
    parameters = space.draws[run.design.draws[rows]]
    digest = hashlib.sha256(b"".join(values.tobytes() for values in parameters.values()))
    meta = {**(meta or {}), "posterior": digest.hexdigest(), "shared_rollouts": shared}
    if sample.failed.any():
        failures, split = sample[sample.failed], checks.split_finding(*_variances(run, column))
        meta["uncertainty"] = {"field_data": split.value, "rollouts": 1 - (split.value or 0)}
        findings = (
            split,
            *run.findings(column),
            *checks.extrapolation_findings(
                space, space.phi(failures.u), failures.log_weights, run.rng
            ),
        )
    else:
        findings = (weights.no_failure_finding(calls, int(run.nominal)),)
    safe = campaign.safe_extremes(policy)
    groups = {
        "field_data": xr.Dataset({"p_fail": ("draw", risks), "failure_ess": ("draw", ess)}),
        "parameters": phi_dataset(parameters, space.variables),
        **(record(space, space.phi(sample.u), safe, sample.failed) if shared else {}),
    }
    estimate = Estimate(draws, sample, (*findings, *missed))
    return risk_from(estimate, campaign, policy, calls=calls, meta=meta, extra_groups=groups)
