"""The metrics in a table, and what the rule makes of each row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from bayesval.errors import ExpressionError, FileError
from bayesval.problem.rule import Rule
from bayesval.rollouts.logs import cells
from bayesval.rollouts.logs.table import Table
from bayesval.stats.arrays import Array, Flags
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.steps import Metrics, Steps


@dataclass(frozen=True)
class Judged:
    metrics: Metrics
    failed: Flags
    words: Mapping[str, frozenset[str]]
    """The texts found in each column that the rule matches with text."""


def other_metrics(
    table: Table, skip: Iterable[str | None]
) -> tuple[dict[str, Array | Steps], list[Finding]]:
    """The numbers and flags that the rule does not need. A damaged column is left out, by name."""
    metrics, findings = {}, []
    names, skipped = table.frame.columns, set(skip)
    for column in names[~names.duplicated(keep=False)]:
        if column in skipped or column.startswith("Unnamed: "):
            continue
        if cells.holds_values(table.frame[column]):
            try:
                metrics[column] = cells.metric(table, column)
            except FileError as error:
                message = f"The column {column!r} is not among the metrics."
                findings.append(Finding("unreadable_column", Severity.NOTE, message, str(error)))
    return metrics, findings


def judge(table: Table, rule: Rule | None, columns: Mapping[str, str], others: Metrics) -> Judged:
    """Apply the rule. `columns` gives the table's column for each metric's name."""
    matched = {name for name, _ in rule.tree.words} if rule else set()
    read = {
        name: (cells.words if name in matched else cells.metric)(table, column)
        for name, column in columns.items()
    }
    metrics = {name: values for name, values in read.items() if name not in matched}
    metrics |= others
    if rule is None:
        return Judged(metrics, np.zeros(len(table.frame), bool), {})
    for name, values in read.items():
        if name in rule.names and (name, "") not in rule.tree.words:
            table.refuse(
                _empty(values),
                f"{columns[name]!r} has no value, so the trial cannot be judged. "
                "Fill it in, or delete the row if it is no trial.",
            )
    try:
        judgement = rule.judge(read)
    except ExpressionError as error:
        raise ExpressionError(f"{table.source}: {error}") from None
    table.refuse(judgement.undefined, f"the rule {rule.text!r} has no value here, as with 0/0.")
    words = {name: frozenset(np.asarray(read[name]).tolist()) for name in matched}
    return Judged(metrics, judgement.failed, words)


def check_words(rule: Rule, judged: list[Judged]) -> None:
    """A misspelt word matches no trial, which would look like a policy that never fails."""
    for name, word in sorted(rule.tree.words):
        found = frozenset[str]().union(*(part.words[name] for part in judged))
        unmatched = sorted(text for text in found if (name, text) not in rule.tree.words)
        if word in found or not word:
            continue
        if len(unmatched) == len(found) or get_close_matches(word, unmatched[:1000], cutoff=0.75):
            raise ExpressionError(
                f"No trial has {word!r} in {name!r}, which holds "
                f"{', '.join(map(repr, unmatched[:12]))}. Mend the word or, if no trial failed, "
                "write the rule with != and the good outcome."
            )


def _empty(values: Array | Steps) -> Flags:
    if isinstance(values, Steps):
        return np.asarray((np.isnan(values.values) & values.real).any(axis=1))
    return np.asarray(values == "" if values.dtype == object else np.isnan(values))
