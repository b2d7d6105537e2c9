"""The risks of many policies at once, where a surrogate for each would take too long.

All of them meet the same scenarios. For rare risks those come from one proposal, learned on a
few policies: some spread over the range of risk, then those that fail unlike them, then those
that it still serves worst.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bayesval.estimators import learned
from bayesval.estimators.batches import batch_sizes
from bayesval.estimators.interface import Estimate, Sample, Target
from bayesval.estimators.thinning import scaled, thinned
from bayesval.estimators.weighted import NOMINAL_SHARE, missed_mode_findings, with_guards
from bayesval.stats import weights
from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.mixture import SCOUT_SCALE, Mixture

ENOUGH_FAILURES = 20
"""A risk is common if plain rollouts alone would meet this many failures."""
MOST_LEADERS = 8
LEARNING, PROBING = 0.2, 0.1
WELL_SERVED = 30.0
"""A policy needs no proposal of its own if this many rollouts give one effective failure."""
_REMEDY = "Raise the budget, or run fewer policies at once, so that each gets its own search."


@dataclass(frozen=True)
class Sweep:
    """The same scenarios run on several policies. Outcomes are (scenarios, policies)."""

    log_weights: Floats
    missed: Flags
    """Scenarios that only scouts reach."""
    failed: Flags
    broken: Flags
    streams: Ints

    def of(self, policies: Flags) -> "Sweep":
        outcomes = self.failed[:, policies], self.broken[:, policies], self.streams[:, policies]
        return Sweep(self.log_weights, self.missed, *outcomes)

    @classmethod
    def concatenate(cls, parts: Sequence["Sweep"]) -> "Sweep":
        return cls(*(np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])))

    def sample(self, policy: int) -> Sample:
        """Without the scenarios themselves, which hundreds of results could not all keep."""
        count = len(self.log_weights)
        outcomes = self.failed[:, policy], self.broken[:, policy], self.streams[:, policy]
        return Sample(np.empty((count, 0)), self.log_weights - np.log(count), *outcomes)


def sweep(
    targets: Sequence[Target], u: Floats, phase: str, proposal: Mixture | None = None
) -> tuple[Sweep, Floats]:
    """Run rows drawn from the environment, or from `with_guards(proposal)`; also the margins."""
    columns = []
    for target in targets:
        outcome = target(u, phase)
        columns.append((outcome.failed, outcome.broken, outcome.streams, outcome.margins.overall()))
    *outcomes, margins = map(np.column_stack, zip(*columns, strict=True))
    if proposal is None:
        return Sweep(np.zeros(len(u)), np.zeros(len(u), bool), *outcomes), margins
    log_weights = with_guards(proposal).log_weights(u)
    missed = log_weights - proposal.log_weights(u) < np.log(0.1)
    return Sweep(log_weights, missed, *outcomes), margins


def is_common(failed: Flags, rollouts: int) -> Flags:
    """For each policy of a plain pilot: would `rollouts` like it meet enough failures?"""
    seen = failed.sum(axis=0)
    common: Flags = (seen >= 2) & (seen * rollouts >= ENOUGH_FAILURES * len(failed))
    return common


def counted(
    targets: Sequence[Target],
    rollouts: int,
    rng: np.random.Generator,
    pilot: Sweep | None = None,
    *,
    keep: bool = False,
) -> list[Estimate]:
    """Plain Monte Carlo on `rollouts` more shared scenarios. With `keep`, samples hold theirs."""
    dim, width = targets[0].dim, max(target.width for target in targets)
    parts, kept = [pilot] if pilot else [], [list[Sample]() for _ in targets]
    for size in batch_sizes(rollouts, dim, width):
        u = rng.standard_normal((size, dim))
        parts.append(sweep(targets, u, "count")[0])
        for i, own in enumerate(kept if keep else ()):
            batch = scaled(replace(parts[-1].sample(i), u=u), size / rollouts)
            own[:] = [thinned(Sample.concatenate([*own, batch]), rng)]
    run = Sweep.concatenate(parts)
    draws, trials = weights.posterior_draws(run.log_weights, run.failed, rng), len(run.failed)
    estimates = []
    for i, failures in enumerate(run.failed.sum(axis=0).tolist()):
        findings = () if failures else (weights.no_failure_finding(targets[i].calls, trials),)
        sample = kept[i][0] if keep else run.sample(i)
        estimates.append(Estimate(draws[:, i], sample, findings, (failures, trials)))
    return estimates


def weighted(
    targets: Sequence[Target], proposal: Mixture, rollouts: int, rng: np.random.Generator
) -> list[Estimate]:
    """Importance sampling on `rollouts` shared scenarios, with each policy's weights checked."""
    guarded = with_guards(proposal)
    sizes = batch_sizes(rollouts, proposal.dim, max(target.width for target in targets))
    run = Sweep.concatenate(
        [sweep(targets, guarded.sample(size, rng), "weigh", proposal)[0] for size in sizes]
    )
    joint, estimates = weights.posterior_draws(run.log_weights, run.failed, rng), []
    for i, failed in enumerate(run.failed.T):
        if failed.any():
            scouted = np.append(run.log_weights[failed & run.missed], -np.inf)
            missed = float(np.exp(logsumexp(scouted) - logsumexp(run.log_weights[failed])))
            findings = weights.weight_findings(run.log_weights[failed])
            findings = tuple(
                replace(one, remedy=_REMEDY) for one in findings + missed_mode_findings(missed)
            )
            factor = 2.0 if findings else weights.skew_allowance(run.log_weights[failed])
            draws = weights.widened(joint[:, i], factor)
        else:
            nominal = int(NOMINAL_SHARE * rollouts)
            findings = (weights.no_failure_finding(targets[i].calls, nominal),)
            draws = weights.beta_draws(0, nominal, rng)
        estimates.append(Estimate(draws, run.sample(i), findings))
    return estimates


