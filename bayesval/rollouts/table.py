"""The one table of rollouts, whether simulated or logged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesval.stats.arrays import Array, Flags, Ints
from bayesval.stats.steps import Metrics, Steps

SHOWN_VARIABLES = 12


@dataclass(frozen=True, eq=False)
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
    policy: str = ""

    def __len__(self) -> int:
        return len(self.broken)

    @property
    def width(self) -> int:
        """How many values one rollout holds, in φ and the metrics."""
        metrics = (m.values if isinstance(m, Steps) else m for m in self.metrics.values())
        return sum(math.prod(column.shape[1:]) for column in (*self.phi.values(), *metrics))


def describe_phi(phi: Mapping[str, Array], row: int) -> str:
    """One row of φ for an error message. Numbers are exact; long vectors are shortened."""

    def text(value: Array) -> str:
        if value.ndim == 0:
            return repr(value.item())
        shortened = np.array2string(value, threshold=8, edgeitems=2, precision=4, separator=", ")
        return " ".join(shortened.split())

    shown = [f"{name!r}: {text(phi[name][row])}" for name in list(phi)[:SHOWN_VARIABLES]]
    return "φ = {" + ", ".join(shown + ["..."] * (len(phi) > SHOWN_VARIABLES)) + "}"


def breakage(what: str, phi: Mapping[str, Array], row: int) -> str:
    """A sentence about one rollout; `what` completes "the simulator ..."."""
    return f"At {describe_phi(phi, row)} the simulator {what}"
