"""What the user gave, as tables, each with the name of the policy that it is taken to be."""

import csv
import hashlib
import os
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bayesval.errors import FileError, InputError
from bayesval.rollouts.logs.delimited import read_delimited
from bayesval.rollouts.logs.records import read_json
from bayesval.rollouts.logs.table import MAX_BYTES, MAX_COLUMNS, Hints, Table
from bayesval.rollouts.logs.workbook import read_workbook

type Log = str | os.PathLike[str] | pd.DataFrame
type Source = Log | Iterable[Log] | Mapping[str, Log | Iterable[Log]]

_READERS = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
}


@dataclass(frozen=True)
class NamedTable:
    policy: str
    table: Table
    sha256: str | None = None


def load(source: Source, hints: Hints) -> list[NamedTable]:
    if isinstance(source, Mapping):
        named = [(str(name), log) for name, logs in source.items() for log in _listed(logs)]
    else:
        logs = _listed(source)
        names = _policy_names([log for log in logs if isinstance(log, Path)])
        named = [(names[log] if isinstance(log, Path) else "policy", log) for log in logs]
    if not named:
        raise InputError("No logs were given. Check the pattern that was to find them.")
    tables = [_read(name, log, hints) for name, log in named]
    seen: dict[tuple[str, str], NamedTable] = {}
    for entry in tables:
        if not len(entry.table.frame):
            raise FileError(f"{entry.table.source} holds no trials.")
        earlier = seen.setdefault((entry.policy, entry.sha256), entry) if entry.sha256 else entry
        if earlier is not entry:
            raise InputError(
                f"{entry.table.source} is the same as {earlier.table.source}, so its trials "
                "would count twice. Give it once."
            )
    return tables


def _listed(logs: object) -> list[Path | pd.DataFrame]:
    one = isinstance(logs, str | bytes | pd.DataFrame)
    listed: list[Path | pd.DataFrame] = []
    for log in logs if isinstance(logs, Iterable) and not one else [logs]:
        if not isinstance(log, str | os.PathLike | pd.DataFrame):
            raise InputError(
                f"A log is a path or a DataFrame, not a {type(log).__name__}. "
                "Wrap columns or records in pandas.DataFrame."
            )
        listed.append(log if isinstance(log, pd.DataFrame) else Path(log).expanduser())
    return listed


def _policy_names(paths: list[Path]) -> dict[Path, str]:
    """A file's name up to the first dot, or its folder where that alone tells policies apart."""
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.name.lstrip(".").partition(".")[0]].append(path)
    names = {}
    for stem, files in namesakes.items():
        folders = [Path(os.path.normpath(path.absolute())).parent for path in files]
        common = Path(os.path.commonpath(folders))
        for path, folder in zip(files, folders, strict=True):
            parts = folder.relative_to(common).parts
            names[path] = "/".join(parts if parts and len(namesakes) == 1 else (*parts, stem))
    numbered: dict[str, tuple[str, Path]] = {}
    for path, name in names.items():
        if number := re.match(r"[^.]*\d\.\d+", path.name):
            first_number, first = numbered.setdefault(name, (number[0], path))
            if first_number != number[0]:
                raise InputError(
                    f"{first.name} and {path.name} would be pooled as the policy {name!r}, since a "
                    "name ends at its first dot. Rename them, or give {policy: files}."
                )
    return names


def _read(policy: str, log: Path | pd.DataFrame, hints: Hints) -> NamedTable:
    if isinstance(log, pd.DataFrame):
        levels = [name for name in log.index.names if name is not None and name not in log]
        frame = (log.reset_index(levels) if levels else log).reset_index(drop=True)
        columns = [".".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame]
        frame = frame.set_axis([column.strip() for column in columns], axis=1)
        table = Table("The DataFrame", frame, lambda row: f"row {log.index[row]}", hints.decimal)
        return NamedTable(policy, table)
    try:
        data = _contents(log)
        table = _READERS.get(log.suffix.lower(), read_delimited)(str(log), data, hints)
    except OSError as error:
        raise FileError(f"Cannot read {log}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FileError(f"{log} is not UTF-8 text. Save it as UTF-8, or as xlsx.") from None
    except csv.Error:
        raise FileError(
            f"{log} has an unclosed quote, a cell of over {csv.field_size_limit():,} characters, "
            f"or more than {MAX_COLUMNS:,} columns."
        ) from None
    except RecursionError:
        raise FileError(f"{log} nests its JSON too deeply to be a log.") from None
    return NamedTable(policy, table, hashlib.sha256(data).hexdigest())


def _contents(path: Path) -> bytes:
    too_large = FileError(f"{path} is larger than the limit of 1 GiB. Drop the unused columns.")
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise too_large
    with path.open("rb") as file:
        data = file.read(size or MAX_BYTES + 1)  # a pipe has no size
    if len(data) > MAX_BYTES:
        raise too_large
    if not data.removeprefix(BOM_UTF8).lstrip():
        raise FileError(f"{path} is empty.")
    return data
