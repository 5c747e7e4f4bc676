"""Reads CSV, TSV and xlsx. The header is located by its column names, so other rows may precede it."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.delimited import (
    FIELD_SIZE_OVERRIDE,
    LocatedRow,
    LocatedRows,
    has_one_row_per_line,
    read_quoted_rows,
    read_tab_separated_lines,
)
from corrkg_jax.io.readers.row_alignment import RowAligner
from corrkg_jax.io.readers.workbooks import find_formula_cells, read_worksheets
from corrkg_jax.io.records import ReadOptions, Record, SheetLocation, TableRow, convert_to_text, normalize_column_name
from corrkg_jax.io.streams import get_suffix, open_text

_DELIMITERS = ",;\t|"
_DELIMITER_SAMPLE_CHARACTERS = 2**20
_HEADER_SEARCH_ROWS = 30
_MAX_COLUMN_NAME_CHARACTERS = 80
_MAX_REPEATED_NAME_CHARACTERS = 30
_ALIGNMENT_SAMPLE_ROWS = 200
_QUOTED_TEXT_PATTERN = re.compile(r'"[^"]*"')
_NUMBER_OR_SENTENCE_PATTERN = re.compile(r"[\d.,]+|(?:\S+ ){3}.*\.")
_UNSAVED_FORMULA_WARNING = (
    "is a formula without a saved value, so it is read as empty. Open the workbook and save it again."
)


class Table(NamedTuple):
    rows: LocatedRows
    header_index: int | None
    """None if no row contains a known column name."""
    delimiter: str = ","
    sheet_title: str | None = None


def _is_nonempty(cell: Any) -> bool:
    return bool(convert_to_text(cell).strip())


def _find_header(rows: Sequence[list[Any]], known_keys: Collection[str]) -> tuple[int, int | None]:
    """Return the number of `known_keys` in the header, and its row index.

    The first row with a known key is the header, unless a later row has more of them and either the first has fewer
    cells than the rows below, as a caption does, or known keys are the majority of the later row.
    """
    text_rows = [[text for cell in row if (text := convert_to_text(cell).strip())] for row in rows]
    header_match_count = 0
    header_index = None
    for row_index, cells in enumerate(text_rows):
        cell_keys = {normalize_column_name(cell[:_MAX_COLUMN_NAME_CHARACTERS]) for cell in cells}
        match_count = len(cell_keys.intersection(known_keys))
        if match_count <= header_match_count:
            continue
        median_width = median_low(len(row) for row in text_rows[row_index:] if row)
        has_data = any(map(_NUMBER_OR_SENTENCE_PATTERN.fullmatch, cells))
        is_mostly_known_keys = 2 * match_count > len(cells) and not has_data
        if header_index is None or len(text_rows[header_index]) < median_width or is_mostly_known_keys:
            header_match_count, header_index = match_count, row_index
    return header_match_count, header_index


def _detect_delimiter(path: Path, encoding: str | None, known_keys: Collection[str]) -> str:
    """Return the delimiter that yields the best header or, without a header, the one that splits the most rows."""
    with open_text(path, encoding) as file:
        sample_lines = file.read(_DELIMITER_SAMPLE_CHARACTERS).split("\n")
    default_delimiter = "\t" if get_suffix(path) == ".tsv" else ","

    def score_delimiter(delimiter: str) -> tuple[int, int, bool]:
        with FIELD_SIZE_OVERRIDE:
            rows = list(islice(csv.reader(sample_lines, delimiter=delimiter), _HEADER_SEARCH_ROWS))
        match_count, header_index = _find_header(rows, known_keys)
        split_count = sum(len(row) > 1 for row in rows) if header_index is None else len(rows[header_index])
        return match_count, split_count, delimiter == default_delimiter

    return max(_DELIMITERS, key=score_delimiter)


def _open_delimited_table(path: Path, encoding: str | None, known_keys: Collection[str]) -> Table:
    delimiter = _detect_delimiter(path, encoding, known_keys)
    if delimiter == "\t" and has_one_row_per_line(path, encoding):
        rows = read_tab_separated_lines(path, encoding)
    else:
        rows = read_quoted_rows(path, encoding, delimiter)
    first_rows = list(islice(rows, _HEADER_SEARCH_ROWS))
    _, header_index = _find_header([row.cells for row in first_rows], known_keys)
    return Table(chain(first_rows, rows), header_index, delimiter)


def _open_worksheet_table(path: Path, sheet_title: str | None, known_keys: Collection[str]) -> Table:
    if not (rows_by_title := read_worksheets(path, sheet_title)):
        raise InputError(f"{path} has no sheet {sheet_title!r}.")
    header_index_by_title = {
        title: _find_header(rows[:_HEADER_SEARCH_ROWS], known_keys)[1] for title, rows in rows_by_title.items()
    }
    table_titles = [title for title, index in header_index_by_title.items() if index is not None]
    if len(table_titles) > 1:
        raise InputError(f"{path} has several sheets with a table: {', '.join(table_titles)}. Choose with --sheet.")
    title = table_titles[0] if table_titles else next(iter(rows_by_title))
    rows = rows_by_title[title]
    # All rows are padded to the widest, so a cell beside the table gets an unnamed column.
    column_count = max(map(len, rows), default=0)
    located_rows = (
        LocatedRow(f"{path}, row {row_number}", _resize_row(row, column_count))
        for row_number, row in enumerate(rows, 1)
    )
    return Table(located_rows, header_index_by_title[title], sheet_title=title)


def _resize_row(cells: list[Any], column_count: int) -> list[Any]:
    return (cells + [None] * column_count)[:column_count]


def open_table(path: Path, options: ReadOptions, known_keys: Collection[str]) -> Table:
    """Open a workbook or a delimited file, and locate the header by `known_keys`, the normalized column names."""
    if (options.format or get_suffix(path)[1:]) == "xlsx":
        return _open_worksheet_table(path, options.sheet, known_keys)
    return _open_delimited_table(path, options.encoding, known_keys)


def _find_role_columns(header: Sequence[str], options: ReadOptions, location: str) -> dict[str, int]:
    """Return the column index of each role that `header` has."""
    keys = [normalize_column_name(name) for name in header]
    column_by_role = {role: keys.index(matches[0]) for role, matches in options.match_roles(keys).items() if matches}
    for column in column_by_role.values():
        if header[column] and keys.count(keys[column]) > 1:
            raise InputError(f"{location} has more than one column {header[column]!r}. Rename all but the one to read.")
    return column_by_role


def _convert_to_key(cell: Any) -> str:
    """Return the key that `cell` would have as a column name, or "" if it cannot be one."""
    return normalize_column_name(cell) if isinstance(cell, str) and len(cell) <= _MAX_REPEATED_NAME_CHARACTERS else ""


def _has_row_names(header: Sequence[str], rows: Sequence[LocatedRow], text_columns: Collection[int]) -> bool:
    """Return True if each row starts with a number that has no header cell, as R's `write.table` writes it."""
    if not rows or not all(len(row.cells) == len(header) + 1 and row.cells[0].isdecimal() for row in rows):
        return False
    first_text = rows[0].text.text if rows[0].text else ""
    is_quoted_by_r = first_text.startswith('"') and not first_text.endswith(tuple(_DELIMITERS))
    return is_quoted_by_r or (0 in text_columns and rows[0].cells[0] == "1")


