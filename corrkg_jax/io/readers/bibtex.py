"""Reads BibTeX. Entries often lack an abstract or keywords, so missing ones are read as empty."""

import html
import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.bibtex_syntax import BibtexEntry, BibtexParser, BibtexSyntaxError
from corrkg_jax.io.keyword_lists import split_keyword_list
from corrkg_jax.io.names import parse_bibtex_names
from corrkg_jax.io.records import BibtexSource, MetadataItems, ReadOptions, Record, SourceFile
from corrkg_jax.io.streams import read_text
from corrkg_jax.text.normalization.latex import INLINE_MATH, convert_latex_to_text, unwrap_text_macros

SOURCE_ID_FIELD = "source_id"
"""The field that stores a document's id if that is not a valid, unique citation key."""
URL_FIELDS = ("url", "doi")
"""The fields whose values are not TeX."""

_MATH_OR_LITERAL_PATTERN = re.compile(rf"{INLINE_MATH}|(?<!\\)(?P<literal>[%&#$]|~(?=\d))")
_BRACE_GROUP_PATTERN = re.compile(r"\{[^{};]*\}")
_COMMA_SUBSTITUTE = "\ue000"  # A private-use character.
_KEYWORD_FIELDS = ("author_keywords", "keywords", "keyword")
"""In order of preference: Scopus stores its index terms in `keywords`."""
_NAME_FIELDS = ("author", "editor")
_TITLE_FIELDS = ("title", "subtitle")


def _escape_literal(match: re.Match[str]) -> str:
    if not match["literal"]:
        return match[0]
    return r"$\sim$" if match[0] == "~" else rf"\{match[0]}"


def decode_tex(value: str) -> str:
    """Convert a field to plain text. Publishers mix TeX with plain text, so an unescaped % does not start a comment."""
    if "&" in value and ";" in value:
        value = html.unescape(value)
    if "\\" in value or "$" in value:
        value = convert_latex_to_text(_MATH_OR_LITERAL_PATTERN.sub(_escape_literal, unwrap_text_macros(value)))
    else:
        value = value.replace("{", "").replace("}", "")
    return " ".join(value.split())


def parse_keywords(value: str) -> list[str]:
    """Split a keywords field. A comma inside braces is not a separator."""
    protected_value = _BRACE_GROUP_PATTERN.sub(lambda match: match[0].replace(",", _COMMA_SUBSTITUTE), value)
    return [keyword.replace(_COMMA_SUBSTITUTE, ",") for keyword in split_keyword_list(decode_tex(protected_value))]


def _collect_values(entry: BibtexEntry, known_keys: Collection[str], location: str) -> dict[str, str]:
    """Return each field's value. Repeated keyword fields are joined, as some exports have one for each keyword."""
    values: dict[str, str] = {}
    repeated_values: dict[str, list[str]] = {}
    for name, value, *_ in entry.fields:
        if name not in values:
            values[name] = value
        elif name in _KEYWORD_FIELDS:
            repeated_values.setdefault(name, [values[name]]).append(value)
        elif name in known_keys and value != values[name]:
            raise InputError(f"{location}: this BibTeX entry has two different fields {name!r}. Remove one.")
    for name, texts in repeated_values.items():
        values[name] = "".join(f"{keyword};" for text in texts for keyword in split_keyword_list(text))
    return values


def _list_metadata(entry: BibtexEntry, keyword_field: str) -> MetadataItems:
    yield "type", entry.entry_type
    for name, value, *_ in entry.fields:
        if name in _NAME_FIELDS:
            yield name, parse_bibtex_names(value, decode_tex)
        elif name not in (*_TITLE_FIELDS, "abstract", keyword_field, SOURCE_ID_FIELD):
            note_name = "index keywords" if name in _KEYWORD_FIELDS else name
            yield note_name, value if name in URL_FIELDS else decode_tex(value)


def _convert_entry(entry: BibtexEntry, known_keys: Collection[str], location: str, file: SourceFile) -> Record:
    """Only the fields in `known_keys` are decoded, because decoding TeX is slow."""
    values = _collect_values(entry, known_keys, location)
    keyword_field = next((name for name in _KEYWORD_FIELDS if values.get(name)), "keywords")
    fields: dict[str, Any] = {"abstract": ""} | {
        name: decode_tex(value) if name in known_keys and name != "title" else value
        for name, value in values.items()
        if name not in _KEYWORD_FIELDS
    }
    fields["title"] = ": ".join(decode_tex(values[name]) for name in _TITLE_FIELDS if values.get(name))
    fields["keywords"] = parse_keywords(values.get(keyword_field, ""))
    fields["id"] = decode_tex(values.get(SOURCE_ID_FIELD, "")) or entry.key
    source = BibtexSource(file, entry.key, entry.fields, entry.content_end)
    return Record(fields, location, source, partial(_list_metadata, entry, keyword_field))


def read_bibtex(path: Path, options: ReadOptions) -> Iterator[Record]:
    text = read_text(path, options.encoding)
    file = SourceFile(path, options.encoding)
    known_keys = options.collect_known_keys()
    line_number, previous_start = 1, 0
    try:
        for entry in BibtexParser(text):
            line_number += text.count("\n", previous_start, entry.start)
            previous_start = entry.start
            yield _convert_entry(entry, known_keys, f"{path}, line {line_number}", file)
    except BibtexSyntaxError as error:
        line_number += text.count("\n", previous_start, error.offset)
        raise InputError(f"{path}, line {line_number}: this BibTeX entry can't be read. {error}") from None
