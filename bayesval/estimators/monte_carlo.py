"""Plain Monte Carlo: count the failures among rollouts drawn from the environment."""

from dataclasses import replace

import numpy as np

from bayesval.estimators.batches import run_batches
from bayesval.estimators.interface import Effort, Estimate, Sample, Target
from bayesval.estimators.thinning import capacity
from bayesval.stats.arrays import Floats
from bayesval.stats.weights import beta_draws, no_failure_finding


def estimate(
    target: Target, effort: Effort, rng: np.random.Generator, start: Sample | None = None
) -> Estimate:
    """The exact Beta(k + 1, n - k + 1) posterior of k failures in n rollouts.

    `start` holds rollouts that another method has already drawn from the environment.
    """
    tally = _Tally(target.dim)
    if start is not None:
        tally.add(start)

    def simulate(count: int) -> None:
        tally.add(nominal(target, count, "monte_carlo", rng))

    def posterior(size: int) -> Floats:
        return beta_draws(tally.seen[True], tally.trials, rng, size=size)

    draws = run_batches(target, effort, simulate, posterior)
    failures = tally.seen[True]
    findings = () if failures else (no_failure_finding(target.calls, tally.trials),)
    return Estimate(draws, tally.sample(), findings, (failures, tally.trials))


def nominal(target: Target, count: int, phase: str, rng: np.random.Generator) -> Sample:
    """`count` rollouts from the environment, each of weight one."""
    u = rng.standard_normal((count, target.dim))
    return Sample.of(u, target(u, phase), np.zeros(count))


class _Tally:
    """Counts of failed and safe rollouts, and the first few of each, which are a fair sample."""

    def __init__(self, dim: int) -> None:
        self.room = capacity(dim)
        self.seen = {True: 0, False: 0}
        self.kept: list[Sample] = []

    @property
    def trials(self) -> int:
        return sum(self.seen.values())

    def add(self, batch: Sample) -> None:
        for failed, room in self.room.items():
            alike = batch.failed == failed
            if self.seen[failed] < room:
                self.kept.append(batch[np.flatnonzero(alike)[: room - self.seen[failed]]])
            self.seen[failed] += int(np.count_nonzero(alike))

    def sample(self) -> Sample:
        sample = Sample.concatenate(self.kept)
        each = {failed: max(seen / self.room[failed], 1.0) for failed, seen in self.seen.items()}
        weights = np.where(sample.failed, each[True], each[False]) / self.trials
        return replace(sample, log_weights=np.log(weights))