def _has_unquoted_prose_delimiter(row: LocatedRow, delimiter: str) -> bool:
    """Return True if a delimiter outside quotes is followed by a space, as a comma inside a sentence is."""
    return bool(row.text) and f"{delimiter} " in _QUOTED_TEXT_PATTERN.sub('""', row.text.text)  # type: ignore[union-attr]


class _RowFitter:
    """Gives each row of a table the columns of its header, or rejects it."""

    def __init__(
        self, header_row: LocatedRow, sample_rows: Sequence[LocatedRow], delimiter: str, options: ReadOptions
    ) -> None:
        self._header_row = header_row
        self._sample_rows = sample_rows
        self._delimiter = delimiter
        self._known_keys = options.collect_known_keys()
        self._set_header([convert_to_text(cell).strip() for cell in header_row.cells], options)
        if _has_row_names(self.header, sample_rows, self.text_columns):
            self._set_header(["", *self.header], options)

    def _set_header(self, names: Sequence[str], options: ReadOptions) -> None:
        self.header = tuple(names)
        self._column_by_role = _find_role_columns(names, options, self._header_row.location)
        self.text_columns = [column for role, column in self._column_by_role.items() if role in ("title", "abstract")]

    @cached_property
    def _aligner(self) -> RowAligner:
        return RowAligner([row.cells for row in self._sample_rows], len(self.header), self._delimiter)

    def _has_text_column_name(self, cells: list[Any]) -> bool:
        for column in self.text_columns:
            if self.header[column] in cells or (
                column < len(cells) and _convert_to_key(cells[column]) in self._known_keys
            ):
                return True
        return False

    def is_repeated_header(self, row: LocatedRow) -> bool:
        """Concatenated exports repeat their header. A header with other columns is an error."""
        if not self._has_text_column_name(row.cells):
            return False
        keys, header_keys = (list(map(_convert_to_key, cells)) for cells in (row.cells, self._header_row.cells))
        if keys == header_keys[: max(len(keys), 2)]:  # The first header may have gained the phrase columns.
            return True
        if len(set(filter(None, header_keys)).intersection(keys)) > 1:
            raise InputError(f"{row.location} is the header of a table with other columns. Pass it as a separate file.")
        return False

    def fit_cells(self, row: LocatedRow) -> list[Any]:
        """Return one cell for each column, followed by any extra cells that are not empty."""
        column_count = len(self.header)
        if len(row.cells) == column_count:
            return row.cells
        if len(row.cells) < column_count or self._has_trailing_delimiters(row):
            return _resize_row(row.cells, column_count)
        if aligned_cells := self._aligner.align_row(row.cells, self._column_by_role.values()):
            return aligned_cells
        raise InputError(
            f"{row.location} has more cells than the header's {column_count}. Check for an unquoted text that "
            f"contains {self._delimiter!r}."
        )

    def _has_trailing_delimiters(self, row: LocatedRow) -> bool:
        """An empty extra cell may also be an empty last column, shifted by a delimiter inside an unquoted text."""
        if any(map(_is_nonempty, row.cells[len(self.header) :])):
            return False
        if (
            self._delimiter != "\t"
            and self._header_has_no_spaces
            and _has_unquoted_prose_delimiter(row, self._delimiter)
        ):
            return False
        return self._aligner.has_trailing_extra_cells(row.cells)

    @cached_property
    def _header_has_no_spaces(self) -> bool:
        return not _has_unquoted_prose_delimiter(self._header_row, self._delimiter)


