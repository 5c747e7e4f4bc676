"""Detects a file's format from its extension and its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers import tagged
from corrkg_jax.io.readers.bibtex import read_bibtex
from corrkg_jax.io.readers.corpora import (
    TITLE_END_PATTERN,
    find_target_file,
    read_aligned_files,
    read_hulth_abstract,
    read_plain_text,
)
from corrkg_jax.io.readers.json_records import read_json_records
from corrkg_jax.io.readers.parquet import read_parquet
from corrkg_jax.io.readers.pdf import read_pdf
from corrkg_jax.io.readers.tables import read_table
from corrkg_jax.io.readers.word import read_word_document
from corrkg_jax.io.readers.xml_exports import FORMAT_NAME_BY_ROOT_TAG, read_xml_export
from corrkg_jax.io.records import ReadOptions, Record, normalize_column_name
from corrkg_jax.io.safe_xml import read_root_tag
from corrkg_jax.io.streams import get_suffix, open_text


class FileFormat(NamedTuple):
    name: str
    read: Callable[[Path, ReadOptions], Iterator[Record]]
    is_text: bool = True
    """Whether its text encoding must be detected."""
    is_single_document: bool = False
    may_be_empty: bool = False
    """Whether a valid file can have no records, as the last page of an API's results does."""


_TEXT = FileFormat("text", read_plain_text, is_single_document=True)
_JSON = FileFormat("JSON", read_json_records, may_be_empty=True)
_LINES = FileFormat("lines", read_aligned_files)
_BIBTEX = FileFormat("BibTeX", read_bibtex)
_CSV = FileFormat("CSV", read_table)
_TSV = FileFormat("TSV", read_table)
_XML = FileFormat("XML", read_xml_export, is_text=False)
_RIS = FileFormat(tagged.RIS.name, tagged.RIS.read_records)
_WEB_OF_SCIENCE = FileFormat(tagged.WEB_OF_SCIENCE.name, tagged.WEB_OF_SCIENCE.read_records)
_MEDLINE = FileFormat(tagged.MEDLINE.name, tagged.MEDLINE.read_records)
_ENDNOTE = FileFormat(tagged.ENDNOTE.name, tagged.ENDNOTE.read_records)
_FORMAT_BY_EXTENSION = {
    **dict.fromkeys(("txt", "text", "md", "markdown"), _TEXT),
    **dict.fromkeys(("jsonl", "json", "ndjson"), _JSON),
    **dict.fromkeys(("lines", "src", "source"), _LINES),
    **dict.fromkeys(("bib", "bibtex"), _BIBTEX),
    **dict.fromkeys(("ciw", "isi", "wos"), _WEB_OF_SCIENCE),
    **dict.fromkeys(("nbib", "medline"), _MEDLINE),
    "ris": _RIS,
    "enw": _ENDNOTE,
    "csv": _CSV,
    "tsv": _TSV,
    "xlsx": FileFormat("xlsx", read_table, is_text=False),
    "parquet": FileFormat("Parquet", read_parquet, is_text=False),
    "xml": _XML,
    "pdf": FileFormat("PDF", read_pdf, is_text=False, is_single_document=True),
    "docx": FileFormat("Word", read_word_document, is_text=False, is_single_document=True),
    "abstr": FileFormat("Hulth's layout", read_hulth_abstract),
}

_SAMPLE_CHARACTERS = 2**15
_MAX_BANNER_LINES = 8
# A pipe has no extension, and databases export these formats as .txt, some after a banner.
# The quantifiers are possessive: whitespace that two of them could share would backtrack exponentially.
_BANNER_REGEX = rf"\s*+(?:.{{0,200}}+\n\s*+){{0,{_MAX_BANNER_LINES}}}?"
_SIGNATURE_BY_TAGGED_FORMAT = {
    _RIS: rf"{_BANNER_REGEX}TY\s{{1,3}}[-\u2013]\s[A-Za-z]+\s*\n",
    _WEB_OF_SCIENCE: rf"\s*FN\s.*\n\s*VR\s|{_BANNER_REGEX}PT\s[A-Z]\s*\n[A-Z][A-Z0-9]\s",
    _MEDLINE: rf"{_BANNER_REGEX}PMID[-\u2013]\s?\d",
    _ENDNOTE: rf"{_BANNER_REGEX}%0\b.*\n\s*%\S\s",
}
_SIGNATURE_BY_FORMAT = {
    _JSON: r'\s*(\[\s*)?\{\s*"',
    _XML: r"\s*<(?:\?xml|!DOCTYPE Pubmed|PubmedArticle|xml>)",
    _BIBTEX: rf"\s*@[A-Za-z]+\s*\{{|{_BANNER_REGEX}@\s*[A-Za-z]+\s*\{{[^\s,]*,\s*\w+\s*=",
    _TSV: r"\s*PT\t",
    **_SIGNATURE_BY_TAGGED_FORMAT,
    _LINES: rf"(?>.*{TITLE_END_PATTERN.pattern}).*\n.*{TITLE_END_PATTERN.pattern}",
}
_LINE_TAG_PATTERN = re.compile(r"(?m)^(?:([A-Z][A-Z0-9]{1,3}) {0,3}(?:[-:] | (?=\S))|(%\S) |([A-Z][A-Za-z ]{2,20}): )")
_TITLE_OR_ABSTRACT_TAG_PATTERN = re.compile(r"(?i)TI|T1|AB|N2|%T|%X|title|abstract")


