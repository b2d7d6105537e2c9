"""How far each rollout is from failing, kept apart by clause and by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Margins:
    """Signed distances to failure: positive is safe. They guide a search; flags decide.

    Each clause is one comparison of the rule, as an array (rollouts, steps) in its own units. It
    holds where any step is at or below zero. A per-rollout clause has one step, steps past a
    rollout's end are +inf, a bare flag is ±1, and a broken rollout is NaN. The rule holds where
    all the clauses of any one term hold, so `a or (b and c)` has the terms ((0,), (1, 2)).
    """

    clauses: tuple[Floats, ...]
    terms: tuple[tuple[int, ...], ...] = ((0,),)

    @classmethod
    def single(cls, margin: Floats) -> "Margins":
        return cls((margin[:, None],))

    @classmethod
    def concatenate(cls, batches: Sequence["Margins"]) -> "Margins":
        def stack(parts: Sequence[Floats]) -> Floats:
            steps = max(part.shape[1] for part in parts)
            stacked = np.full((sum(map(len, parts)), steps), np.inf)
            start = 0
            for part in parts:
                stacked[start : start + len(part), : part.shape[1]] = part
                start += len(part)
            return stacked

        by_clause = zip(*(batch.clauses for batch in batches), strict=True)
        return cls(tuple(map(stack, by_clause)), batches[0].terms)

    def __len__(self) -> int:
        return len(self.clauses[0])

    def __getitem__(self, rows: Ints | Flags | slice) -> "Margins":
        return Margins(tuple(clause[rows] for clause in self.clauses), self.terms)

    def scales(self) -> Floats:
        """The typical size of each clause here; dividing by it makes their units alike."""

        def scale(clause: Floats) -> float:
            closest = clause.min(axis=1)
            finite = closest[np.isfinite(closest)]
            if not finite.size:
                return 1.0
            low, high = np.quantile(finite, [0.05, 0.95])
            return float(high - low or np.abs(finite).max() or 1.0)

        return np.array([scale(clause) for clause in self.clauses])

    def overall(self, scales: Floats | None = None) -> Floats:
        """One margin per rollout. A broken rollout gets -inf, as it counts as a failure."""
        units = np.ones(len(self.clauses)) if scales is None else scales
        closest = [c.min(axis=1) / unit for c, unit in zip(self.clauses, units, strict=True)]
        by_term = (reduce(np.maximum, (closest[i] for i in term)) for term in self.terms)
        margin = reduce(np.minimum, by_term)
        return np.where(np.isnan(margin), -np.inf, margin)
