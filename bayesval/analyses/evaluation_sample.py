"""The rollouts that an evaluation keeps, and any expression's statistics over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayesval.errors import ExpressionError
from bayesval.layout import phi_dataset, phi_of
from bayesval.problem.expression import Expression
from bayesval.problem.rule import Rule
from bayesval.stats.arrays import Array, Flags, Floats, Ints
from bayesval.stats.field_effect import FieldEffect
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.statistics import (
    DEEP_TAIL,
    Bootstrap,
    MetricSample,
    Statistic,
    Tail,
    check_tail,
)
from bayesval.stats.steps import Metrics, Steps

DRAWS = 2000
COLUMNS = "broken", "weight", "unit", "share"
FEW_TO_CALL_CONSTANT = 300
WELL_FILLED = 100
"""A tail that holds this many plain rollouts needs no steered ones."""


@dataclass(frozen=True)
class Kept:
    """The first `plain` rows are plain rollouts; any others were steered toward a tail."""

    metrics: Metrics
    broken: Flags
    plain: int
    weights: Floats
    """Of all the rows taken together."""
    units: Ints
    """Rows with one unit are repeats of a scenario."""
    shares: Floats
    """How much of a unit each row counts for."""
    seed: int
    rule: str | None = None
    tolerant: bool = False
    field: FieldEffect | None = None

    def groups(self) -> dict[str, xr.Dataset]:
        per_step = {name: x for name, x in self.metrics.items() if isinstance(x, Steps)}
        values = {name: x.values if isinstance(x, Steps) else x for name, x in self.metrics.items()}
        columns = self.broken, self.weights, self.units, self.shares
        rows = xr.Dataset(
            {name: ("rollout", x) for name, x in zip(COLUMNS, columns, strict=True)},
            attrs={"plain": self.plain},
        )
        if self.field:
            rows["posterior_draw"] = "rollout", self.field.draw
            rows["posterior_score"] = ("posterior_row", "axis"), self.field.scores
        return {
            "metrics": phi_dataset(values, sample_dims=("rollout",)),
            "steps": phi_dataset(
                {n: x.lengths for n, x in per_step.items()}, sample_dims=("rollout",)
            ),
            "rollouts": rows,
        }

    @classmethod
    def of(cls, data: xr.DataTree, meta: dict[str, Any]) -> "Kept":
        lengths, rows = phi_of(data["steps"].to_dataset()), data["rollouts"].to_dataset()
        metrics = {
            name: Steps(values, lengths[name]) if name in lengths else values
            for name, values in phi_of(data["metrics"].to_dataset()).items()
        }
        broken, weights, units, shares = (rows[name].values for name in COLUMNS)
        field = None
        if "posterior_draw" in rows:
            field = FieldEffect(rows["posterior_score"].values, rows["posterior_draw"].values)
        settings = meta["seed"], meta["rule"], meta.get("on_error") == "failure"
        return cls(
            metrics, broken, int(rows.attrs["plain"]), weights, units, shares, *settings, field
        )

    @cached_property
    def bootstrap(self) -> Bootstrap:
        rng = np.random.default_rng([4, self.seed])
        return Bootstrap(int(self.units.max()) + 1, rng, DRAWS, self.field)

    def values(self, text: str) -> tuple[Array, Flags]:
        """An expression's values, flags as booleans, and the rows where it has none."""
        expression = Expression(text)
        values = expression.values(self.metrics, self.broken)
        undefined = np.isnan(values)
        if text == self.rule and self.tolerant:
            return values != 0, np.zeros_like(undefined)
        return (values == 1 if expression.is_flag(self.metrics) else values), undefined

    def column(self, text: str, given: str | None = None) -> "Column":
        (values, undefined), notes = self.values(text), []
        where = np.ones(len(values), bool)
        if given is not None:
            judgement = Rule(given).judge(self.metrics, self.broken)
            where = judgement.failed
            undefined = judgement.undefined | (undefined & where)
        if count := int(undefined[: self.plain].sum()):
            lacking = f"{text!r} has no value in {count:,} of {self.plain:,} rollouts"
            if not self.tolerant:
                raise ExpressionError(
                    f"{lacking} (the first is number {undefined.argmax() + 1}). To leave them out, "
                    "say which count, as in given='arrived'."
                )
            message = f"{lacking}, which broke or gave NaN. Its statistics are those of the rest."
            notes.append(Finding("no_value", Severity.WARNING, message, value=count))
        where = where & ~undefined
        seen = values[: self.plain][where[: self.plain]]
        if len(seen) < 2:
            raise ExpressionError(
                f"A statistic of {text!r} needs at least two values, not {len(seen)}."
            )
        if seen.dtype != bool and seen.min() == seen.max() and len(seen) < FEW_TO_CALL_CONSTANT:
            message = (
                f"{text!r} was the same in all {len(seen)} rollouts, so its intervals cannot allow "
                f"for other values, which could make up {1 - 0.05 ** (1 / (len(seen) + 1)):.0%}."
            )
            notes.append(Finding("no_spread", Severity.WARNING, message, value=len(seen)))
        if count := int((np.isinf(values) & where)[: self.plain].sum()):
            message = (
                f"{text!r} is infinite, as for a goal never reached, in {count:,} of "
                f"{self.plain:,} rollouts. They count, so its mean is infinite."
            )
            remedy = "For the mean of the others, add given=, as in given='any(arrived)'."
            notes.append(Finding("never", Severity.NOTE, message, remedy, count))
        # Steered rows speak for the whole population, not for a part of unknown size.
        steered = given is None and len(values) > self.plain
        return Column(self, values, where, steered, tuple(notes))


