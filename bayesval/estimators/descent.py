"""Markov chains that walk down a margin, level by level: the step of subset simulation.

The margin may be a simulator's or a surrogate's. Moves are preconditioned Crank-Nicolson, which
leave the standard normal unchanged, so a move is accepted whenever it stays under the level.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints

type MarginOf = Callable[[Floats], Floats]

TARGET_ACCEPTANCE = 0.44


@dataclass(frozen=True)
class Population:
    u: Floats
    margins: Floats
    ancestors: Ints
    """The first-level point that each member descends from."""
    rows: Ints
    """Which evaluation of the margin, counted from the first, gave each member."""

    @classmethod
    def of(cls, u: Floats, margins: Floats) -> "Population":
        return cls(u, margins, np.arange(len(u)), np.arange(len(u)))

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, members: Ints | Flags | slice) -> "Population":
        return Population(**{name: column[members] for name, column in vars(self).items()})

    @classmethod
    def concatenate(cls, parts: list["Population"]) -> "Population":
        return cls(**{n: np.concatenate([vars(p)[n] for p in parts]) for n in vars(parts[0])})


@dataclass(frozen=True)
class Walker:
    """What the chains have learned: their step, and how many margins have been evaluated."""

    evaluated: int
    step: float = 0.6


def next_threshold(margins: Floats, keep: float) -> float | None:
    """The level that keeps about `keep` of the margins: below any ties, never below zero.

    None where all the margins are tied above zero, so that there is no way down.
    """
    threshold, highest = np.quantile(margins, keep, method="lower"), margins.max()
    if threshold == highest and threshold > 0:
        lower = margins[margins < highest]
        if not lower.size:
            return None
        threshold = lower.max()
    return max(float(threshold), 0.0)


def move(
    chains: Population,
    threshold: float,
    margin_of: MarginOf,
    walker: Walker,
    rng: np.random.Generator,
) -> tuple[Population, Walker]:
    """One move of every chain. The current state is never evaluated again."""
    u = np.sqrt(1 - walker.step**2) * chains.u + walker.step * rng.standard_normal(chains.u.shape)
    margins = margin_of(u)
    accepted = margins <= threshold
    moved = replace(
        chains,
        u=np.where(accepted[:, None], u, chains.u),
        margins=np.where(accepted, margins, chains.margins),
        rows=np.where(accepted, walker.evaluated + np.arange(len(u)), chains.rows),
    )
    gain = min(1.0, len(u) / 30)  # a few chains say little about the acceptance rate
    step = walker.step * np.exp(gain * (accepted.mean() - TARGET_ACCEPTANCE))
    return moved, Walker(walker.evaluated + len(u), min(float(step), 1.0))


def regrow(
    survivors: Population,
    size: int,
    threshold: float,
    margin_of: MarginOf,
    walker: Walker,
    rng: np.random.Generator,
) -> tuple[Population, Walker]:
    """Grow the survivors of a level back to `size`, at a cost of `size - len(survivors)`.

    Each survivor starts a chain, and every state of every chain joins the population.
    """
    chains = survivors[rng.permutation(len(survivors))]
    states, missing = [chains], size - len(survivors)
    while missing > 0:
        chains, walker = move(chains[:missing], threshold, margin_of, walker, rng)
        states.append(chains)
        missing -= len(chains)
    return Population.concatenate(states), walker
