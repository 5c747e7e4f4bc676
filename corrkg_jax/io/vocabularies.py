"""Loads a controlled vocabulary from a mapping, a table or a SKOS thesaurus."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.skos import RDF_FORMAT_BY_SUFFIX, read_skos
from corrkg_jax.io.readers.tables import open_table
from corrkg_jax.io.records import DEFAULT_READ_OPTIONS, convert_to_text, normalize_column_name
from corrkg_jax.io.streams import get_suffix
from corrkg_jax.text.vocabulary import VocabularyEntries
from corrkg_jax.text.words import collapse_whitespace

_TERM_KEYS = (
    "term",
    "terms",
    "phrase",
    "keyword",
    "keyphrase",
    "variant",
    "synonym",
    "synonyms",
    "alias",
    "altlabel",
    "label",
    "labelen",
)
_PREFERRED_KEYS = ("preferred", "preferredform", "preferredterm", "preflabel", "canonical", "descriptor", "use")

_URI_PATTERN = re.compile(r"<\S+>|(?:https?://|urn:)\S+")

_TextRows = list[tuple[str, list[str]]]
"""Pairs of a row's location and its cells."""


def load_vocabulary(source: Path | Mapping[str, str] | None, language: str) -> VocabularyEntries:
    """Load `source`, a file or a mapping from terms to preferred forms. `language` selects the labels of SKOS."""
    if not isinstance(source, Path):
        return VocabularyEntries(list((source or {}).items()), {})
    if get_suffix(source) in RDF_FORMAT_BY_SUFFIX:
        return read_skos(source, language)
    return _read_vocabulary_table(source)


def _find_column(header_keys: list[str], candidate_keys: Sequence[str]) -> int | None:
    return next((header_keys.index(key) for key in candidate_keys if key in header_keys), None)


def _get_cell(cells: list[str], column_index: int | None) -> str:
    return cells[column_index] if column_index is not None and column_index < len(cells) else ""


def _split_header(rows: _TextRows, header_index: int | None) -> tuple[list[str], _TextRows]:
    """Return the header's keys and the data rows. A row with only one known key is a header only if it is first."""
    if header_index is not None:
        header_keys = [normalize_column_name(cell) for cell in rows[header_index][1]]
        has_both_columns = all(_find_column(header_keys, keys) is not None for keys in (_TERM_KEYS, _PREFERRED_KEYS))
        is_first_row = not any(any(cells) for _, cells in rows[:header_index])
        if has_both_columns or is_first_row:
            return header_keys, rows[header_index + 1 :]
    return [], rows


def _choose_columns(header_keys: list[str], rows: _TextRows) -> tuple[int, int]:
    """Return the indices of the term column and the preferred-form column. Unnamed ones are among the first two."""
    term_index = _find_column(header_keys, _TERM_KEYS)
    preferred_index = _find_column(header_keys, _PREFERRED_KEYS)
    if "uri" in header_keys and None in (term_index, preferred_index):
        term_index = preferred_index = preferred_index if term_index is None else term_index
    if term_index is not None and preferred_index is not None:
        return term_index, preferred_index
    for location, cells in rows:
        if any(cells[2:]):
            raise InputError(f"{location} has more than two cells. Add a header with 'term' and 'preferred'.")
    if term_index is None:
        term_index = 1 if preferred_index == 0 else 0
    if preferred_index is None:
        preferred_index = 1 if term_index == 0 else 0
    return term_index, preferred_index


def _read_vocabulary_table(path: Path) -> VocabularyEntries:
    """Read rows of a term and an optional preferred form. A header may name these two columns, and `uri`."""
    table = open_table(path, DEFAULT_READ_OPTIONS, _TERM_KEYS + _PREFERRED_KEYS)
    rows = [
        (location, [collapse_whitespace(convert_to_text(cell)) for cell in cells]) for location, cells, _ in table.rows
    ]
    header_keys, rows = _split_header(rows, table.header_index)
    first_cells = [cells[0] for _, cells in rows if any(cells)]
    if not header_keys and first_cells and all(map(_URI_PATTERN.fullmatch, first_cells)):
        header_keys = ["uri", "term"]  # Annif's format, whose third column is a notation.
    term_index, preferred_index = _choose_columns(header_keys, rows)
    uri_index = _find_column(header_keys, ["uri"])
    pairs = []
    uri_by_preferred_form = {}
    for _, cells in rows:
        term = _get_cell(cells, term_index)
        preferred_form = _get_cell(cells, preferred_index) or term
        if preferred_form:
            pairs.append((term or preferred_form, preferred_form))
        if uri := _get_cell(cells, uri_index):
            uri_by_preferred_form[preferred_form] = uri.removeprefix("<").removesuffix(">")
    if not pairs:
        raise InputError(f"{path} contains no terms.")
    return VocabularyEntries(pairs, uri_by_preferred_form)
