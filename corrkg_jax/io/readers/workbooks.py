"""Reads the cells of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.safe_xml import check_office_archive
from corrkg_jax.io.streams import open_binary

_ESCAPE_PATTERN = re.compile(r"_x(000[9AD]|005F)_")


@contextmanager
def _open_worksheets(path: Path, use_saved_values: bool) -> Iterator[list[Any]]:
    import openpyxl

    try:
        check_office_archive(path)
        with (
            warnings.catch_warnings(action="ignore"),
            open_binary(path) as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=use_saved_values)) as workbook,
        ):
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs declare dimensions that exclude rows.
            yield workbook.worksheets
    except InputError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl raise unrelated exception types.
        raise InputError(f"{path} can't be read as a workbook: {error}.") from error


def _unescape_cell(value: Any) -> Any:
    """Decode Excel's escapes, such as _x000D_ for a carriage return, and normalize the line endings."""
    if isinstance(value, str) and "_x" in value:
        text = _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), value)
        return re.sub("\r\n?", "\n", text)
    return value


def _convert_row(values: tuple[Any, ...]) -> list[Any]:
    """Return the cells up to the last value. A row extends to its last formatted cell, which may be far beyond."""
    length = len(values)
    while length and values[length - 1] is None:
        length -= 1
    return list(map(_unescape_cell, values[:length]))


def read_worksheets(path: Path, sheet_title: str | None) -> dict[str, list[list[Any]]]:
    """Return the rows of the sheet `sheet_title`, or of all sheets, by title. A formula yields its saved value."""
    with _open_worksheets(path, use_saved_values=True) as sheets:
        return {
            sheet.title: list(map(_convert_row, sheet.values)) for sheet in sheets if sheet_title in (None, sheet.title)
        }


def find_formula_cells(path: Path, sheet_title: str) -> set[tuple[int, int]]:
    """Return the row number (from 1) and the column index (from 0) of each formula in a sheet."""
    with _open_worksheets(path, use_saved_values=False) as sheets:
        cells = (cell for sheet in sheets if sheet.title == sheet_title for row in sheet.rows for cell in row)
        return {(cell.row, cell.column - 1) for cell in cells if cell.data_type == "f"}
