"""Summaries as plain text, for a repr or a terminal."""

from collections.abc import Iterable
from textwrap import fill

from rich.cells import cell_len

from bayesval.present.summary import Summary, Table, printable
from bayesval.stats.findings import Finding

WIDTH = 100
MAX_ROWS = 20


def as_text(summary: Summary, findings: Iterable[Finding] = ()) -> str:
    lines = [printable(summary.title), paragraph(summary.headline)]
    for table in summary.tables:
        if table.part == "main":
            lines += ["", table_text(table, MAX_ROWS)]
    lines += [paragraph(str(finding), hanging="    ") for finding in findings]
    return "\n".join(lines)


def paragraph(text: str, hanging: str = "  ") -> str:
    return fill(
        printable(text),
        WIDTH,
        initial_indent="  ",
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table_text(table: Table, max_rows: int | None = None) -> str:
    """Columns as wide as their content: a number is never wrapped or cut short."""
    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows[:max_rows])]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [paragraph(table.caption)] if table.caption else []
    for row in rows:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        lines.append(("  " + "  ".join(cells)).rstrip())
    if hidden := len(table.rows) - len(table.rows[:max_rows]):
        lines.append(f"  ... and {hidden:,} more")
    return "\n".join(lines)
