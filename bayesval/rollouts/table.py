"""The one table of rollouts, whether simulated or logged."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayesval.stats.arrays import Array, Flags, Ints
from bayesval.stats.steps import Metrics


@dataclass(frozen=True)
class Rollouts:
    """Every column has one leading row per rollout."""

    phi: Mapping[str, Array]
    metrics: Metrics
    broken: Flags
    """The rollout raised, hung or died; its metrics have no meaning."""
    errors: Mapping[int, str]
    """Why, for each broken row."""
    streams: Ints
    """Names each rollout's random stream, so that it can be replayed."""

    def __len__(self) -> int:
        return len(self.broken)