def _is_tagged_export(sample: str) -> bool:
    """Return True if lines of `sample` start with a title or abstract tag, and with more tags than prose has."""
    count_by_tag = Counter("".join(groups) for groups in _LINE_TAG_PATTERN.findall(sample))
    text_tag_counts = [count for tag, count in count_by_tag.items() if _TITLE_OR_ABSTRACT_TAG_PATTERN.fullmatch(tag)]
    if not text_tag_counts:
        return False
    has_several_records = max(text_tag_counts) > 1 and len(count_by_tag) > 1 and count_by_tag.total() > 3
    two_letter_tag_count = sum(count for tag, count in count_by_tag.items() if len(tag) == 2)
    return has_several_records or (two_letter_tag_count > 3 and len(count_by_tag) > 3)


def _is_table(sample: str, delimiter: str, options: ReadOptions) -> bool:
    """Return True if one of the first lines of `sample` is a header with a text column, and the next is a row."""
    known_keys = options.collect_known_keys()
    text_keys = {*options.list_role_keys("title"), *options.list_role_keys("abstract")}
    rows = islice(filter(None, csv.reader(sample.split("\n"), delimiter=delimiter)), _MAX_BANNER_LINES + 2)
    for header, row in pairwise(rows):
        keys = set(map(normalize_column_name, header))
        if len(header) > 1 and keys & text_keys:
            # A sentence has spaces after its commas, and a list of fields has their names in the first column.
            is_prose = delimiter != "\t" and (len(keys & known_keys) < 2 or header[1].startswith(" "))
            return not is_prose and len(row) >= len(header) and normalize_column_name(row[0]) not in known_keys
    return False


def _detect_format_from_content(path: Path, options: ReadOptions, default_format: FileFormat) -> FileFormat:
    with open_text(path, options.encoding) as file:
        sample = file.read(_SAMPLE_CHARACTERS)
    signature_by_format = _SIGNATURE_BY_FORMAT if default_format is _TEXT else _SIGNATURE_BY_TAGGED_FORMAT
    for file_format, signature in signature_by_format.items():
        if re.match(signature, sample):
            return file_format
    if default_format is not _TEXT:
        return default_format
    for delimiter, file_format in {"\t": _TSV, ",": _CSV, ";": _CSV}.items():
        if _is_table(sample, delimiter, options):
            return file_format
    if _is_tagged_export(sample):
        raise InputError(
            f"{path} appears to be an export in an unsupported tagged format. Export its records as RIS, CSV or "
            "BibTeX instead or, if it is one text, pass --format txt."
        )
    return default_format


def detect_format(path: Path, options: ReadOptions) -> FileFormat:
    """Return the format of `path`. Unless `options.format` is set, the content of text and tagged files is checked."""
    extension = options.format or get_suffix(path)[1:] or "txt"
    if not (file_format := _FORMAT_BY_EXTENSION.get(extension)):
        raise InputError(
            f"{path} has an unsupported format ({extension}). Supported: {', '.join(sorted(_FORMAT_BY_EXTENSION))}. "
            "Convert the file, or specify its format with --format."
        )
    if not options.format:
        if extension == "txt" and find_target_file(path):
            return _LINES
        if extension in ("txt", "text") or file_format in _SIGNATURE_BY_TAGGED_FORMAT:
            file_format = _detect_format_from_content(path, options, file_format)
    if file_format is not _XML:
        return file_format
    if (root_tag := read_root_tag(path)) not in FORMAT_NAME_BY_ROOT_TAG:
        raise InputError(f"{path} is unsupported XML (<{root_tag}>). PubMed's and EndNote's are supported.")
    return file_format._replace(name=FORMAT_NAME_BY_ROOT_TAG[root_tag])
