"""The record types that readers and writers exchange, and the options that map column names to a document's fields."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from corrkg_jax.io.bibtex_syntax import BibtexField
from corrkg_jax.types import Document

InputName = str | Path
"""A file, a directory, a glob pattern, an `hf://datasets/...` address, or `-` for standard input."""

OutputRecord = dict[str, Any]
"""A prediction or a term, as it is serialized to JSON."""

MetadataItems = Iterator[tuple[str, Any]]
"""Pairs of a name, which may repeat, and a value."""

PRESENT_PHRASES_COLUMN = "found_keyphrases"
ABSENT_PHRASES_COLUMN = "suggested_keyphrases"

# A role is a field of `Document`. Its normalized column names are in order of preference, and the two-letter ones are
# Web of Science's tags.
_DEFAULT_KEYS_BY_ROLE = {
    "id": "id docid documentid paperid eid utuniquewosid ut lensid pmid doi itemdoi key name",
    "title": "title articletitle documenttitle papertitle itemtitle headline ti displayname",
    "abstract": "abstract abstractnote ab abstractinvertedindex text body content document fulltext description "
    "summary",
    "keyphrases": "keyphrases authorkeywords keywords keyword keyphrase de extractivekeyphrases "
    "keywordsdisplayname manualtags",
}

_RoleKeys = tuple[tuple[str, tuple[str, ...]], ...]


@lru_cache(maxsize=4096)
def normalize_column_name(name: object) -> str:
    """Return the column's key: `name` in lowercase, without whitespace or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).lower())


def convert_to_text(value: Any) -> str:
    """Convert a cell to text. None and NaN are empty, and 7.0 is "7", so that ids agree between xlsx and JSON."""
    if type(value) is str:
        return value
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading files whose format, encoding or columns are not detected automatically.

    Attributes:
        encoding: The text encoding. By default it is detected.
        columns: The file's column name for any of "id", "title", "abstract" and "keyphrases".
        format: An extension without its dot, which overrides the file's.
        sheet: The title of the worksheet to read.
    """

    encoding: str | None = None
    columns: Mapping[Any, str] = field(default_factory=dict)
    format: str | None = None
    sheet: str | None = None

    def list_role_keys(self, role: str) -> tuple[str, ...]:
        """Return the column keys that can supply `role`, in order of preference."""
        if role in self.columns:
            return (normalize_column_name(self.columns[role]),)
        reserved_keys = set(map(normalize_column_name, self.columns.values()))
        return tuple(key for key in _DEFAULT_KEYS_BY_ROLE[role].split() if key not in reserved_keys)

    def collect_known_keys(self) -> set[str]:
        """Return the column keys of all roles."""
        return {key for role in _DEFAULT_KEYS_BY_ROLE for key in self.list_role_keys(role)}

    def match_roles(self, keys: Collection[str]) -> dict[str, list[str]]:
        """Return, for each role, the members of `keys` that can supply it, in order of preference."""
        return _match_roles(tuple(keys), _list_keys_of_all_roles(self) if self.columns else ())


def _list_keys_of_all_roles(options: ReadOptions) -> _RoleKeys:
    return tuple((role, options.list_role_keys(role)) for role in _DEFAULT_KEYS_BY_ROLE)


DEFAULT_READ_OPTIONS = ReadOptions()


@lru_cache(maxsize=256)
def _match_roles(keys: tuple[str, ...], custom_role_keys: _RoleKeys) -> dict[str, list[str]]:
    role_keys = custom_role_keys or _list_keys_of_all_roles(DEFAULT_READ_OPTIONS)
    keys_by_role = {role: [key for key in candidate_keys if key in keys] for role, candidate_keys in role_keys}
    if "ut" in keys_by_role["id"] and "ti" in keys:  # Web of Science's ID column contains its Keywords Plus.
        keys_by_role["id"] = [key for key in keys_by_role["id"] if key != "id"]
    return keys_by_role


class SheetLocation(NamedTuple):
    """A table's location in a workbook. Row numbers start at 1."""

    workbook_path: Path
    title: str
    header_row_number: int


@dataclass(frozen=True, eq=False)
class SourceFile:
    """One pass over a text file. Offsets into it count characters after any BOM, and a line ending as one."""

    path: Path
    encoding: str | None
    """None if it is detected."""


class RowText(NamedTuple):
    """A row of a CSV or TSV file: its source text without the final line feed, and the cells as they were split."""

    file: SourceFile
    start: int
    text: str
    cells: list[str]


class TableRow(NamedTuple):
    """An unmodified row of a table, kept so that it can be written back."""

    header: tuple[str, ...]
    cells: tuple[Any, ...]
    delimiter: str = ","
    sheet: SheetLocation | None = None
    row_number: int = 0
    text: RowText | None = None
    header_text: RowText | None = None


@dataclass(slots=True)
class TagOccurrence:
    """A tagged line with its continuation lines. `start` and `end` enclose them and their line feeds."""

    start: int
    end: int
    lines: list[str]


class TaggedSource(NamedTuple):
    file: SourceFile
    occurrences_by_tag: dict[str, list[TagOccurrence]]


class BibtexSource(NamedTuple):
    """See `BibtexEntry`."""

    file: SourceFile
    key: str
    fields: Sequence[BibtexField]
    content_end: int


class Record(NamedTuple):
    """A record as a reader parsed it."""

    fields: Mapping[str, Any]
    location: str
    """The file and the line or row, for error messages."""
    source: TableRow | TaggedSource | BibtexSource | None = None
    """Where the record is in its file, for writing back."""
    list_metadata: Callable[[], MetadataItems] | None = None
    """Lists every value but the title, the abstract and the keywords, for conversion. By default `fields` is used."""
    warnings: tuple[str, ...] = ()

    @property
    def row(self) -> TableRow | None:
        return self.source if isinstance(self.source, TableRow) else None


class InputEntry(NamedTuple):
    """A document with the record that it was read from. Text from the command line has no record."""

    document: Document
    record: Record | None = None
    format_name: str = ""
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of a role and the name of the column that supplied it."""
    warnings: tuple[str, ...] = ()

    @property
    def row(self) -> TableRow | None:
        return self.record.row if self.record else None
