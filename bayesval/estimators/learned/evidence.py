"""The rollouts that the estimator has learned from."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.interface import Outcomes
from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.margins import Margins


@dataclass(frozen=True)
class Evidence:
    u: Floats
    failed: Flags
    broken: Flags
    margins: Margins

    @classmethod
    def of(cls, u: Floats, outcomes: Outcomes) -> "Evidence":
        return cls(u, outcomes.failed, outcomes.broken, outcomes.margins)

    @property
    def only_flags(self) -> bool:
        return len(np.unique(self.margins[~self.broken].overall())) <= 2

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Evidence":
        return Evidence(self.u[rows], self.failed[rows], self.broken[rows], self.margins[rows])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            np.concatenate([self.u, other.u]),
            np.concatenate([self.failed, other.failed]),
            np.concatenate([self.broken, other.broken]),
            Margins.concatenate([self.margins, other.margins]),
        )
