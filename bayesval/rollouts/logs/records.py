"""JSON logs: JSON Lines, a list of records, and LeRobot's `eval_info.json`."""

import io
import json
from collections.abc import Callable
from typing import Any

import pandas as pd

from bayesval.errors import FileError
from bayesval.rollouts.logs.table import Hints, Table, check_size


def read_json(source: str, data: bytes, hints: Hints) -> Table:
    text = data.decode("utf-8-sig")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise _not_json(source, error.lineno, error) from None
        return _json_lines(source, text, hints)
    match document:
        case {"per_episode": list(episodes)}:
            table = _table(source, episodes, lambda row: f"episode {row}", hints)
            seeds = table.frame.get("seed")
            if seeds is not None and seeds.notna().all() and table.find("scenario") is None:
                table.frame["scenario"] = "seed " + seeds.astype(str)
            return table
        case {"per_task": list(tasks)}:
            episodes = [episode for task in tasks for episode in _episodes_of(source, task)]
            return _table(source, episodes, lambda row: episodes[row]["scenario"], hints)
        case list(records):
            return _table(source, records, lambda row: f"record {row + 1}", hints)
        case dict() if "\n" not in text.strip():
            return _json_lines(source, text, hints)
    raise FileError(
        f"{source} holds no trials that can be read: they must be one JSON object a line, a list "
        "of objects, or LeRobot's 'per_episode' or 'per_task'."
    )


def _json_lines(source: str, text: str, hints: Hints) -> Table:
    numbers, records = [], []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                records.append(json.loads(line.rstrip()))
            except json.JSONDecodeError as error:
                raise _not_json(source, number, error) from None
            numbers.append(number)
    return _table(source, records, lambda row: f"line {numbers[row]}", hints)


def _not_json(source: str, line: int, error: json.JSONDecodeError) -> FileError:
    return FileError(
        f"{source}, line {line}: the JSON is damaged at character {error.colno} ({error.msg})."
    )


def _episodes_of(source: str, task: Any) -> list[dict[str, Any]]:
    """LeRobot lists a task's episodes as parallel arrays, and numbers tasks within each group."""
    if not isinstance(task, dict) or not isinstance(task.get("metrics"), dict):
        raise FileError(f"{source}: an entry of 'per_task' has no 'metrics'.")
    group = task.get("task_group", "task")
    name = f"{group}/{task.get('task_id')}"
    columns = {
        metric.removesuffix("es" if metric == "successes" else "s"): values
        for metric, values in task["metrics"].items()
        # Only the first few episodes are filmed.
        if isinstance(values, list) and not metric.endswith("paths")
    }
    if len(set(map(len, columns.values()))) != 1:
        raise FileError(f"{source}, task {name}: its metrics do not list the same episodes.")
    shared = {"task_group": group, "task": name}
    return [
        dict(zip(columns, values, strict=True), **shared, scenario=f"task {name}, episode {i}")
        for i, values in enumerate(zip(*columns.values(), strict=True))
    ]


def _table(source: str, records: list[Any], place: Callable[[int], str], hints: Hints) -> Table:
    names: set[str] = set()
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise FileError(f"{source}, {place(row)}: a trial must be a JSON object, in braces.")
        if dict in map(type, record.values()):
            records[row] = _flattened(record)
        names.update(records[row])
    check_size(source, len(records), len(names))
    return Table(source, pd.DataFrame(records), place, hints.decimal)


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        nested = isinstance(value, dict)
        flat |= _flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat
