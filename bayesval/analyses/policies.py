"""What `compare` and `pareto` share: named policies, their paired risks and their findings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.risk import Risk
from bayesval.analyses.risk_building import risk_from, risk_from_draws
from bayesval.errors import InputError, unknown_name
from bayesval.estimators import paired
from bayesval.present.names import MOST_NAMED, listed
from bayesval.rollouts.trials import Trials
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding
from bayesval.stats.ranking import side_by_side

MOST_POLICIES = 1000


class ByName[T](dict[str, T]):
    """Values by policy. A policy that was named by a number is found by that number too."""

    def __missing__(self, name: object) -> T:
        if str(name) not in self:
            raise InputError(unknown_name("policy", name, self))
        return self[str(name)]


def named[T](policies: Mapping[str, T] | object, least: int) -> dict[str, T]:
    """The user's policies, or risks, with their names as text."""
    if not isinstance(policies, Mapping):
        raise InputError(
            "policies must map names to policies, as in policies={'cautious': cautious, "
            f"'bold': bold}}, not be {type(policies).__name__}."
        )
    if not least <= len(policies) <= MOST_POLICIES:
        raise InputError(f"Give {least} to {MOST_POLICIES:,} policies, not {len(policies):,}.")
    by_name = {str(name): policy for name, policy in policies.items()}
    if len(by_name) < len(policies):
        raise InputError("Two policies have names that read the same. Give each its own.")
    return by_name


def logged_names(trials: Trials, policies: object, least: int) -> list[str]:
    """The logged policies that the user asked for; by default, all."""
    if isinstance(policies, str) or not isinstance(policies, Iterable | None):
        raise InputError(f"With logged trials, policies is a list of names, not {policies!r}.")
    wanted = trials.policies if policies is None else policies
    names = {trials.select(name).name: None for name in wanted}
    if len(trials.policies) < least:
        raise InputError(
            f"The trials are all of one policy, {next(iter(trials.policies))!r}. Give read_trials "
            "a file for each policy, or name the policy_column."
        )
    return list(named(names, least))


def refuse_unused(source: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{source} need no new rollouts, so leave out {name}=.")


def default_budget(policies: int) -> int:
    return max(10_000 * min(policies, paired.FEW), 2000 * policies)


def paired_risks(campaign: Campaign, names: Sequence[str], budget: int) -> dict[str, Risk]:
    """Each policy's risk, for `budget` rollouts in all. Their draws are joint, index by index."""
    if campaign.problem.posterior is not None:
        from bayesval.analyses.field_data import estimate_with_posterior_jointly

        return estimate_with_posterior_jointly(campaign, list(names), budget)
    targets = [campaign.target(name) for name in names]
    estimates = paired.estimate(targets, budget // len(names), campaign.rng("paired risks"))
    shared = {k: v for k, v in campaign.provenance().items() if k != "policies"}
    risks = {}
    for name, target, estimate in zip(names, targets, estimates, strict=True):
        if estimate.sample.u.size:
            risks[name] = risk_from(estimate, campaign, name, calls=target.calls)
            continue
        campaign.settle(estimate.sample)
        method = "monte_carlo" if estimate.counts else "importance"
        risks[name] = risk_from_draws(
            estimate.draws,
            calls=target.calls,
            findings=(*estimate.findings, *campaign.findings(name)),
            meta={**shared, "policy": name, "method": method},
            counts=estimate.counts,
            exact=True,
        )
    return risks


def joint_draws(risks: Mapping[str, Risk]) -> Floats:
    """Of risks that one call found together, as (draws, policies)."""
    return np.column_stack([risk.draws for risk in risks.values()])


def separate_draws(risks: Mapping[str, Risk], rng: np.random.Generator) -> Floats:
    """Of risks computed earlier: independent, but for any posterior draws that they share."""
    posteriors = [risk.meta.get("posterior") for risk in risks.values()]
    return side_by_side([risk.draws for risk in risks.values()], posteriors, rng)


def is_counted(risk: Risk) -> bool:
    """Every rollout behind it was a plain trial, with no search for failures."""
    return risk.counts is not None and risk.counts[1] == risk.calls


def attributed(by_policy: Mapping[str, Iterable[Finding]]) -> list[Finding]:
    """Each policy's findings under its name, with a kind that many share told once."""
    kinds: dict[tuple[str, str], dict[str, Finding]] = defaultdict(dict)
    for name, findings in by_policy.items():
        for finding in findings:
            kinds[finding.kind, finding.severity].setdefault(name, finding)
    told = []
    for alike in kinds.values():
        first = next(iter(alike.values()))
        if len(alike) == len(by_policy) and all(f.message == first.message for f in alike.values()):
            told.append(first)
        elif len(alike) <= MOST_NAMED:
            told += [replace(f, message=f"{name}: {f.message}") for name, f in alike.items()]
        else:
            lead = f"{listed(list(alike))}. For the first:"
            told.append(replace(first, message=f"{lead} {first.message}"))
    return told
