"""The hierarchical PyMC model of logged outcomes, by policy and by task or site."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesval.errors import InputError
from bayesval.rollouts.trials import PolicyTrials, Trials
from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.clustered import scenario_shares

if TYPE_CHECKING:
    import pymc as pm

MAX_CELLS = 5000
GROUP_SPREAD = 2.0
"""The prior scale, in log odds, of how groups differ. Robot tasks run from trivial to hopeless."""
INTERACTION_SPREAD = 1.0


@dataclass(frozen=True)
class GroupCounts:
    """Arrays of shape (policies, groups). In the effective ones a scenario's repeats add to 1."""

    failures: Ints
    trials: Ints
    effective_failures: Floats
    effective_trials: Floats

    @classmethod
    def of(cls, trials: Trials) -> "GroupCounts":
        def counts(policy: PolicyTrials) -> list[Floats]:
            assert policy.group is not None
            shares = trial_shares(policy)
            weights = (policy.failed, None, shares * policy.failed, shares)
            return [np.bincount(policy.group, w, len(trials.groups)).astype(float) for w in weights]

        table = np.array([counts(policy) for policy in trials.policies.values()]).swapaxes(0, 1)
        return cls(table[0].astype(int), table[1].astype(int), *table[2:].round(6))

    @property
    def mix(self) -> Floats:
        """Each group's share of all the trials. Every policy's overall risk is for this mix."""
        return np.asarray(self.effective_trials.sum(axis=0) / self.effective_trials.sum())


def trial_shares(policy: PolicyTrials) -> Floats:
    if policy.scenario is None:
        return np.ones(len(policy))
    return scenario_shares(policy.scenario, policy.group)


def group_model(trials: Trials) -> "pm.Model":
    """The PyMC model that `by_group` samples, to inspect, extend or sample yourself.

    The log odds that a policy fails in a group are the policy's own level, plus the group's
    difficulty, which all policies share, plus how much that group suits that policy::

        level[policy]        ~ Logistic(0, 1)                 # uniform in the risk
        difficulty[group]    ~ Normal(0, group_spread)        # spread ~ HalfNormal(2)
        suits[policy, group] ~ Normal(0, interaction_spread)  # spread ~ HalfNormal(1)

    A lone policy has no `suits`. Among the deterministics are the risks
    `p_group`, `p_overall` and `p_new_group`.
    """
    import pymc as pm

    counts = checked_counts(trials)
    failures, count = counts.effective_failures, counts.effective_trials
    rate = (failures + 0.5) / (count + 1)
    # A cell with no failures bounds its log odds from one side only, so it pins nothing down.
    guess = np.log(rate / (1 - rate))
    precision = failures * (count - failures) / np.maximum(count, 1)
    several = len(trials.policies) > 1
    cell = ("policy", "group")

    with pm.Model(coords={"policy": list(trials.policies), "group": trials.groups}) as model:
        level = _levels(precision.sum(axis=1))
        spread = pm.HalfNormal("group_spread", GROUP_SPREAD)
        interaction = pm.HalfNormal("interaction_spread", INTERACTION_SPREAD) if several else 0.0

        weight = precision / (1 + precision * interaction**2)
        pull = (weight * (guess - level[:, None])).sum(axis=0)
        difficulty = _normal("difficulty", spread, pull, weight.sum(axis=0), "group")
        log_odds = level[:, None] + difficulty
        new_log_odds = level + spread * pm.Normal("new_difficulty_z")
        if several:
            log_odds += _normal(
                "suits", interaction, precision * (guess - log_odds), precision, cell
            )
            new_log_odds += interaction * pm.Normal("new_suits_z", dims="policy")

        risk = pm.Deterministic("p_group", pm.math.sigmoid(log_odds), dims=cell)
        pm.Deterministic("p_overall", (risk * counts.mix).sum(axis=1), dims="policy")
        pm.Deterministic("p_new_group", pm.math.sigmoid(new_log_odds), dims="policy")
        if (failures % 1 == 0).all():
            pm.Binomial(
                "failures", count.astype(int), logit_p=log_odds, observed=failures, dims=cell
            )
        else:  # the repeats of some scenario disagree, so it is a fraction of a failure
            pm.Potential("failures", failures * log_odds - count * pm.math.log1pexp(log_odds))
    return model


def _levels(precision: Floats) -> Any:
    """Exactly Logistic(0, 1) each, but sampled as offsets from the level that is known best.

    Much data fixes the differences between policies long before it fixes their common level.
    """
    import pymc as pm

    levels = pm.Logistic("anchor", 0, 1, shape=1)
    if len(precision) > 1:
        offsets = pm.Logistic("offset", -levels, 1, shape=len(precision) - 1)
        levels = pm.math.concatenate([levels, levels + offsets])[np.argsort(np.argsort(-precision))]
    return pm.Deterministic("level", levels, dims="policy")


def _normal(name: str, sigma: Any, pull: Any, precision: Any, dims: str | tuple[str, ...]) -> Any:
    """Exactly Normal(0, sigma), in coordinates in which its posterior is near a standard normal.

    The data say roughly `pull / precision`, with that precision. A centred model stalls NUTS
    where they say little and a non-centred one where they say much; this moves between the two.
    """
    import pymc as pm

    narrowing = pm.math.sqrt(1 + precision * sigma**2)
    width = sigma / narrowing
    z = pm.Normal(f"{name}_z", -pull * width, narrowing, dims=dims)
    return pm.Deterministic(name, width * (z + pull * width), dims=dims)


def checked_counts(trials: Trials) -> GroupCounts:
    if not isinstance(trials, Trials) or len(trials.groups) < 2:
        raise InputError(
            "A model across groups needs logged trials in two groups or more. Name the task or "
            "site column, as in read_trials(..., group_column='task')."
        )
    if len(trials.policies) * len(trials.groups) > MAX_CELLS:
        raise InputError(
            f"{len(trials.policies):,} policies in {len(trials.groups):,} groups pass the model's "
            f"limit of {MAX_CELLS:,} pairs. If the groups are single scenarios, give their column "
            "as scenario_column=."
        )
    trials.required_rule()
    return GroupCounts.of(trials)
