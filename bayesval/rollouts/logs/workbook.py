"""Excel workbooks."""

import io
import warnings
from zipfile import BadZipFile, ZipFile

import pandas as pd

from bayesval.errors import FileError, unknown_name
from bayesval.rollouts.logs.cells import decimal_mark
from bayesval.rollouts.logs.table import (
    HEAD_ROWS,
    MAX_BYTES,
    Hints,
    Table,
    below_header,
    check_size,
    find_header,
    header_names,
)


def read_workbook(source: str, data: bytes, hints: Hints) -> Table:
    sheets = {name: cells for name, cells in _sheets(source, data, hints).items() if cells.size}
    heads = {
        name: cells.head(HEAD_ROWS).fillna("").astype(str).to_numpy().tolist()
        for name, cells in sheets.items()
    }
    headers = {name: find_header(head, hints.wanted) for name, head in heads.items()}
    most = max((matches for _, matches in headers.values()), default=0)
    fitting = [name for name, (_, matches) in headers.items() if matches == most]
    if not fitting:
        raise FileError(f"{source} is empty.")
    if len(fitting) > 1:
        raise FileError(
            f"{source} has {len(fitting)} sheets that could hold the trials: "
            f"{', '.join(map(repr, fitting[:12]))}. Choose one with sheet=."
        )
    (sheet,) = fitting
    at, _ = headers[sheet]
    body = sheets[sheet].iloc[at + 1 :]
    typed = (cell for cell in body.head(HEAD_ROWS).to_numpy().flat if isinstance(cell, str))
    return below_header(
        source,
        header_names(source, heads[sheet], at, hints),
        body.infer_objects(),
        lambda row: f"row {row + 1}",
        hints.decimal or decimal_mark(typed),
    )


def _sheets(source: str, data: bytes, hints: Hints) -> dict[str, pd.DataFrame]:
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise FileError(f"{source} unpacks to more than the limit of 1 GiB.")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
            pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as book,
        ):
            names = [str(name) for name in book.sheet_names]
            if hints.sheet is not None and hints.sheet not in names:
                raise FileError(f"{source}: {unknown_name('sheet', hints.sheet, names)}")
            chosen = names if hints.sheet is None else [hints.sheet]
            for sheet in (book.book[name] for name in chosen):
                check_size(source, sheet.max_row or 0, sheet.max_column or 0)
            return pd.read_excel(
                book, chosen, header=None, dtype=object, keep_default_na=False, na_values=[""]
            )
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise FileError(f"{source} is not a sound xlsx file ({error}). Save it again.") from None
