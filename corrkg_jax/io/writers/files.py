"""Validates an output path, and writes predictions or terms to it atomically, in the format of its extension."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, tee
from pathlib import Path
from typing import Any, TextIO

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.paths import list_input_files
from corrkg_jax.io.records import InputEntry, InputName, OutputRecord
from corrkg_jax.io.resume_log import get_resume_log_path
from corrkg_jax.io.streams import get_suffix, is_gzip_path
from corrkg_jax.io.writers.bibtex import build_bibtex_parts
from corrkg_jax.io.writers.delimited import build_row_edits
from corrkg_jax.io.writers.editing import write_edited_files
from corrkg_jax.io.writers.json_records import format_json_array, format_json_line
from corrkg_jax.io.writers.ris import build_ris_parts
from corrkg_jax.io.writers.tables import TableLayout, build_prediction_rows, build_term_rows, write_delimited_rows
from corrkg_jax.io.writers.workbooks import append_columns, write_workbook
from corrkg_jax.storage import write_file_atomically

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_CITATION_BUILDER_BY_SUFFIX = {".ris": build_ris_parts, ".bib": build_bibtex_parts}

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
TERM_SUFFIXES = (*JSON_SUFFIXES, *_TABLE_SUFFIXES, ".txt")
PREDICTION_SUFFIXES = (*TERM_SUFFIXES, *_CITATION_BUILDER_BY_SUFFIX)


def check_output_path(
    path: Path, input_names: Sequence[InputName], suffixes: Sequence[str] = PREDICTION_SUFFIXES
) -> None:
    """Raise `InputError` if `path` has none of `suffixes` or conflicts with an input. Otherwise create its parent."""
    if get_suffix(path) not in suffixes or path.name.lower().endswith((".xlsx.gz", ".html.gz")):
        raise InputError(f"{path} has an unsupported extension for this output. Supported: {', '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"{path} is a directory.")
    for existing_path in filter(Path.exists, (path, get_resume_log_path(path))):
        if any(map(existing_path.samefile, filter(Path.exists, list_input_files(input_names)))):
            raise InputError(f"{existing_path} is also an input. Choose another name for the output.")
    for name in input_names:
        if name and Path(name).expanduser().resolve() in path.resolve().parents:
            raise InputError(f"{path} is inside the input directory {name}, and would be read as a document.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def _open_text_output(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    open_file: Any = gzip.open if is_gzip_path(path) else open
    with (
        write_file_atomically(path) as temporary_path,
        open_file(temporary_path, "wt", encoding=encoding, newline="") as file,
    ):
        yield file


def _write_text(path: Path, chunks: Iterable[str]) -> None:
    with _open_text_output(path) as file:
        file.writelines(chunks)


def _write_json(path: Path, records: Iterable[OutputRecord]) -> None:
    _write_text(path, format_json_array(records) if get_suffix(path) == ".json" else map(format_json_line, records))


def _write_table(path: Path, rows: Iterable[list[Any]], csv_delimiter: str = ",") -> None:
    if get_suffix(path) == ".xlsx":
        with write_file_atomically(path) as temporary_path:
            write_workbook(temporary_path, rows)
    else:
        with _open_text_output(path) as file:
            write_delimited_rows(file, rows, "\t" if get_suffix(path) == ".tsv" else csv_delimiter)


def _write_extended_workbook(
    path: Path, records: Iterable[OutputRecord], entries: Iterable[InputEntry], layout: TableLayout
) -> None:
    """Write a copy of the input workbook with the phrase columns appended."""
    assert layout.sheet
    entries, entries_copy = tee(entries)
    row_numbers = chain([layout.sheet.header_row_number], (entry.row.row_number for entry in entries_copy if entry.row))
    new_cells = (row[len(layout.input_columns) :] for row in build_prediction_rows(records, entries, layout))
    with write_file_atomically(path) as temporary_path:
        append_columns(layout.sheet, dict(zip(row_numbers, new_cells, strict=True)), temporary_path)


def _format_phrase_line(record: OutputRecord) -> str:
    return ";".join(" ".join(phrase["text"].split()) for phrase in record["keyphrases"]) + "\n"


def _list_present_phrases(record: OutputRecord) -> list[str]:
    return [phrase["text"] for phrase in record["keyphrases"] if phrase["present"]]


def write_predictions(
    path: Path, records: Iterable[OutputRecord], entries: Iterable[InputEntry], layout: TableLayout
) -> None:
    """Write one of `records` for each of `entries`. `path` is replaced only when the new file is complete."""
    suffix = get_suffix(path)
    if build_parts := _CITATION_BUILDER_BY_SUFFIX.get(suffix):
        parts = build_parts(zip(entries, map(_list_present_phrases, records), strict=True))
        write_edited_files(path, parts, _open_text_output)
    elif suffix == layout.editable_suffix:
        write_edited_files(
            path, build_row_edits(records, entries, layout), _open_text_output, needs_byte_order_mark=True
        )
    elif suffix == ".xlsx" and layout.sheet:
        _write_extended_workbook(path, records, entries, layout)
    elif suffix in _TABLE_SUFFIXES:
        _write_table(path, build_prediction_rows(records, entries, layout), layout.delimiter)
    elif suffix in JSON_SUFFIXES:
        _write_json(path, records)
    else:
        _write_text(path, map(_format_phrase_line, records))


def write_terms(path: Path, terms: Sequence[OutputRecord]) -> None:
    """Write a corpus's serialized terms. `path` is replaced only when the new file is complete."""
    if get_suffix(path) in _TABLE_SUFFIXES:
        _write_table(path, build_term_rows(terms))
    elif get_suffix(path) in JSON_SUFFIXES:
        _write_json(path, terms)
    else:
        _write_text(path, (f"{term['text']}\n" for term in terms))
