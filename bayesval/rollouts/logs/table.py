"""A log's rows before they mean anything, each able to say where it came from."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesval.errors import FileError, unknown_name
from bayesval.stats.arrays import Flags

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 5000
HEAD_ROWS = 200
"""How far down the header may be, and how many rows show the separator and the decimal mark."""

OUTCOMES = {
    **dict.fromkeys(("pass", "passed", "success", "succeeded", "successful", "ok"), 1.0),
    **dict.fromkeys(("fail", "failed", "failure", "unsuccessful"), 0.0),
}
# LeRobot names a metric in the plural where it lists episodes by task.
_SINGULAR = {"successes": "success", "sum_rewards": "sum_reward", "max_rewards": "max_reward"}
_TOTALS = {"total", "totals", "grand_total", "subtotal", "sum", "mean", "average", "avg", "median"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?")


def folded(name: object) -> str:
    """A name without its letter case, its Unicode form, or stray spaces and full stops."""
    return " ".join(normalize("NFKC", str(name)).casefold().split()).rstrip(".")


def key(name: object) -> str:
    """A column's name, without the differences that people do not mean."""
    plain = re.sub(r"[\s_]+", "_", folded(name))
    return _SINGULAR.get(plain, plain)


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise FileError(
            f"{source} spans {rows:,} × {columns:,} cells, and the limits are {MAX_COLUMNS:,} "
            f"columns and {MAX_CELLS:,} cells. Delete the unused rows and columns."
        )


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a file before it is read."""

    wanted: frozenset[str]
    """The keys of the columns that the call names. They show which row is the header."""
    labels: frozenset[str]
    """The keys of columns that hold names, where 1.10 is not 1.1 and NA is not missing."""
    scenarios: frozenset[str]
    sheet: str | None
    decimal: str | None


@dataclass(frozen=True)
class Table:
    """`frame` keeps each row's place in its source as its index, and `place` puts it in words."""

    source: str
    frame: pd.DataFrame
    place: Callable[[int], str]
    decimal: str | None = None

    def error(self, row: int, message: str) -> FileError:
        return FileError(f"{self.source}, {self.place(int(self.frame.index[row]))}: {message}")

    def refuse(self, rows: Flags, message: str) -> None:
        """Raise at the first marked row, if there is one."""
        if count := int(np.count_nonzero(rows)):
            others = f" ({count:,} rows are like this.)" if count > 1 else ""
            raise self.error(int(rows.argmax()), message + others)

    def find(self, name: str) -> str | None:
        """The column with this name, or failing that with its key."""
        columns = list(self.frame.columns)
        found = [c for c in columns if c == name] or [c for c in columns if key(c) == key(name)]
        if len(found) > 1:
            raise FileError(
                f"{self.source} has {len(found)} columns that {name!r} could mean. Rename them."
            )
        return found[0] if found else None

    def column(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise FileError(f"{self.source}: {unknown_name('column', name, self.frame.columns)}")
        return found


def find_header(rows: Sequence[Sequence[str]], wanted: frozenset[str]) -> tuple[int, int]:
    """Which row is the header, below any title, and how many of the wanted names it has."""
    filled = [0 if _is_comment(row) else len(_filled(row)) for row in rows]
    matches = [len(_names_in(rows, at, wanted)) for at in range(len(rows))]
    usual = np.median([count for count in filled if count] or [0])
    # A title may mention a wanted name, but it fills few cells.
    best = max(range(len(rows)), key=lambda i: (matches[i], filled[i] > usual / 2), default=0)
    return best, max(matches, default=0)


def _names_in(rows: Sequence[Sequence[str]], at: int, wanted: frozenset[str]) -> set[str]:
    """The wanted names in a row. "success" is no name where it is one outcome among others."""
    keys = [key(cell) for cell in rows[at]]
    above = rows[at - 1] if at and not _is_comment(rows[at - 1]) else ()
    like_a_trial = len(_filled(above)) >= len(_filled(keys)) or any(map(_NUMBER.fullmatch, keys))
    neighbours = [above, *rows[at + 1 : at + 2]] if like_a_trial else []

    def is_outcome(column: int) -> bool:
        beside = (key(row[column]) for row in neighbours if column < len(row))
        return keys[column] in OUTCOMES and any(word in OUTCOMES for word in beside)

    return {name for column, name in enumerate(keys) if name in wanted and not is_outcome(column)}


def header_names(source: str, rows: Sequence[Sequence[str]], at: int, hints: Hints) -> list[str]:
    """The names in row `at`, once it is sure that neither it nor a row above it is a trial."""
    names = [" ".join(cell.split()) for cell in rows[at]]
    check_size(source, 1, len(names))
    for number, row in enumerate(rows[: at + 1]):
        cells = [cell for cell in _filled(row) if key(cell) not in hints.wanted]
        numbers = sum(bool(_NUMBER.fullmatch(cell.lower())) for cell in cells)
        if number == at:
            is_trial = numbers > 0 and not _names_in(rows, at, hints.wanted)
        else:
            is_trial = numbers > 0 and len(cells) >= len(_filled(names)) and not _is_comment(row)
            # "Exported, 2024" above a table of two columns is still a title.
            is_trial &= len(cells) > 2 or numbers == len(cells)
        if is_trial:
            raise FileError(
                f"{source}, line {number + 1}: there is no header above this row of values. "
                "Put the names of the columns first."
            )
    return names


def below_header(
    source: str,
    names: Sequence[str],
    body: pd.DataFrame,
    place: Callable[[int], str],
    decimal: str | None,
) -> Table:
    """The table of a sheet or a text file, whose `body` may have blank rows and columns."""
    while names and not names[-1]:
        names = names[:-1]
    names = [*names, *[""] * (body.shape[1] - len(names))]
    used = [i for i, name in enumerate(names) if name or not is_blank(body.iloc[:, i]).all()]
    body = body.iloc[:, used].set_axis([names[i] or f"Unnamed: {i}" for i in used], axis=1)
    blank = _blank_rows(body)
    if len(used) == 1:
        # Here an empty row is also what a trial with no outcome looks like.
        between = np.maximum.accumulate(~blank) & np.maximum.accumulate(~blank[::-1])[::-1]
        Table(source, body, place).refuse(
            blank & between, "the only cell is empty. Fill it in, or delete the row."
        )
    table = Table(source, body[~blank] if blank.any() else body, place, decimal)
    _refuse_totals(table)
    return table


def is_blank(cells: pd.Series) -> Flags:
    if cells.dtype.kind in "biuf":
        return cells.isna().to_numpy()
    codes, values = pd.factorize(cells)
    return np.array([*(not str(value).strip() for value in values.tolist()), True])[codes]


def _blank_rows(body: pd.DataFrame) -> Flags:
    # Numeric columns come first: one full column settles it without a look at any text.
    order = np.argsort([dtype.kind not in "biuf" for dtype in body.dtypes], kind="stable")
    rows = np.arange(len(body))
    for column in order:
        rows = rows[is_blank(body.iloc[:, column].iloc[rows])]
    blank = np.zeros(len(body), bool)
    blank[rows] = True
    return blank


def _refuse_totals(table: Table) -> None:
    """A row of totals under the trials would pass for one more trial."""
    start = max(len(table.frame) - 5, 0)
    for row, cells in enumerate(table.frame.iloc[start:].itertuples(index=False), start):
        first = next(i for i, cell in enumerate(cells) if pd.notna(cell) and str(cell).strip())
        word = key(cells[first]).rstrip(":")
        # A policy or a task may be called "average", but then it has more rows than one.
        if word in _TOTALS and (table.frame.iloc[:, first] == cells[first]).sum() == 1:
            raise table.error(row, f"{cells[first]!r} marks a summary, not a trial. Delete it.")


def _filled(row: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _is_comment(row: Sequence[str]) -> bool:
    """A first cell of "#" alone heads a column of trial numbers."""
    return bool(row) and row[0].startswith("#") and row[0].strip() != "#"
