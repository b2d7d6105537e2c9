"""From cells as people write them to numbers, flags, names and words."""

import re
from collections.abc import Hashable, Iterable
from numbers import Real

import numpy as np
import pandas as pd

from bayesval.errors import FileError
from bayesval.rollouts.logs.table import HEAD_ROWS, MAX_CELLS, OUTCOMES, Table
from bayesval.stats.arrays import Array, Floats, Ints
from bayesval.stats.steps import Steps

# With the words that Excel writes for TRUE and FALSE in German, French, Spanish and Italian.
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "vero"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux", "falso"), 0.0),
    **{"1.0": 1.0, "0.0": 0.0},
    **OUTCOMES,
}
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_NAMES_A_MISHAP = re.compile("fail|crash|colli|error|fault|unsafe|violat", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"[-−+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}'’\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[-−+]?\d+)?|[-−+]?inf(?:inity)?"
    )
    for mark, thousands in (".,", ",.")
}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells make sense only with it and none only with the other."""
    marks = set()
    for cell in set(cells):
        fitting = [mark for mark, number in _NUMBERS.items() if number.fullmatch(_plain(cell))]
        if len(fitting) == 1:
            marks.update(fitting)
    return marks.pop() if len(marks) == 1 else None


def holds_values(cells: pd.Series) -> bool:
    """Whether a column is meant as numbers or flags, to judge by its first cells."""
    if cells.dtype.kind in "biufm":
        return bool(cells.count())
    first = cells.head(HEAD_ROWS).dropna()
    sample = (first if len(first) else cells.dropna().head(HEAD_ROWS)).tolist()
    if any(map(_is_sequence, sample)):
        return all(isinstance(c[0], Real | np.bool_) for c in sample if _is_sequence(c) and len(c))
    texts = [text for text in map(_plain, sample) if text not in _MISSING]
    readable = [t in _FLAGS or any(n.fullmatch(t) for n in _NUMBERS.values()) for t in texts]
    return sum(readable) > len(texts) / 2


def metric(table: Table, column: str) -> Array | Steps:
    """A column as numbers or flags, with NaN for an empty cell. A list in a cell is its steps."""
    cells = table.frame[column]
    if cells.dtype.kind == "m":
        return np.asarray(cells.dt.total_seconds())
    if cells.dtype.kind in "biuf":
        flags = cells.dtype.kind == "b" and not cells.hasnans
        return cells.to_numpy(bool) if flags else cells.to_numpy(float, na_value=np.nan)
    if cells.dtype == object and not {list, tuple, np.ndarray}.isdisjoint(map(type, cells.array)):
        return _steps(table, column)
    codes, uniques = distinct(table, column)
    values = _values(table, column, uniques.tolist(), codes)
    return values[codes] if codes.min() >= 0 else np.append(values, np.nan)[codes]


def labels(table: Table, column: str) -> tuple[Ints, Array]:
    """A column of names, as each row's code and each code's name. Whole numbers stay numbers."""
    codes, uniques = distinct(table, column)
    if uniques.dtype.kind in "iu":
        names, blank = uniques.to_numpy(), np.zeros(len(uniques), bool)
    else:
        names = np.array(
            [v.strip() if type(v) is str else _label(v) for v in uniques.tolist()], object
        )
        blank = names == ""
    table.refuse(np.append(blank, True)[codes], f"{column!r} is empty. Give it in every row.")
    return codes, names


def words(table: Table, column: str) -> Array:
    """A column as text in lower case, with "" for an empty cell."""
    codes, uniques = distinct(table, column)
    return np.array([*map(_plain, uniques.tolist()), ""], object)[codes]


def distinct(table: Table, column: str) -> tuple[Ints, pd.Index]:
    """Each row's code, which is -1 for an empty cell, and the cell behind each code."""
    try:
        return pd.factorize(table.frame[column])
    except TypeError:
        nested = table.frame[column].map(lambda cell: not isinstance(cell, Hashable))
        raise table.error(
            int(nested.argmax()), f"{column!r} holds several values where one is needed."
        ) from None


def _values(table: Table, column: str, cells: list[object], codes: Ints) -> Array:
    """The meaning of each distinct cell. `codes` lead an error back to its row."""

    def error(cell: int, complaint: str) -> FileError:
        shown = str(cells[cell]).strip()[:60]
        row = int((codes == cell).argmax())
        return table.error(row, f"{column!r} holds {shown!r}, {complaint}")

    texts = [_plain(cell) for cell in cells]
    missing = np.array([text in _MISSING for text in texts], bool)
    flags = np.array([_FLAGS.get(text, np.nan) for text in texts])
    point, comma = (_numbers(cells, texts, mark) for mark in ".,")
    readings = [flags, comma, point] if table.decimal == "," else [flags, point, comma]
    unread = [np.isnan(reading) & ~missing for reading in readings]
    best = int(np.argmin([rows.sum() for rows in unread]))
    if unread[best].any():
        kind = "a number like the rest of its column" if best else "a number or a flag (true, no)"
        raise error(
            int(unread[best].argmax()),
            f"which is not {kind}. Mend the cell, or match text with == and a word in quotes.",
        )
    if best == 0:
        outcomes = [cell for cell, text in enumerate(texts) if text in OUTCOMES]
        if outcomes and _NAMES_A_MISHAP.search(column) and "pass" not in column.lower():
            raise error(
                outcomes[0],
                "which could mean true or false under such a name. Match the word itself in the "
                f"rule, with == {texts[outcomes[0]]!r}.",
            )
        return flags if missing.any() else flags == 1
    differ = (point != comma) & ~missing
    if table.decimal is None and best == 1 and not unread[2].any() and differ.any():
        raise error(
            int(differ.argmax()),
            "where the mark may be a decimal or a thousands mark. Give decimal='.' or decimal=','.",
        )
    return readings[best]


def _numbers(cells: list[object], texts: list[str], mark: str) -> Floats:
    spelling = str.maketrans(mark + "−", ".-", ".,'’ ".replace(mark, ""))

    def number(cell: object, text: str) -> float:
        if isinstance(cell, float):
            return cell
        return float(text.translate(spelling)) if _NUMBERS[mark].fullmatch(text) else np.nan

    return np.array(list(map(number, cells, texts)))


def _steps(table: Table, column: str) -> Steps:
    cells = table.frame[column]
    table.refuse(
        ~cells.map(_is_sequence).to_numpy(bool), f"{column!r} is not a list, as in other rows."
    )
    lengths = cells.map(len).to_numpy(int)
    if lengths.max() * len(lengths) > MAX_CELLS:
        raise table.error(
            int(lengths.argmax()), f"rows × steps of {column!r} pass the limit of {MAX_CELLS:,}."
        )
    flat = cells[lengths > 0].explode().infer_objects().to_frame()
    steps = Table(table.source, flat, table.place, table.decimal)
    if flat[column].dtype == object:
        nested = flat[column].map(_is_sequence)
        steps.refuse(nested.to_numpy(bool), f"{column!r} has more than one value in a step.")
    values = np.asarray(metric(steps, column)) if len(flat) else np.zeros(0)
    result = Steps(np.zeros((len(lengths), lengths.max()), values.dtype), lengths)
    result.values[result.real] = values
    return result


def _is_sequence(cell: object) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _plain(cell: object) -> str:
    return " ".join(str(cell).split()).lower()


def _label(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if whole else str(value).strip()
