"""Splits CSV and TSV files into rows, and tolerates the invalid quoting of some exports."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import RowText, SourceFile
from corrkg_jax.io.streams import BYTE_ORDER_MARK, MAX_RECORD_CHARACTERS, read_lines
from corrkg_jax.overrides import TemporaryOverride


class LocatedRow(NamedTuple):
    location: str
    cells: list[Any]
    text: RowText | None = None
    """None in a workbook."""


LocatedRows = Iterator[LocatedRow]

FIELD_SIZE_OVERRIDE = TemporaryOverride(csv.field_size_limit, csv.field_size_limit, MAX_RECORD_CHARACTERS)

_QUOTED_CELL_PATTERN = re.compile('"(?:[^"]|"")*+"')


def _split_line_leniently(line: str, delimiter: str) -> list[str]:
    """Split `line` so that a quoted cell ends only at a quote before `delimiter`, and may contain unescaped quotes."""
    line = line.rstrip("\n") + delimiter
    last_closing_offset = line.rfind(f'"{delimiter}')
    cells = []
    start = 0
    while start < len(line):
        is_quoted = line[start] == '"' and start < last_closing_offset
        end = line.index(f'"{delimiter}', start + 1) + 1 if is_quoted else line.index(delimiter, start)
        cells.append(line[start + 1 : end - 1].replace('""', '"') if is_quoted else line[start:end])
        start = end + 1
    return cells


def read_quoted_rows(path: Path, encoding: str | None, delimiter: str) -> LocatedRows:
    """Parse `path` as CSV. A one-line row with invalid quoting is accepted if it splits into the table's width."""
    file = SourceFile(path, encoding)
    row_lines: list[str] = []

    def track_lines() -> Iterator[str]:
        for line in read_lines(path, encoding):
            row_lines.append(line)
            yield line.removeprefix(BYTE_ORDER_MARK)  # Each of several concatenated files may have one.

    reader = csv.reader(track_lines(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    line_number = 1
    row_start = column_count = 0
    while True:
        try:
            with FIELD_SIZE_OVERRIDE:
                cells = next(reader, None)
            if cells is None:
                return
        except csv.Error as error:
            cells = _split_line_leniently(row_lines[0], delimiter) if len(row_lines) == 1 else []
            if not cells or len(cells) != column_count or row_lines[0].count('"') < 2:
                raise InputError(
                    f"{path}, line {line_number} can't be split into cells ({error}). Check its quotes."
                ) from error
        is_code_fence = len(cells) == 1 and cells[0].startswith("```")  # In a table copied from Markdown.
        text = "".join(row_lines)
        row_text = RowText(file, row_start, text.removesuffix("\n"), cells)
        yield LocatedRow(f"{path}, line {line_number}", [] if is_code_fence else cells, row_text)
        row_lines.clear()
        row_start += len(text)
        line_number = reader.line_num + 1
        column_count = max(column_count, len(cells))


def read_tab_separated_lines(path: Path, encoding: str | None) -> LocatedRows:
    """Parse each line as one row. A quote is a literal character unless it correctly encloses its cell."""
    file = SourceFile(path, encoding)
    row_start = 0
    for line_number, line in enumerate(read_lines(path, encoding), 1):
        text = line.removesuffix("\n")
        cells = text.removeprefix(BYTE_ORDER_MARK).split("\t")
        if '"' in text:
            cells = [cell[1:-1].replace('""', '"') if _QUOTED_CELL_PATTERN.fullmatch(cell) else cell for cell in cells]
        yield LocatedRow(f"{path}, line {line_number}", cells, RowText(file, row_start, text, cells))
        row_start += len(line)


def has_one_row_per_line(path: Path, encoding: str | None) -> bool:
    """Return True for a database's TSV, which has unescaped quotes, and False for a spreadsheet's quoted TSV."""
    tab_counts = (line.count("\t") for line in read_lines(path, encoding) if line.strip())
    table_tab_counts = dropwhile(lambda count: count == 0, tab_counts)
    if len(set(table_tab_counts)) == 1:
        return True
    try:
        deque(read_quoted_rows(path, encoding, "\t"), maxlen=0)
    except InputError:
        return True
    return False
