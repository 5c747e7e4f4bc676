"""Builds the rows of table outputs, and writes them as CSV or TSV with formulas escaped."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TextIO

from corrkg_jax.io.records import (
    ABSENT_PHRASES_COLUMN,
    PRESENT_PHRASES_COLUMN,
    InputEntry,
    OutputRecord,
    SheetLocation,
    SourceFile,
    TableRow,
    convert_to_text,
)
from corrkg_jax.io.streams import get_suffix

_FORMULA_PATTERN = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER_PATTERN = re.compile(r"[+-]?[$\u20ac\u00a3]?(?:\d[\d.,\u00a0\u202f ]*|[.,]\d+)(?:[eE][+-]?\d+)?\s?[%\u20ac]?|-")
_TERM_COLUMNS = ("text", "score", "count", "documents")

_ColumnId = tuple[str, int]
"""A column's name and the number of earlier columns with the same name."""


@lru_cache(maxsize=64)
def _list_column_ids(header: tuple[str, ...]) -> list[_ColumnId]:
    counter_by_name: dict[str, Iterator[int]] = defaultdict(count)
    return [(name, next(counter_by_name[name])) for name in header]


def _choose_editable_suffix(files: set[SourceFile | None], delimiter_by_header: dict[tuple[str, ...], str]) -> str:
    """A second header means that rows were realigned, so that appended cells would not form columns."""
    if len(files) > 1 or len(delimiter_by_header) != 1 or not (file := next(iter(files))):
        return ""
    if (suffix := get_suffix(file.path)) in (".csv", ".tsv"):
        return suffix
    return ".tsv" if "\t" in delimiter_by_header.values() else ".csv"


class TableLayout(NamedTuple):
    """The properties of the input that determine the layout of a table output.

    Attributes:
        input_columns: The union of the inputs' columns, or none unless all inputs are tables.
        delimiter: The delimiter of CSV output: a semicolon if an input uses one.
        document_count: The number of input documents.
        sheet: The worksheet, if all documents are distinct rows of one.
        has_absent_column: Whether the output has a column for absent phrases.
        editable_suffix: ".csv" or ".tsv" if the input is one such file, to which the new columns can be appended.
    """

    input_columns: tuple[_ColumnId, ...]
    delimiter: str
    document_count: int
    sheet: SheetLocation | None
    has_absent_column: bool = True
    editable_suffix: str = ""

    @classmethod
    def from_entries(cls, entries: Iterable[InputEntry], has_absent_column: bool = True) -> "TableLayout":
        delimiter_by_header: dict[tuple[str, ...], str] = {}
        sheets: set[SheetLocation | None] = set()
        files: set[SourceFile | None] = set()
        sheet_row_numbers = set()
        document_count = 0
        has_only_tables = True
        for entry in entries:
            document_count += 1
            if (row := entry.row) is None:
                has_only_tables = False
                continue
            delimiter_by_header.setdefault(row.header, row.delimiter)
            sheets.add(row.sheet)
            files.add(row.text.file if row.text else None)
            if row.sheet:
                sheet_row_numbers.add(row.row_number)
        delimiter = ";" if ";" in delimiter_by_header.values() else ","
        if not has_only_tables:
            return cls((), delimiter, document_count, None, has_absent_column)
        columns = dict.fromkeys(column for header in delimiter_by_header for column in _list_column_ids(header))
        is_single_sheet = len(sheets) == 1 and len(sheet_row_numbers) == document_count
        sheet = sheets.pop() if is_single_sheet else None
        editable_suffix = _choose_editable_suffix(files, delimiter_by_header)
        return cls(tuple(columns), delimiter, document_count, sheet, has_absent_column, editable_suffix)

    def arrange_cells(self, row: TableRow) -> list[Any]:
        """Return the cells of `row` in the order of `input_columns`, with None for the columns that it lacks."""
        cell_by_column = dict(zip(_list_column_ids(row.header), row.cells, strict=True))
        return [cell_by_column.get(column) for column in self.input_columns]


def escape_formula(cell: Any) -> str:
    """Return the text of `cell`, prefixed with an apostrophe if a spreadsheet would evaluate it as a formula."""
    text = convert_to_text(cell)
    return f"'{text}" if _FORMULA_PATTERN.match(text) and not _NUMBER_PATTERN.fullmatch(text) else text


def _choose_phrase_column_names(input_names: Sequence[str]) -> list[str]:
    """Return the names of the present and absent phrase columns, suffixed with _2, _3, ... if the input has them."""
    base_names = names = [PRESENT_PHRASES_COLUMN, ABSENT_PHRASES_COLUMN]
    run_number = 1
    known_names = set(input_names)
    while not known_names.isdisjoint(names):
        run_number += 1
        names = [f"{name}_{run_number}" for name in base_names]
    return names


def _join_phrases(record: OutputRecord, is_present: bool) -> str:
    phrases = (phrase for phrase in record["keyphrases"] if phrase["present"] == is_present)
    return "; ".join(escape_formula(phrase["text"]) for phrase in phrases)


def build_prediction_rows(
    records: Iterable[OutputRecord], entries: Iterable[InputEntry], layout: TableLayout
) -> Iterator[list[Any]]:
    """Yield the header and one row per document. Present and absent phrases have separate columns."""
    input_names = [name for name, _ in layout.input_columns]
    present_name, absent_name = _choose_phrase_column_names(input_names)
    header = [*input_names, present_name] if input_names else ["id", "title", "keyphrases", "warnings"]
    yield [*header, absent_name] if layout.has_absent_column else header
    for record, entry in zip(records, entries, strict=True):
        present_phrases = _join_phrases(record, is_present=True)
        if input_names and entry.row:
            cells = [*layout.arrange_cells(entry.row), present_phrases]
        else:
            cells = [entry.document.id, entry.document.title, present_phrases, " ".join(record.get("warnings", ()))]
        yield [*cells, _join_phrases(record, is_present=False)] if layout.has_absent_column else cells


def build_term_rows(terms: Sequence[OutputRecord]) -> Iterator[list[Any]]:
    """Yield the header and one row per term."""
    header = [*_TERM_COLUMNS, "uri"] if any("uri" in term for term in terms) else list(_TERM_COLUMNS)
    yield header
    for term in terms:
        yield [term.get(name) for name in header]


def write_delimited_rows(file: TextIO, rows: Iterable[Sequence[Any]], delimiter: str) -> None:
    file.write("\ufeff")  # Excel recognizes UTF-8 only by its byte-order mark.
    csv.writer(file, delimiter=delimiter).writerows([escape_formula(cell) for cell in row] for row in rows)
