"""A result in words and tables. The repr, notebook view, terminal and report are made from it.

Every string here is plain text: each medium does its own escaping.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from xarray import DataTree

type Part = Literal["main", "why", "diagnostics"]
"""The report files "why" and "diagnostics" under their own headings; a repr shows only "main"."""


@dataclass(frozen=True)
class Table:
    """Cells are already formatted, with `present.numbers`. The first column names the row."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    part: Part = "main"

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], caption: str = "") -> "Table":
        """From a mapping per row. A column that is empty throughout is left out."""
        columns = [column for column in rows[0] if any(row[column] for row in rows)]
        return cls(columns, [[row[column] for column in columns] for row in rows], caption)

    @property
    def width(self) -> int:
        """About how many characters wide it is, with only its headings wrapped."""
        words = [max(column.split(), key=len, default="") for column in self.columns]
        return sum(max(map(len, cells)) + 2 for cells in zip(words, *self.rows, strict=True))


@dataclass(frozen=True)
class FigureNote:
    """A plot for the report, and one sentence, made from the numbers, on what it shows."""

    kind: str
    reading: str
    part: Part = "main"


@dataclass(frozen=True)
class Summary:
    """`title` names the question and policy; `headline` answers it. Findings are added for you."""

    title: str
    headline: str
    tables: Sequence[Table] = ()
    figures: Sequence[FigureNote] = ()


def summary_of(data: DataTree) -> Summary:
    module = import_module(f"bayesval.present.summaries.{data.attrs['kind']}")
    summary: Summary = module.summarise(data)
    return summary


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that no medium obeys them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
