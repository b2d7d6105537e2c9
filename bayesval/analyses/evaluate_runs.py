"""The rollouts of an evaluation: plain ones, and those steered toward a deep tail."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.conditions import field_effect, posterior_picks
from bayesval.analyses.evaluation_sample import Kept, joined
from bayesval.errors import InputError, SimulatorError
from bayesval.estimators.batches import batch_sizes
from bayesval.estimators.interface import Target
from bayesval.estimators.tail import aim_at_tail
from bayesval.problem.expression import Expression
from bayesval.problem.rule import Rule
from bayesval.problem.space import Space
from bayesval.stats.arrays import Array, Flags, Floats, Ints
from bayesval.stats.mixture import Mixture
from bayesval.stats.statistics import Tail
from bayesval.stats.steps import Metrics, Steps

FIRST_BATCH = 100
MOST_VALUES_KEPT = 10**8
AIMING_SHARE = 0.5
NEGLIGIBLE = 1e-4
"""A steered point that weighs less than this share of the tail is not worth a rollout."""


@dataclass(frozen=True)
class _Scenario:
    space: Space
    fixed: Mapping[str, Any]

    @property
    def dim(self) -> int:
        return self.space.dim

    def phi(self, u: Floats, /) -> Mapping[str, Array]:
        return self.space.phi(u, self.fixed)


@dataclass
class Run:
    """One scenario's rollouts. All scenarios draw the same u, which pairs them."""

    campaign: Campaign
    fixed: Mapping[str, Any]
    phase: str
    batches: list[Metrics] = field(default_factory=list)
    broken: list[Flags] = field(default_factory=list)
    u: list[Floats] = field(default_factory=list)
    picks: list[Ints] = field(default_factory=list)

    def first(self, count: int) -> Metrics:
        """A few rollouts, which show what the metrics are before the budget is spent."""
        self.rng, self.dim = self.campaign.rng("evaluate"), self.campaign.problem.space.dim
        self._keep(self.rng.standard_normal((min(count, FIRST_BATCH), self.dim)))
        if not (metrics := self.batches[0]):
            raise SimulatorError('Every rollout broke. Leave out on_error="failure" to see why.')
        sizes = (x.values.size if isinstance(x, Steps) else x.size for x in metrics.values())
        if (most := MOST_VALUES_KEPT * self.count // sum(sizes)) < self.campaign.budget:
            raise InputError(
                f"An evaluation keeps every metric of every rollout, and has room for {most:,} of "
                "these. Lower the budget, or have the simulator reduce its per-step metrics."
            )
        return metrics

    @property
    def count(self) -> int:
        return sum(map(len, self.broken))

    def plain(self, count: int, *, remember: bool) -> None:
        for size in batch_sizes(count - self.count, self.dim):
            self._keep(self.rng.standard_normal((size, self.dim)))
            if not remember:
                self.u.clear()

    def finish(self, tails: Mapping[str, Tail], alpha: float, rollouts: int) -> Kept:
        """Spend `rollouts` more on the `tails`, and weigh every row against all the proposals."""
        plain, end, weights = self.count, self.campaign.calls + rollouts, np.ones(self.count)
        if tails:
            each = int(AIMING_SHARE * rollouts) // len(tails)
            aimed = [self._aim(text, tail, alpha, each) for text, tail in tails.items()]
            count = (end - self.campaign.calls) // len(tails)
            parts = [(count, proposal or Mixture.standard(self.dim)) for proposal in aimed]
            blend = Mixture.blend([(plain, Mixture.standard(self.dim)), *parts])
            for _, proposal in parts:
                for size in batch_sizes(count, self.dim):
                    u = proposal.sample(size, self.rng)
                    # This also keeps the simulator from the absurd conditions of far scouts.
                    if (u := u[blend.log_weights(u) > np.log(NEGLIGIBLE * alpha)]).size:
                        self._keep(u)
            drawn = plain + count * len(parts)
            weights = np.exp(blend.log_weights(np.vstack(self.u))) * self.count / drawn
        problem = self.campaign.problem
        return Kept(
            joined(self.batches, list(map(len, self.broken))),
            np.concatenate(self.broken),
            plain=plain,
            weights=weights,
            units=np.arange(self.count),
            shares=np.ones(self.count),
            seed=self.campaign.seed,
            rule=problem.failure,
            tolerant=problem.on_error == "failure",
            field=field_effect(problem.space, self.picks),
        )

    def _keep(self, u: Floats) -> None:
        rollouts = self.campaign.rollouts(u, phase=self.phase, fixed=self.fixed)
        if self.campaign.problem.rule:
            self.campaign.judge(rollouts)  # an undefined outcome is an error, or is counted
        self.batches.append(rollouts.metrics)
        self.broken.append(rollouts.broken)
        self.u.append(u)
        self.picks.append(posterior_picks(self.campaign.problem.space, u))

    def _aim(self, text: str, tail: Tail, alpha: float, rollouts: int) -> Mixture | None:
        campaign, expression, sign = self.campaign, Expression(text), 1 if tail == "lower" else -1

        def value_of(u: Floats) -> Floats:
            rollouts = campaign.rollouts(u, phase=f"{self.phase} edge", fixed=self.fixed)
            return np.fmin(sign * campaign.values(expression, rollouts), np.inf)

        def target_below(edge: float) -> Target:
            rule = Rule(f"({text}) {'<=' if sign > 0 else '>='} {sign * edge!r}")
            return campaign.target(rule=rule, space=_Scenario(campaign.problem.space, self.fixed))

        metrics = joined(self.batches, list(map(len, self.broken)))
        values = np.fmin(sign * expression.values(metrics, np.concatenate(self.broken)), np.inf)
        u = np.vstack(self.u)
        return aim_at_tail(u, values, value_of, target_below, alpha, rollouts, self.rng)
