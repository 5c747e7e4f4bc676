"""Writes a new xlsx workbook, or appends columns to a copy of an existing one."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import SheetLocation
from corrkg_jax.io.streams import open_binary

_MAX_CELL_CHARACTERS = 32_767
_MAX_COLUMN_COUNT = 16_384
_MAX_INTEGER_DIGITS = 15
_ILLEGAL_XML_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _format_cell_text(value: object, row_number: int) -> str:
    text = _ILLEGAL_XML_CHARACTER_PATTERN.sub(" ", str(value))
    if len(text) > _MAX_CELL_CHARACTERS:
        raise InputError(
            f"Row {row_number} has a text longer than a workbook's cell limit of {_MAX_CELL_CHARACTERS:,} characters. "
            "Write a .csv instead."
        )
    return text


def _has_native_cell_type(value: Any) -> bool:
    """Return True for None, numbers and times, except long integers and time zones, which xlsx cannot store."""
    if isinstance(value, int) and abs(value) >= 10**_MAX_INTEGER_DIGITS:
        return False
    is_number_or_time = isinstance(value, int | float | date | time | timedelta)
    return value is None or (is_number_or_time and not getattr(value, "tzinfo", None))


def write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl import Workbook

    workbook = Workbook()
    for row_number, row in enumerate(rows, 1):
        for column_number, value in enumerate(row, 1):
            if _has_native_cell_type(value):
                workbook.active.cell(row_number, column_number, value)
            else:
                cell = workbook.active.cell(row_number, column_number, _format_cell_text(value, row_number))
                cell.data_type = "s"  # Otherwise openpyxl stores a text that starts with "=" as a formula.
    workbook.save(path)


def _parse_member(archive: ZipFile, member_name: str) -> Any:
    from lxml import etree

    return etree.fromstring(archive.read(member_name), etree.XMLParser(resolve_entities=False))


def _resolve_relationship(archive: ZipFile, source_member: str, attribute: str, value_suffix: str) -> str:
    """Return the member that `source_member` links to by the relationship whose `attribute` ends in `value_suffix`."""
    directory, file_name = posixpath.split(source_member)
    relationships = _parse_member(archive, posixpath.join(directory, "_rels", f"{file_name}.rels"))
    relationship = next(element for element in relationships if element.get(attribute).endswith(value_suffix))
    return posixpath.normpath(posixpath.join(directory, relationship.get("Target"))).lstrip("/")


def _find_sheet_member(archive: ZipFile, sheet_title: str) -> str:
    workbook_member = _resolve_relationship(archive, "", "Type", "/officeDocument")
    sheet_elements = _parse_member(archive, workbook_member).iter("{*}sheet")
    sheet_element = next(element for element in sheet_elements if element.get("name") == sheet_title)
    relationship_id = next(value for name, value in sheet_element.items() if name.endswith("}id"))
    return _resolve_relationship(archive, workbook_member, "Id", relationship_id)


def _number_elements(elements: Iterable[Any], parse_reference: Callable[[str], int]) -> dict[int, Any]:
    """Return rows or cells by their number. One without the reference `r` follows the previous one."""
    element_by_number = {}
    number = 0
    for element in elements:
        number = parse_reference(element.get("r")) if element.get("r") else number + 1
        element_by_number[number] = element
    return element_by_number


def _number_cells(row: Any) -> dict[int, Any]:
    from openpyxl.utils.cell import coordinate_to_tuple

    return _number_elements(row.iterfind("{*}c"), lambda coordinate: coordinate_to_tuple(coordinate)[1])


def _find_last_used_column(worksheet: Any, rows: Iterable[Any], edited_row_numbers: Collection[int]) -> int:
    """Return the last column with a value, or with a merged range in an edited row. Formatting does not count."""
    from openpyxl.utils.cell import range_boundaries

    used_columns = {number for row in rows for number, cell in _number_cells(row).items() if len(cell)}
    first_edited_row, last_edited_row = min(edited_row_numbers), max(edited_row_numbers)
    for merged_range in worksheet.iter("{*}mergeCell"):
        _, first_row, last_column, last_row = range_boundaries(merged_range.get("ref"))
        if first_row <= last_edited_row and last_row >= first_edited_row:
            used_columns.add(last_column)
    return max(used_columns, default=0)


def _write_cells(row: Any, row_number: int, texts: Sequence[str], first_column: int, style: str | None) -> None:
    """Write `texts` from `first_column` on. An existing cell there has only formatting, which it keeps."""
    from lxml.etree import SubElement
    from openpyxl.utils.cell import get_column_letter

    namespace = row.tag.removesuffix("row")
    row.attrib.pop("spans", None)
    cell_by_column = _number_cells(row)
    for column, text in enumerate(texts, first_column):
        if column not in cell_by_column:
            cell_by_column[column] = SubElement(row, f"{namespace}c")
        cell = cell_by_column[column]
        cell.attrib.update({"t": "inlineStr"} | ({"s": style} if style else {}))
        SubElement(SubElement(cell, f"{namespace}is"), f"{namespace}t").text = _format_cell_text(text, row_number)
    for column in sorted(column for column in cell_by_column if column >= first_column):
        cell_by_column[column].set("r", f"{get_column_letter(column)}{row_number}")
        row.append(cell_by_column[column])  # This moves the cell, and so sorts the row.


def _append_cells(worksheet: Any, texts_by_row: Mapping[int, Sequence[str]], header_row_number: int) -> None:
    from openpyxl.utils.cell import get_column_letter

    row_by_number = _number_elements(worksheet.iterfind("{*}sheetData/{*}row"), int)
    used_count = _find_last_used_column(worksheet, row_by_number.values(), texts_by_row)
    column_count = used_count + len(texts_by_row[header_row_number])
    if column_count > _MAX_COLUMN_COUNT:
        raise InputError(f"The sheet has values up to column {used_count:,}, so no column can be added. Write a .csv.")
    header_style = next((cell.get("s") for cell in row_by_number[header_row_number] if len(cell)), None)
    for row_number, texts in texts_by_row.items():
        style = header_style if row_number == header_row_number else None
        _write_cells(row_by_number[row_number], row_number, texts, used_count + 1, style)
    for dimension in worksheet.iterfind("{*}dimension"):
        dimension.set("ref", f"A1:{get_column_letter(column_count)}{max(row_by_number)}")


def append_columns(sheet: SheetLocation, texts_by_row: Mapping[int, Sequence[str]], output_path: Path) -> None:
    """Copy the workbook of `sheet` to `output_path`, with `texts_by_row` appended after the sheet's last value.

    Only that sheet's XML is edited. Saving with openpyxl would lose formulas' saved values and parts of charts.
    """
    from lxml import etree

    with open_binary(sheet.workbook_path) as file, ZipFile(file) as source, ZipFile(output_path, "w") as destination:
        sheet_member = _find_sheet_member(source, sheet.title)
        worksheet = _parse_member(source, sheet_member)
        _append_cells(worksheet, texts_by_row, sheet.header_row_number)
        sheet_xml = etree.tostring(worksheet, encoding="UTF-8", xml_declaration=True, standalone=True)
        for member in source.infolist():
            content = sheet_xml if member.filename == sheet_member else source.read(member)
            destination.writestr(member, content, ZIP_DEFLATED)
