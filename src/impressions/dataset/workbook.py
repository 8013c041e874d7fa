"""The cells of an .xlsx file, as text."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl

from impressions.runtime.errors import UserError


def sheets(path: Path, largest_bytes: float) -> Iterator[tuple[str, list[list[str]]]]:
    """Each visible sheet's name and rows. A merged cell counts in every row that it spans."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > largest_bytes:
                raise UserError(f"{path} unpacks to more than the limit for a table, {largest_bytes / 1e6:.0f} MB.")
        with warnings.catch_warnings(action="ignore"):  # about styles and validations, which we do not read
            values, formulas = (openpyxl.load_workbook(path, data_only=only) for only in (True, False))
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UserError(f"{path} is not a readable .xlsx file ({error}). Save it again, with no password.") from None
    for sheet in (sheet for sheet in values.worksheets if sheet.sheet_state == "visible"):
        rows = [
            [_text(path, cell, formulas[sheet.title][cell.coordinate]) for cell in row] for row in sheet.iter_rows()
        ]
        for span in sheet.merged_cells.ranges:
            for row in rows[span.min_row : span.max_row]:
                row[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
        yield sheet.title, rows


def _text(path: Path, cell: Any, written: Any) -> str:
    if cell.value is None and written.data_type == "f" and cell.data_type == "n":
        raise UserError(f"{path}, cell {cell.coordinate}: its formula has no stored result. Open the file and save it.")
    return "" if cell.value is None else str(cell.value)
