"""A policy in a campaign, as a function of standard normals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import chdtri

from bayesval.estimators.interface import Outcomes
from bayesval.stats.arrays import Array, Flags, Floats

FARTHEST_PLAUSIBLE = 4.5
PLAUSIBLE_TAIL = 1e-4


class PhiSpace(Protocol):
    @property
    def dim(self) -> int: ...

    def phi(self, u: Floats, /) -> Mapping[str, Array]: ...


@dataclass
class SimulatedTarget:
    dim: int
    simulate: Callable[[Floats, str], Outcomes]
    calls: int = 0

    def __call__(self, u: Floats, phase: str) -> Outcomes:
        outcomes = self.simulate(u, phase)
        self.calls += len(u)
        return outcomes


def squared_distance(u: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", u, u))


def is_plausible(u: Floats) -> Flags:
    """The environment itself could well have drawn this row; beyond lie a search's excursions."""
    distance = squared_distance(u)
    plausible = distance <= chdtri(max(u.shape[1], 1), PLAUSIBLE_TAIL)
    unsure = np.flatnonzero(plausible & (distance >= FARTHEST_PLAUSIBLE**2))
    plausible[unsure] = (np.abs(u[unsure]) < FARTHEST_PLAUSIBLE).all(axis=1)
    return np.asarray(plausible)
