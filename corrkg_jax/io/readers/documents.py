"""Streams documents from files, directories and hub data sets."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.fields import RecordFields
from corrkg_jax.io.readers.corpora import find_label_file
from corrkg_jax.io.readers.formats import FileFormat, detect_format
from corrkg_jax.io.readers.paths import resolve_input_name
from corrkg_jax.io.readers.summary import log_input_summary
from corrkg_jax.io.records import DEFAULT_READ_OPTIONS, InputEntry, InputName, ReadOptions, Record
from corrkg_jax.io.streams import detect_encoding
from corrkg_jax.types import Document


def _is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith(("utf-8", "utf-16", "utf-32", "ascii"))


def _list_encoding_warnings(path: Path, file_format: FileFormat, options: ReadOptions) -> tuple[str, ...]:
    if file_format.is_text and not options.encoding and not _is_unicode(encoding := detect_encoding(path)):
        return (f"{path} is not UTF-8, so it was read as {encoding.lower()}. If that is wrong, pass --encoding.",)
    return ()


def _read_file_entries(
    path: Path, file_format: FileFormat, options: ReadOptions, labelled: bool | None, preceding_count: int
) -> Iterator[InputEntry]:
    """Yield the entries of one file. `preceding_count` is the number of documents in the files before it."""
    is_single_document = file_format.is_single_document
    if labelled and is_single_document and not find_label_file(path):
        raise InputError(f"{path} is a single text without keyphrases, but labelled documents are needed.")
    file_warnings = _list_encoding_warnings(path, file_format, options)
    field_options = DEFAULT_READ_OPTIONS if is_single_document else options
    roles = ["id", "title", "abstract", "keyphrases"] if labelled else ["id", "title", "abstract"]

    @cache
    def collect_numeric_ids() -> set[str]:
        record_ids = (RecordFields(record, options).get_id() for record in file_format.read(path, options))
        return set(filter(str.isdigit, record_ids))

    def create_fallback_id(record: Record, fields: RecordFields, position: int) -> str:
        """Return `position`, prefixed with "#" if another record of the file has it as its id."""
        has_no_ids = is_single_document or (record.row and not fields.list_columns(["id"]))
        return str(position) if has_no_ids or str(position) not in collect_numeric_ids() else f"#{position}"

    position = preceding_count
    for position, record in enumerate(file_format.read(path, options), preceding_count + 1):
        fields = RecordFields(record, field_options, keep_placeholders=is_single_document)
        has_column_names = record.row or file_format.name == "JSON"
        columns = fields.list_columns(roles) if has_column_names else ()
        document = fields.build_document(partial(create_fallback_id, record, fields, position), labelled)
        yield InputEntry(document, record, file_format.name, columns, file_warnings + record.warnings)
        file_warnings = ()
    if position == preceding_count and not file_format.may_be_empty:
        raise InputError(f"{path} contains no documents.")


def read_entries(
    names: Iterable[InputName], options: ReadOptions = DEFAULT_READ_OPTIONS, *, labelled: bool | None = False
) -> Iterator[InputEntry]:
    """Yield each document with its record. Keyphrases are required if `labelled`, optional if None, else ignored."""
    document_count = 0
    for name in names:
        input_path = Path(name).expanduser()
        paths = resolve_input_name(name)
        # All formats are detected first, so that an unsupported file is reported before any document is read.
        file_formats = [detect_format(path, options) for path in paths]
        for path, file_format in zip(paths, file_formats, strict=True):
            for entry in _read_file_entries(path, file_format, options, labelled, document_count):
                document_count += 1
                if file_format.is_single_document and input_path.is_dir() and not find_label_file(path):
                    relative_name = path.relative_to(input_path).as_posix()
                    entry = entry._replace(document=replace(entry.document, id=relative_name))
                yield entry


def read_documents(
    names: InputName | Iterable[InputName],
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    labelled: bool = False,
    log_summary: bool = False,
) -> Iterator[Document]:
    """Stream documents from files in any supported format.

    Args:
        names: One or more files, directories, glob patterns such as `**/*.bib`, `hf://datasets/...` addresses, or
            `-` for standard input.
        options: Overrides the detected format, encoding, worksheet or columns.
        labelled: Whether keyphrases are required. Otherwise they are read from the records that have them.
        log_summary: Whether to log the formats, the columns and any warnings after the last document. Otherwise each
            warning, such as that about a guessed encoding, is issued as a `UserWarning`.

    Returns:
        An iterator over the documents in input order. A record without an id gets its position, from 1.

    Raises:
        InputError: During iteration, if a file is missing, unsupported or malformed, or exceeds a size limit.
    """
    name_list = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in name_list:
        if not isinstance(name, str | Path):
            raise InputError(f"A file's name should be a str or a Path, not {type(name).__name__}.")
    entries = read_entries(name_list, options, labelled=labelled or None)
    for entry in log_input_summary(entries) if log_summary else entries:
        if not log_summary:
            for message in entry.warnings:
                warnings.warn(message, stacklevel=2)
        yield entry.document
