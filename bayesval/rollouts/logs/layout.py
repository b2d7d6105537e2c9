"""Which columns of a log mean what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesval.errors import FileError, InputError, unknown_name
from bayesval.problem.rule import Rule
from bayesval.rollouts.logs import cells
from bayesval.rollouts.logs.judging import judge, other_metrics
from bayesval.rollouts.logs.merging import Part
from bayesval.rollouts.logs.sources import NamedTable
from bayesval.rollouts.logs.table import Hints, Table, key
from bayesval.stats.findings import Finding

_POLICY_COLUMNS = ("policy", "policy_name", "policy_id")
_SCENARIO_COLUMNS = ("scenario", "scenario_id", "scenario_name")


@dataclass(frozen=True)
class Layout:
    """A column that is None is looked for under its usual names, and one that is "" is not."""

    rule: Rule | None
    policy: str | None
    scenario: str | None
    group: str | None
    outcomes: tuple[str, ...]

    def hints(self, sheet: str | None, decimal: str | None) -> Hints:
        def keys(*names: str | None) -> frozenset[str]:
            return frozenset(key(name) for name in names if name)

        names = self.rule.names if self.rule else ()
        matched = [name for name, _ in self.rule.tree.words] if self.rule else []
        return Hints(
            wanted=keys(*names, self.policy, self.scenario, self.group, *self.outcomes),
            labels=keys(self.policy, self.group, *matched, *_POLICY_COLUMNS),
            scenarios=keys(self.scenario, *_SCENARIO_COLUMNS),
            sheet=sheet,
            decimal=decimal,
        )

    def with_policy_column(self, tables: list[NamedTable], *, named: bool) -> "Layout":
        """Settle the policy column. Unasked, it counts only if a table has several policies."""
        policy = self.policy
        for table in (entry.table for entry in tables):
            column = _usual(table, _POLICY_COLUMNS) if policy is None else None
            if column and len(cells.distinct(table, column)[1]) > 1:
                policy = column
        if bool(policy) + bool(self.outcomes) + named > 1:
            raise InputError(
                "The policies are named twice. Use only one of {policy: files}, outcome_columns= "
                "and a policy column; policy_column='' ignores a column called policy."
            )
        return replace(self, policy=policy)

    def parts(self, entry: NamedTable, rows_before: int, findings: list[Finding]) -> list[Part]:
        """Judge a table, once for each outcome column if it has them. Adds to `findings`."""
        table, rows = entry.table, np.arange(len(entry.table.frame))
        policy, scenario, group = (
            table.column(name) if name else None
            for name in (self.policy, self.scenario, self.group)
        )
        if self.scenario is None and (usual := _usual(table, _SCENARIO_COLUMNS)) != group:
            scenario = usual
        readings = dict(self._readings(table, entry.policy))
        used = [column for columns in readings.values() for column in columns.values()]
        others, unreadable = other_metrics(table, [policy, scenario, group, *used])
        findings += unreadable
        policies, scenarios, groups = (
            cells.labels(table, column) if column else None for column in (policy, scenario, group)
        )
        if self.outcomes and scenarios is None:
            scenarios = rows, rows_before + rows
        return [
            Part(
                table.source,
                judge(table, self.rule, columns, others),
                policies or (np.zeros_like(rows), np.array([name], object)),
                scenarios,
                groups,
            )
            for name, columns in readings.items()
        ]

    def _readings(self, table: Table, policy: str) -> Iterator[tuple[str, dict[str, str]]]:
        """For each policy that is read from the table, the column behind each metric's name."""
        names = self.rule.names if self.rule else ()
        columns = {name: column for name in names if (column := table.find(name))}
        absent = [name for name in names if name not in columns]
        if not self.outcomes:
            if absent:
                message = unknown_name("column", absent[0], table.frame.columns)
                raise FileError(f"{table.source}: {message}")
            yield policy, columns
        elif self.rule and len(absent) != 1:
            raise InputError(
                "With outcome_columns, the rule needs exactly one name that is not a column, to "
                f"stand for each policy's outcome, as in 'not success'. It has {len(absent)}."
            )
        for outcome in self.outcomes:
            yield outcome, {absent[0] if absent else "outcome": table.column(outcome), **columns}


def _usual(table: Table, names: Sequence[str]) -> str | None:
    return next(filter(None, map(table.find, names)), None)
