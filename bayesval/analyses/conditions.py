"""Conditions that an analysis sets itself, and how ordinary the environment finds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesval.errors import InputError, unknown_name
from bayesval.problem.space import Space
from bayesval.stats.arrays import Array, Flags, Floats, Ints
from bayesval.stats.field_effect import FieldEffect

FARTHEST_SCORE = 12.0


@dataclass(frozen=True)
class Box:
    """Ranges of some variables as a unit cube, with one axis for each of their entries."""

    space: Space
    names: tuple[str, ...]
    low: Floats
    high: Floats
    discrete: Flags

    @classmethod
    def of(cls, space: Space, ranges: object, argument: str) -> "Box":
        if not isinstance(ranges, Mapping) or not ranges:
            raise InputError(
                f"{argument} must give the range of one or more variables, as in "
                f"{argument}={{'friction': (0.3, 0.9)}}."
            )
        ends = [_checked_range(space, name, pair, argument) for name, pair in ranges.items()]
        discrete = np.repeat(
            [space.variables[name].discrete for name in ranges], [len(end[0]) for end in ends]
        )
        low, high = np.hstack(ends)
        return cls(space, tuple(ranges), low, high, discrete)

    @property
    def dim(self) -> int:
        return len(self.low)

    @property
    def leaves_randomness(self) -> bool:
        """Whether any random variable is still drawn from the environment."""
        return any(v.free and v.name not in self.names for v in self.space.variables.values())

    def natural(self, points: Floats) -> Floats:
        values = np.clip((1 - points) * self.low + points * self.high, self.low, self.high)
        return np.where(self.discrete, values.round(), values)

    def unit(self, values: Floats) -> Floats:
        return (values - self.low) / (self.high - self.low)

    def snap(self, points: Floats) -> Floats:
        return self.unit(self.natural(points)) if self.discrete.any() else points

    def held(self, points: Floats) -> dict[str, Array]:
        """The variables' values at each point, in their own shapes."""
        values, held = self.natural(points), {}
        for name in self.names:
            variable = self.space.variables[name]
            own, values = np.hsplit(values, [int(np.prod(variable.shape))])
            own = own.reshape(len(points), *variable.shape)
            held[name] = own.astype(int) if variable.discrete else own
        return held

    def entries(self, u: Floats) -> Floats:
        """What the environment makes of the box's axes."""
        phi = self.space.phi(u)
        return np.hstack([phi[name].reshape(len(u), -1) for name in self.names]).astype(float)

    def typical(self) -> tuple[Floats, Floats]:
        """The environment's median and standard deviation along each axis."""
        count = 1 + 2 * min(4096, 2**21 // self.space.dim)
        strata = special.ndtri((np.arange(count) + 0.5) / count)
        u = np.random.default_rng(0).permuted(np.tile(strata, (self.space.dim, 1)), axis=1).T
        entries = self.entries(u)
        return np.median(entries, axis=0), entries.std(axis=0)

    def rarity(self, values: Floats) -> tuple[Floats, float]:
        """Each value's normal score, and their joint distance from the environment's centre.

        A score is infinite at or beyond the end of a variable's support. It is exact for
        independent or jointly normal variables, and otherwise right to first order.
        """
        steps = 4 * np.eye(self.space.dim)
        slopes = (self.entries(steps) - self.entries(-steps)).T
        norms = np.linalg.norm(slopes, axis=1, keepdims=True)
        directions = np.divide(slopes, norms, out=np.zeros_like(slopes), where=norms > 0)
        signs = np.sign(values - self.entries(0 * steps[:1])[0])

        def excess(scores: Floats) -> Floats:
            reached = self.entries((signs * scores)[:, None] * directions).diagonal()
            return np.asarray(signs * (reached - values))

        short, enough = np.zeros(self.dim), np.full(self.dim, FARTHEST_SCORE)
        at_the_end = excess(enough)
        for _ in range(24):
            middle = (short + enough) / 2
            passed = excess(middle) >= 0
            short, enough = np.where(passed, short, middle), np.where(passed, middle, enough)
        outside = (signs != 0) & ((at_the_end < 0) | ((at_the_end == 0) & ~self.discrete))
        scores = signs * np.where(outside, np.inf, enough)
        if outside.any():
            return scores, np.inf
        return scores, float(np.linalg.norm(np.linalg.lstsq(directions, scores)[0]))


def posterior_picks(space: Space, u: Floats) -> Ints:
    """The posterior draw that each row takes; 0 where the environment has no posterior."""
    if not space.draws:
        return np.zeros(len(u), int)
    return space.draws.pick(u[:, -space.draws.dim :])


def field_effect(space: Space, picks: Sequence[Ints]) -> FieldEffect | None:
    """For rollouts with these `posterior_picks`, batch by batch."""
    return FieldEffect(space.draws.scores, np.concatenate(picks)) if space.draws else None


def _checked_range(space: Space, name: str, pair: object, argument: str) -> Floats:
    if name not in space.variables:
        raise InputError(unknown_name("variable", name, space.variables))
    variable, where = space.variables[name], f"{argument}[{name!r}]"
    try:
        low, high = (np.broadcast_to(np.asarray(end, float), variable.shape) for end in pair)  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        raise InputError(f"{where} must be a pair of numbers (low, high), not {pair!r}.") from None
    if not np.isfinite(high - low).all():
        raise InputError(f"{where} must have finite ends, not {pair!r}.")
    if (low > high).any():
        raise InputError(f"{where} is reversed: {pair!r}. Put the low end first.")
    if variable.discrete:
        low, high = np.ceil(low), np.floor(high)
    if (low >= high).any():
        whole = " whole number" if variable.discrete else " value"
        raise InputError(f"{where} is empty: {pair!r} must hold more than one{whole}.")
    return np.array([np.ravel(low), np.ravel(high)])
