"""Read logged trials."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from bayesval.errors import InputError
from bayesval.problem.rule import Rule
from bayesval.rollouts.logs.judging import check_words
from bayesval.rollouts.logs.layout import Layout
from bayesval.rollouts.logs.merging import Part, merge
from bayesval.rollouts.logs.sources import Source, load
from bayesval.rollouts.trials import Trials
from bayesval.stats.findings import Finding, Severity


def read_trials(
    source: Source,
    *,
    failure: str | None = None,
    policy_column: str | None = None,
    scenario_column: str | None = None,
    group_column: str | None = None,
    outcome_columns: Iterable[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Trials:
    """Read logs that have one row per trial, and judge each trial by a failure rule.

    `evaluate`, `failure_probability`, `compare` and `pareto` take the result in a problem's place.

    Parameters
    ----------
    source
        A path or a DataFrame, a list of them, or ``{policy: either}``. Files are CSV, TSV, xlsx,
        JSON Lines, Stable-Baselines3 monitor files or LeRobot's ``eval_info.json``, of up to
        1 GiB each. A file's policy is its name up to the first dot.
    failure
        The rule, over the names of the columns, such as ``"not success"`` or ``"r < 0"``.
    policy_column
        The column that names each row's policy. By default one called ``policy``, if it varies.
    scenario_column
        The column that names each row's scenario. Policies are paired on it, and its repeats
        count as one trial. By default one called ``scenario``, if any; ``""`` means none.
    group_column
        A task or site column, for `by_group`. Each policy's risk is then for the same mix of
        groups, however its own trials were spread.
    outcome_columns
        For a table with one row per scenario and one column of outcomes per policy. The rule
        calls the outcome by any name that is not a column, as in ``"not success"``.
    sheet
        The sheet of a workbook, if more than one could hold the trials.
    decimal
        ``"."`` or ``","``, for a file that leaves open what 1,234 means.

    Raises
    ------
    FileError
        With the file and the line, for a row that is damaged or cannot be judged. No row is
        dropped, unless it is wholly empty.

    Notes
    -----
    Risks from logs are wrong if the trials are not a fair sample of deployment: if bad runs were
    deleted, if the checkpoint was chosen on these same trials, or if they were logged in training.
    """
    rule = None if failure is None else Rule(failure)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r}.")
    listed = [outcome_columns] if isinstance(outcome_columns, str) else outcome_columns
    outcomes = tuple(dict.fromkeys(map(str, () if listed is None else listed)))
    layout = Layout(rule, policy_column, scenario_column, group_column, outcomes)
    tables = load(source, layout.hints(sheet, decimal))
    layout = layout.with_policy_column(tables, named=isinstance(source, Mapping))

    parts: list[Part] = []
    findings: list[Finding] = []
    rows_before = 0
    for entry in tables:
        parts += layout.parts(entry, rows_before, findings)
        rows_before += len(entry.table.frame)
    if rule:
        check_words(rule, [part.judged for part in parts])
    if not layout.policy and not outcomes and not isinstance(source, Mapping):
        findings += _pooled_files([(entry.policy, entry.table.source) for entry in tables])
    policies, scenarios, groups = merge(parts)
    sources = {entry.table.source: entry.sha256 for entry in tables if entry.sha256}
    return Trials(rule, policies, sources, scenarios, groups, tuple(findings))


def _pooled_files(named: list[tuple[str, str]]) -> list[Finding]:
    files = defaultdict(list)
    for policy, source in named:
        files[policy].append(source)
    return [
        Finding(
            "pooled_files",
            Severity.NOTE,
            f"{len(sources)} logs are pooled as the policy {policy!r}.",
            "If they are of different policies, make their names differ before the first dot.",
        )
        for policy, sources in files.items()
        if len(sources) > 1
    ]