@dataclass(frozen=True)
class Shared:
    proposal: Mixture | None
    """None if no failure was found."""
    strays: Flags
    """The policies that fail in a way of their own, which the proposal may not reach."""


def shared_proposal(
    targets: Sequence[Target], margins: Floats, budget: int, rng: np.random.Generator
) -> Shared:
    """One proposal for all, from about 40% of `budget`.

    `margins` are those of a plain pilot, which orders the policies roughly by risk.
    """
    dim = targets[0].dim
    effort = min(int(LEARNING * budget / MOST_LEADERS), 300 + 10 * dim)
    probes = min(int(PROBING * budget / len(targets)), 1000)
    if effort < 40 or not probes:
        return Shared(None, np.zeros(len(targets), bool))
    found: dict[int, Mixture | None] = {}

    def lead(policy: int) -> Mixture | None:
        if policy not in found:
            found[policy] = learned.find_proposal(targets[policy], effort, rng)
        parts = [(1.0, part) for part in found.values() if part]
        return Mixture.blend(parts) if parts else None

    finite = np.where(np.isfinite(margins), margins, 0.0)
    by_risk = np.argsort(finite.mean(axis=0) / (finite.std(axis=0) + 1e-12))
    *_, proposal = [lead(int(i)) for i in by_risk[[0, len(by_risk) // 2, -1]]]
    first = proposal or Mixture.standard(dim)
    u = with_guards(first).sample(probes, rng)
    probe, _ = sweep(targets, u, "probe", first)
    scouts, closeness = sweep(targets, SCOUT_SCALE * rng.standard_normal((probes, dim)), "scout")
    while True:
        leaders = [policy for policy, own in found.items() if own]
        unlike = _unlike_leaders(scouts.failed, closeness, leaders)
        # One fruitless search is enough: the other policies that never failed are left to scouts.
        unseen = np.inf if all(found.values()) else 0.0
        cost = _rollouts_per_failure(u, probe, proposal or first, unseen)
        need = (unlike if unlike.any() else cost * (cost >= WELL_SERVED)).astype(float)
        need[list(found)] = 0.0
        if len(found) == MOST_LEADERS or not need.any():
            return Shared(proposal, unlike > 0)
        proposal = lead(int(need.argmax()))


def _unlike_leaders(failed: Flags, margins: Floats, leaders: Sequence[int]) -> Ints:
    """How many of each policy's failures among the scouts are no close call for any leader.

    Weights cannot show these: with many inputs, those of scouts are nearly all negligible.
    """
    from scipy.stats import rankdata  # slow to import, and logged trials never come here

    ranks = rankdata(margins[:, leaders], axis=0).min(axis=1, initial=np.inf)
    is_far = ranks[:, None] > 1.5 * failed.sum(axis=0) + 2
    is_far[:, leaders] = False
    return np.asarray((failed & is_far).sum(axis=0))


def _rollouts_per_failure(u: Floats, probe: Sweep, proposal: Mixture, unseen: float) -> Floats:
    """Under `proposal`, by each policy's failures in the probe; `unseen` where it had none."""
    cost = np.full(probe.failed.shape[1], unseen)
    seen = probe.failed.any(axis=0)
    log_mass = np.where(probe.failed[:, seen], probe.log_weights[:, None], -np.inf) - np.log(len(u))
    second = logsumexp(log_mass + proposal.log_weights(u)[:, None], axis=0)
    cost[seen] = np.exp(np.minimum(second - 2 * logsumexp(log_mass, axis=0), 700))
    return cost