@dataclass(frozen=True)
class Column:
    """One expression's values, ready to give statistics."""

    kept: Kept
    values: Array
    where: Flags
    steered: bool
    notes: tuple[Finding, ...]

    def mean(self) -> Statistic:
        return self._noted(self._plain.mean())

    def std(self) -> Statistic:
        return self._noted(self._plain.std())

    def quantile(self, q: float) -> Statistic:
        plain = self._plain.quantile(q)
        return self._noted(self._pooled.quantile(q) if self.is_deep(min(q, 1 - q)) else plain)

    def cvar(self, alpha: float, tail: Tail) -> Statistic:
        check_tail(alpha, tail)
        return self._noted((self._pooled if self.is_deep(alpha) else self._plain).cvar(alpha, tail))

    def is_deep(self, share: float) -> bool:
        return self.steered and share * self.kept.plain < WELL_FILLED and share <= 2 * DEEP_TAIL

    @cached_property
    def _plain(self) -> MetricSample:
        return self._sample(slice(self.kept.plain), None)

    @cached_property
    def _pooled(self) -> MetricSample:
        return self._sample(slice(None), self.kept.weights)

    def _sample(self, rows: slice, weights: Floats | None) -> MetricSample:
        kept = self.kept
        return kept.bootstrap.sample(
            self.values[rows],
            units=kept.units[rows],
            shares=kept.shares[rows],
            weights=weights,
            where=self.where[rows],
            seed=kept.seed,
        )

    def _noted(self, statistic: Statistic) -> Statistic:
        return replace(statistic, findings=self.notes + statistic.findings)


def joined(batches: Sequence[Metrics], sizes: Sequence[int]) -> Metrics:
    """The batches one after another. A batch in which every rollout broke may have no metrics."""
    starts, metrics = np.cumsum([0, *sizes]), dict[str, Array | Steps]()
    for name in next(filter(None, batches), {}):
        parts = [(start, b[name]) for start, b in zip(starts, batches, strict=False) if b]
        arrays = [part.values if isinstance(part, Steps) else part for _, part in parts]
        width = max(array.shape[1:] for array in arrays)
        values, lengths = (
            np.zeros((starts[-1], *width), np.result_type(*arrays)),
            np.ones(starts[-1], int),
        )
        for (start, part), array in zip(parts, arrays, strict=True):
            values[start:][tuple(map(slice, array.shape))] = array
            if isinstance(part, Steps):
                lengths[start : start + len(part)] = part.lengths
        metrics[name] = Steps(values, lengths) if width else values
    return metrics
