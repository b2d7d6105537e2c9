"""What every estimator is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.findings import Finding
from bayesval.stats.margins import Margins

POSTERIOR_DRAWS = 4000


@dataclass(frozen=True)
class Outcomes:
    """What happened in a batch of rollouts. A broken rollout is also a failed one."""

    failed: Flags
    broken: Flags
    margins: Margins
    log_weights: Floats
    """Zero, unless the target draws from a user's proposal in the environment's place."""
    streams: Ints
    """One row per rollout that names its random stream, so that it can be replayed."""


class Target(Protocol):
    """A system as a function of standard normals. Its risk is the mean of weight × failed."""

    @property
    def dim(self) -> int: ...

    @property
    def calls(self) -> int:
        """Rollouts spent so far."""

    @property
    def width(self) -> int:
        """The most values that one rollout has held so far."""

    def __call__(self, u: Floats, phase: str) -> Outcomes:
        """Simulate each row of `u` once, with fresh simulator noise."""


@dataclass(frozen=True)
class Effort:
    """When to stop: at `budget` calls of the target, or sooner once `precision` is reached."""

    budget: int
    precision: float | None = None
    report: Callable[[Floats], None] = lambda draws: None
    """Told the posterior draws so far, for the progress bar and the convergence plot."""

    def left(self, target: Target) -> int:
        return self.budget - target.calls

    def satisfied_by(self, draws: Floats) -> bool:
        return self.precision is not None and relative_half_width(draws) <= self.precision


def relative_half_width(draws: Floats) -> float:
    """The precision of a posterior: half its 95% interval over its mean."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return float((high - low) / (2 * draws.mean()))


@dataclass(frozen=True)
class Sample:
    """Real rollouts, weighted so that Σ exp(log_weights) h(u) estimates the mean of h.

    The weights are never normalised: those of the failures sum to about the risk.
    """

    u: Floats
    log_weights: Floats
    failed: Flags
    broken: Flags
    streams: Ints

    @classmethod
    def of(cls, u: Floats, outcomes: Outcomes, log_weights: Floats) -> "Sample":
        total = log_weights + outcomes.log_weights
        return cls(u, total, outcomes.failed, outcomes.broken, outcomes.streams)

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Sample":
        return Sample(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def concatenate(cls, parts: list["Sample"]) -> "Sample":
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})


@dataclass(frozen=True)
class Estimate:
    """A failure probability's posterior, and the rollouts that it rests on."""

    draws: Floats
    sample: Sample
    """The rollouts of the final estimate, failed or not; thinned, without bias, when many."""
    findings: tuple[Finding, ...] = ()
    counts: tuple[int, int] | None = None
    """(failures, trials), where the posterior is the exact Beta of plain trials."""


type Estimator = Callable[[Target, Effort, np.random.Generator], Estimate]
