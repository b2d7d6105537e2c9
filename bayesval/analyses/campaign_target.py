"""A policy in a campaign, as a function of standard normals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import chdtri

from bayesval.estimators.interface import Outcomes
from bayesval.problem.rule import Judgement
from bayesval.stats.arrays import Array, Flags, Floats
from bayesval.stats.margins import Margins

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
    width: int = 1
    """The most values that one rollout has held so far, by which a batch is fitted to memory."""

    def __call__(self, u: Floats, phase: str) -> Outcomes:
        outcomes = self.simulate(u, phase)
        self.calls += len(u)
        return outcomes


class LazyMargins(Margins):
    """Measured on first use, which in plain Monte Carlo never comes."""

    def __init__(self, judgement: Judgement) -> None:
        self._judgement = judgement

    @property
    def clauses(self) -> tuple[Floats, ...]:
        return self._judgement.margins.clauses

    @property
    def terms(self) -> tuple[tuple[int, ...], ...]:
        return self._judgement.margins.terms


def squared_distance(u: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", u, u))


def is_plausible(u: Floats) -> Flags:
    """The environment itself could well have drawn this row; beyond lie a search's excursions."""
    near = squared_distance(u) <= chdtri(max(u.shape[1], 1), PLAUSIBLE_TAIL)
    return np.asarray(near & (np.abs(u) < FARTHEST_PLAUSIBLE).all(axis=1))