def read_table(path: Path, options: ReadOptions) -> Iterator[Record]:
    table = open_table(path, options, options.collect_known_keys())
    numbered_rows = islice(enumerate(table.rows, 1), table.header_index, None)
    rows = ((row_number, row) for row_number, row in numbered_rows if any(map(_is_nonempty, row.cells)))
    header_row_number, header_row = next(rows, (0, LocatedRow("", [])))
    sample_rows = list(islice(rows, _ALIGNMENT_SAMPLE_ROWS))
    fitter = _RowFitter(header_row, [row for _, row in sample_rows], table.delimiter, options)
    header = fitter.header
    sheet = SheetLocation(path, table.sheet_title, header_row_number) if table.sheet_title else None
    get_formula_cells = cache(lambda: find_formula_cells(path, table.sheet_title or ""))  # It is rarely needed.

    for row_number, row in chain(sample_rows, rows):
        if fitter.is_repeated_header(row):
            continue
        cells = fitter.fit_cells(row)
        warnings: tuple[str, ...] = ()
        if sheet:
            warnings = tuple(
                f"{row.location}: {header[column]!r} {_UNSAVED_FORMULA_WARNING}"
                for column in fitter.text_columns
                if cells[column] is None and (row_number, column) in get_formula_cells()
            )
        fields = dict(zip(header, map(str.strip, map(convert_to_text, cells)), strict=False))
        padded_header = header + ("",) * (len(cells) - len(header))
        source = TableRow(padded_header, tuple(cells), table.delimiter, sheet, row_number, row.text, header_row.text)
        yield Record(fields, row.location, source, warnings=warnings)
