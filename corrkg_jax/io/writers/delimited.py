"""Appends the phrase columns to the rows of a CSV or TSV file, by insertion."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee

from corrkg_jax.io.records import InputEntry, OutputRecord, RowText
from corrkg_jax.io.streams import BYTE_ORDER_MARK
from corrkg_jax.io.writers.editing import Edit, EditedRecord
from corrkg_jax.io.writers.tables import TableLayout, build_prediction_rows, escape_formula

_ACTIVE_FORMULA_PATTERN = re.compile(r"\s*+(?:[=@]|[+-](?s:.*?)(?:\||[A-Za-z]\())")
"""An input cell that can call a function or a program. Others, such as "+44 20" and "-0.5 (0.1)", are left alone."""
_CELL_PREFIX_PATTERN = re.compile(f"{BYTE_ORDER_MARK}? *")


def _locate_cells(row: RowText, delimiter: str) -> Iterator[tuple[int, int]]:
    """Yield the offset in `row.text` of each cell's content, and that of the cell's end."""
    offset = 0
    for cell in row.cells:
        if not cell.startswith(" "):
            offset = _CELL_PREFIX_PATTERN.match(row.text, offset).end()  # type: ignore[union-attr]
        quoted_cell = '"{}"'.format(cell.replace('"', '""'))
        if row.text.startswith(quoted_cell, offset):
            start, end = offset + 1, offset + len(quoted_cell)
        elif row.text.startswith(cell, offset):
            start, end = offset, offset + len(cell)
        else:  # A quoted cell with unescaped quotes.
            start, end = offset + 1, row.text.find(f'"{delimiter}', offset + 1 + len(cell)) + 1 or len(row.text)
        yield start, end
        offset = end + 1


def _format_cells(cells: Sequence[str], delimiter: str) -> str:
    """Return `cells`, each preceded by `delimiter`."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerow(["", *map(escape_formula, cells)])
    return buffer.getvalue().removesuffix("\n")


def _edit_row(row: RowText, column_count: int, new_cells: Sequence[str], delimiter: str) -> EditedRecord:
    """Insert `new_cells` after the first `column_count` cells of `row`, and escape its active formulas."""
    formula_indices = [index for index, cell in enumerate(row.cells) if _ACTIVE_FORMULA_PATTERN.match(cell)]
    has_trailing_cells = len(row.cells) > column_count
    cell_spans = list(_locate_cells(row, delimiter)) if formula_indices or has_trailing_cells else []
    edits = [Edit(row.start + cell_spans[index][0], "'") for index in formula_indices]
    end = cell_spans[column_count - 1][1] if has_trailing_cells else len(row.text)
    padding = [""] * (column_count - len(row.cells))
    return EditedRecord(row.file, [*edits, Edit(row.start + end, _format_cells([*padding, *new_cells], delimiter))])


def build_row_edits(
    records: Iterable[OutputRecord], entries: Iterable[InputEntry], layout: TableLayout
) -> Iterator[EditedRecord]:
    """Yield the edits of the header and of each row. `layout` must have an `editable_suffix`."""
    entries, entries_copy = tee(entries)
    column_count = len(layout.input_columns)
    new_rows = (row[column_count:] for row in build_prediction_rows(records, entries, layout))
    new_names = next(new_rows)
    for index, (new_cells, entry) in enumerate(zip(new_rows, entries_copy, strict=True)):
        assert entry.row and entry.row.text and entry.row.header_text
        if index == 0:
            header = entry.row.header_text
            yield _edit_row(header, len(header.cells), new_names, entry.row.delimiter)
        yield _edit_row(entry.row.text, column_count, new_cells, entry.row.delimiter)
