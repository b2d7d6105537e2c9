"""CSV and TSV files, Stable-Baselines3 monitor files among them."""

import csv
import io
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayesval.errors import FileError
from bayesval.rollouts.logs.cells import decimal_mark
from bayesval.rollouts.logs.table import (
    HEAD_ROWS,
    Hints,
    Table,
    below_header,
    check_size,
    find_header,
    header_names,
    key,
)

_SEPARATORS = "\t;|,"
"""The comma is last, as it loses ties: it may be a decimal mark."""


def read_delimited(source: str, data: bytes, hints: Hints) -> Table:
    if b"\0" in data:
        raise FileError(f"{source} is not UTF-8 text, or is damaged. Save it as 'CSV UTF-8'.")
    data = data.removeprefix(BOM_UTF8)
    lines = list(islice(_lines(data), HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines, separator, hints))
    head = _split(lines, separator)
    at, _ = find_header(head, hints.wanted)
    names = header_names(source, head, at, hints)
    if names[-1] and len(names) > max(map(len, filter(None, head[at + 1 :])), default=len(names)):
        raise FileError(
            f"{source}, line {at + 1}: the header has {len(names)} cells, more than any row. "
            "If a row has been fused to it, put the line break back."
        )
    body = _Body(source, data[len("".join(lines[: at + 1]).encode()) :], at + 2, separator, names)
    decimal = hints.decimal or decimal_mark(cell for row in head[at + 1 :] for cell in row)
    return below_header(source, names, body.frame(hints, decimal), body.place, decimal)


@dataclass(frozen=True)
class _Body:
    """What is below the header. pandas reads it; the slower `csv` finds and places damage."""

    source: str
    data: bytes
    first_line: int
    separator: str
    names: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it starts."""
        reader = csv.reader(_lines(self.data), delimiter=self.separator, skipinitialspace=True)
        line = self.first_line
        for row in reader:
            yield line, row
            line = self.first_line + reader.line_num

    def place(self, row: int) -> str:
        return f"line {next(islice(self.rows(), row, None))[0]}"

    def frame(self, hints: Hints, decimal: str | None) -> pd.DataFrame:
        self.check(islice(self.rows(), HEAD_ROWS))
        sample = [row for _, row in islice(self.rows(), HEAD_ROWS)]
        width = max(map(len, [self.names, *sample]))
        breaks = self.data.count(b"\n") or self.data.count(b"\r")
        check_size(self.source, breaks, width)
        try:
            frame: pd.DataFrame = pd.read_csv(
                io.BytesIO(self.data),
                sep=self.separator,
                names=range(width),
                # Among semicolons 1.234 may be a thousand, so it stays text until more is known.
                decimal=decimal or ("," if self.separator == ";" else "."),
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **_column_types(self.names, width, sample, hints),
            )
        except pd.errors.ParserError as error:
            self.check(self.rows())
            raise FileError(f"{self.source} is damaged: {str(error).strip()}") from None
        rows_span_lines = breaks + (not self.data.endswith((b"\n", b"\r"))) > len(frame)
        if width > len(self.names) or rows_span_lines or self.may_have_short_rows(frame):
            self.check(self.rows())
        return frame

    def may_have_short_rows(self, frame: pd.DataFrame) -> bool:
        """pandas pads a short row in silence, so each line's separators are counted."""
        if not frame.iloc[:, -1].hasnans:
            return False
        text = np.frombuffer(self.data, np.uint8)
        ends, separators = np.flatnonzero(text == ord("\n")), text == ord(self.separator)
        if b'"' in self.data:
            separators &= ~np.logical_xor.accumulate(text == ord('"'))
        before = np.searchsorted(np.flatnonzero(separators), np.r_[0, ends, len(text)])
        cells = np.diff(before)[: len(frame)] + 1
        return len(cells) < len(frame) or bool(frame[cells != len(self.names)].count().any())

    def check(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        width = len(self.names)
        named = max((i + 1 for i, name in enumerate(self.names) if name), default=0)
        for line, row in rows:
            text = "".join(row)
            breaks = text.count("\n")
            # A note may span lines, but not with just the separators of that many rows.
            rows_inside = (breaks, breaks - text.endswith("\n"))
            if breaks and text.count(self.separator) in (n * (width - 1) for n in rows_inside):
                fault = "a quote opens here and takes in the rows below. Close or delete it."
            elif len(row) < named and text.strip():
                fault = f"the row has {len(row)} of {named} cells. Complete it, or delete it."
            elif len(row) > width and "".join(row[width:]).strip():
                fault = f"the row has {len(row)} cells, not {named}. Two rows may be fused."
            else:
                continue
            raise FileError(f"{self.source}, line {line}: {fault}")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line on its own, so that a stray quote in a title cannot swallow the header."""
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _fit(lines: list[str], separator: str, hints: Hints) -> tuple[int, int]:
    """How well a separator explains the lines: the names that it finds, then the equal rows."""
    rows = _split(lines, separator)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    at, matches = find_header(rows, hints.wanted)
    return matches, widths[len(rows[at])]


def _column_types(
    names: list[str], width: int, sample: list[list[str]], hints: Hints
) -> dict[str, Any]:
    types: dict[int, str] = {}
    for column, name in enumerate(names):
        cells = {row[column].strip() for row in sample if len(row) > column} - {""}
        few_words = len(cells) < 20 and all(cell[0].isalpha() for cell in cells)
        if key(name) in hints.scenarios:
            # A million whole numbers are far quicker left as numbers.
            types |= {} if all(map(str.isdigit, cells)) else {column: "object"}
        elif key(name) in hints.labels or (cells and few_words):
            types[column] = "category"
    missing = {c: [""] if c in types else ["", "nan", "NaN", "NA"] for c in range(width)}
    return {"dtype": types, "keep_default_na": False, "na_values": missing}
