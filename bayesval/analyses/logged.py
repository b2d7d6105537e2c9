"""Risks from logged trials, drawn jointly so that comparisons can use their pairing."""

from collections.abc import Sequence

import numpy as np

from bayesval.analyses.groups import by_group
from bayesval.analyses.groups_model import GroupCounts, trial_shares
from bayesval.analyses.risk import Risk
from bayesval.analyses.risk_building import risk_from_draws
from bayesval.errors import InputError
from bayesval.rollouts.trials import PolicyTrials, Trials
from bayesval.stats.arrays import Floats
from bayesval.stats.clustered import clustered_draws
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.weights import DRAWS, beta_draws

PAIRED_DRAWS, FEW_POLICIES = 5 * DRAWS, 12
"""Pairing can put P(safer) near 0.999, where 4,000 draws would leave its last digit to the seed."""


def risks_from_trials(
    trials: Trials, rng: np.random.Generator, names: Sequence[str] | None = None
) -> dict[str, Risk]:
    """The risk of each policy, or of those named. Draw i is of the same world for them all.

    With groups, each risk is for the mix of groups in all the trials: otherwise a policy that was
    given the easy tasks would look safe. The hierarchical model stands in for untried groups.
    """
    trials.required_rule()
    policies = [trials.select(name) for name in (trials.policies if names is None else names)]
    counts = GroupCounts.of(trials) if trials.groups else None
    weights = [trial_weights(policy, counts.mix if counts else None) for policy in policies]
    draws = _joint_draws(policies, weights, rng)
    fit = None
    risks = {}
    for policy, weight, column in zip(policies, weights, draws, strict=True):
        findings = [*trials.findings, *_repeats(policy)]
        exact = policy.independent == len(policy) and _are_equal(weight)
        if counts is not None:
            untried = counts.trials[list(trials.policies).index(policy.name)] == 0
            if untried.any():
                fit = fit or by_group(trials, random_seed=int(rng.integers(2**63)))
                modelled = np.array(
                    [fit.risk(g, policy.name).draws for g in np.compress(untried, trials.groups)]
                )
                elsewhere = np.resize(counts.mix[untried] @ modelled, len(column))
                column = counts.mix[~untried].sum() * column + elsewhere
                findings += [
                    _untried(policy, int(untried.sum())),
                    *fit.overall(policy.name).findings,
                ]
                exact = False
            elif not _are_equal(weight / trial_shares(policy)):
                findings.append(_reweighted(policy))
        risks[policy.name] = risk_from_draws(
            column,
            calls=len(policy),
            findings=findings,
            meta={**trials.provenance(), "policy": policy.name, "method": "logged trials"},
            counts=(policy.failures, len(policy)),
            exact=exact,
        )
    return risks


def trial_weights(policy: PolicyTrials, mix: Floats | None) -> Floats:
    """Weights under which each scenario counts once, and the groups have this `mix`.

    The heaviest scenario weighs 1.
    """
    shares = trial_shares(policy)
    if mix is None or policy.group is None:
        return shares
    own = np.bincount(policy.group, shares, len(mix))
    weights: Floats = shares * mix[policy.group] / own[policy.group]
    by_scenario = weights if policy.scenario is None else np.bincount(policy.scenario, weights)
    return weights / by_scenario.max()


def metric_weights(trials: Trials, names: Sequence[str]) -> dict[str, tuple[Floats, list[Finding]]]:
    """For each policy, the `trial_weights` under which their metrics can be compared, and a note.

    No model stands in for a metric, so the groups that any of them lacks are left out for all.
    """
    mix, findings = None, []
    if trials.groups:
        counts = GroupCounts.of(trials)
        tried = (counts.trials[np.isin(list(trials.policies), names)] > 0).all(axis=0)
        if not tried.any():
            raise InputError(
                "These policies have no group in common, so their metrics cannot be compared. "
                "Name fewer policies, or leave out group_column=."
            )
        mix = counts.mix * tried
        if not tried.all():
            message = f"Metrics describe only the {tried.sum()} of {len(tried)} groups tried by"
            message += f" {names[0]!r}." if len(names) == 1 else " every policy."
            findings = [Finding("untried_metrics", Severity.WARNING, message, "Try the others.")]
    note = "Metrics are reweighted to the mix of groups in all the trials."
    reweighted, found = [Finding("reweighted_metrics", Severity.NOTE, note)], {}
    for policy in map(trials.select, names):
        weights = trial_weights(policy, mix)
        even = _are_equal(weights / trial_shares(policy))
        found[policy.name] = weights, findings or ([] if even else reweighted)
    return found


def _joint_draws(
    policies: list[PolicyTrials], weights: list[Floats], rng: np.random.Generator
) -> list[Floats]:
    scenarios = [policy.scenario for policy in policies if policy.scenario is not None]
    met = sum(policy.independent for policy in policies)
    if scenarios and np.count_nonzero(np.bincount(np.concatenate(scenarios))) < met:
        size = PAIRED_DRAWS if len(policies) <= FEW_POLICIES else DRAWS
        return list(clustered_draws([p.failed for p in policies], scenarios, weights, rng, size).T)

    def alone(policy: PolicyTrials, weight: Floats) -> Floats:
        if policy.independent == len(policy) and _are_equal(weight):
            return beta_draws(policy.failures, len(policy), rng)
        codes = np.arange(len(policy)) if policy.scenario is None else policy.scenario
        return clustered_draws([policy.failed], [codes], [weight], rng)[:, 0]

    return list(map(alone, policies, weights))


def _are_equal(weights: Floats) -> bool:
    return bool(np.ptp(weights) <= 1e-6 * weights.max())


def _repeats(policy: PolicyTrials) -> list[Finding]:
    if policy.independent == len(policy):
        return []
    message = (
        f"The {len(policy):,} trials repeat {policy.independent:,} scenarios. Repeats are not "
        "independent, so each scenario counts once, by the share of its trials that failed."
    )
    remedy = "If the column names kinds of scenario, give it as group_column= instead."
    return [Finding("repeated_scenarios", Severity.NOTE, message, remedy, policy.independent)]


def _reweighted(policy: PolicyTrials) -> Finding:
    message = (
        f"The trials of {policy.name!r} are spread over the groups differently from the others', "
        "so its risk is reweighted to the mix of all the trials."
    )
    return Finding("reweighted_groups", Severity.NOTE, message)


def _untried(policy: PolicyTrials, groups: int) -> Finding:
    message = (
        f"{policy.name!r} was never tried in {groups:,} of the groups. Its risk there comes from "
        "the hierarchical model, which assumes that what is hard for others is hard for it."
    )
    return Finding("untried_groups", Severity.WARNING, message, "Run trials there.", groups)
