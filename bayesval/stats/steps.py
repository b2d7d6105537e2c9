"""Metrics with one value per step, for rollouts that may differ in length."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesval.stats.arrays import Array, Flags, Ints


@dataclass(frozen=True)
class Steps:
    """Row i holds `lengths[i]` real steps; whatever follows them is padding with no meaning."""

    values: Array
    lengths: Ints

    @property
    def real(self) -> Flags:
        return np.arange(self.values.shape[1]) < self.lengths[:, None]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Steps":
        return Steps(self.values[rows], self.lengths[rows])


type Metrics = Mapping[str, Array | Steps]
"""For each name, one number or flag per rollout, or one per step."""
