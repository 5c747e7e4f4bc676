"""The typed record through which every conversion passes. Its fields are those of CSL-JSON.

A reader lists a record's metadata under its format's names, `build_citation` maps those to the fields, and a writer
maps the fields to its format. A value that no field represents completely becomes a note, so none is lost.
"""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from corrkg_jax.errors import InputError
from corrkg_jax.io.fields import PLACEHOLDER_PATTERN, RecordFields
from corrkg_jax.io.names import Name, convert_to_names
from corrkg_jax.io.records import (
    DEFAULT_READ_OPTIONS,
    PRESENT_PHRASES_COLUMN,
    InputEntry,
    MetadataItems,
    Record,
    convert_to_text,
    normalize_column_name,
)
from corrkg_jax.text.words import collapse_whitespace

_ValueT = TypeVar("_ValueT")

# Each field's normalized source names, in order of preference. The two-letter ones are Web of Science's tags.
_KEYS_BY_FIELD = {
    "type": "type entrytype documenttype publicationtype contenttype itemtype dt",
    "author": "authorfullnames af authors author authorshipsauthordisplayname au",
    "editor": "editors editor be",
    "date": "date issued issueddateparts publicationdate datepublished",
    "year": "year publicationyear py",
    "month": "month",
    "container_title": "containertitle journal journaltitle sourcetitle publicationtitle "
    "primarylocationsourcedisplayname booktitle so",
    "volume": "volume journalvolume bibliovolume vl",
    "issue": "issue number issuenumber journalissue biblioissue is",
    "page": "page pages startpage pagestart bibliofirstpage bp",
    "last_page": "endpage pageend bibliolastpage ep",
    "doi": "doi itemdoi di",
    "url": "url link externalurl primarylocationlandingpageurl",
    "issn": "issn issns sn",
    "publisher": "publisher pu",
    "affiliation": "affiliations affiliation authoraffiliations",
}
# Each CSL type, and a pattern for its names in exports. The first match applies.
_PATTERN_BY_TYPE = {
    "chapter": re.compile("chap|section|incollection|inbook"),
    "paper-conference": re.compile("conf|cpaper|proceedings"),
    "article-journal": re.compile("jour|article|review"),
    "book": re.compile("book|monograph"),
    "thesis": re.compile("thes|dissertation"),
    "report": re.compile("rprt|report"),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_PATTERN = re.compile(r"(?<!\d)\d{4}(?!\d)")
_DATE_PATTERN = re.compile(r"(\d{4})(?:[-/ ](\d\d?|[A-Za-z]{3,9})(?:[-/ ](\d\d?))?)?/*(?: 00:00:00)?")
_DOI_PREFIX_PATTERN = re.compile(r"(?i)^(?:https?://(?:dx\.)?doi\.org/|doi: ?)")
_PAGE_DASH_PATTERN = re.compile(r" ?(?:--?|\u2013) ?")
_MEDLINE_DOI_SUFFIX = " [doi]"
_JATS_PATTERN = re.compile(r"<jats:title>Abstract</jats:title>|<(/?)jats:([\w-]+)[^<>]*>")
_HTML_TAG_BY_JATS_TAG = {"sup": "sup", "sub": "sub", "italic": "i", "bold": "b"}
_JATS_BLOCK_TAGS = ("p", "title", "sec", "list-item")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


class Date(NamedTuple):
    year: int
    month: int | None = None
    day: int | None = None


@dataclass(frozen=True)
class Citation:
    """A bibliographic record. Each text is one line, and is empty if the record lacks it."""

    id: str
    type: str
    """A CSL type, such as "article-journal", or "document" if it is unknown."""
    title: str
    abstract: str
    author: list[Name]
    editor: list[Name]
    issued: Date | None
    container_title: str
    volume: str
    issue: str
    page: tuple[str, ...]
    """The first and the last page, or a single text that is not a range."""
    doi: str
    url: str
    issn: list[str]
    publisher: str
    affiliation: list[str]
    keyword: list[str]
    notes: list[tuple[str, str]]
    """The name and the value of everything else."""


def format_value(value: Any) -> str:
    """Return `value` as one line of encodable text. A container is serialized as JSON."""
    is_container = isinstance(value, dict | list)
    text = json.dumps(value, default=str, ensure_ascii=False) if is_container else convert_to_text(value)
    return _SURROGATE_PATTERN.sub("\ufffd", collapse_whitespace(text))


def _convert_to_texts(value: Any) -> list[str]:
    return list(filter(None, map(format_value, value if isinstance(value, list) else [value])))


def _convert_to_single_text(value: Any) -> str:
    texts = _convert_to_texts(value)
    return texts[0] if len(set(texts)) == 1 and not PLACEHOLDER_PATTERN.fullmatch(texts[0]) else ""


def _parse_month(value: Any) -> int | None:
    text = _convert_to_single_text(value).lower()
    if text.isdecimal() and len(text) <= 2:
        return int(text) if 1 <= int(text) <= len(_MONTHS) else None
    return _MONTHS.index(text[:3]) + 1 if text.isalpha() and text[:3] in _MONTHS else None


def _parse_date(value: Any) -> Date | None:
    """Parse a text that starts with the year, or CSL-JSON's `date-parts`. 01/02/2024 is ambiguous, and gives None."""
    if isinstance(value, list) and value and isinstance(value[0], list):
        value = "-".join(map(str, value[0]))
    if not (match := _DATE_PATTERN.fullmatch(_convert_to_single_text(value))):
        return None
    month = _parse_month(match[2])
    return None if match[2] and not month else Date(int(match[1]), month, int(match[3]) if match[3] else None)


class _Metadata:
    """A record's metadata. An item is removed when a field takes it, and the remaining ones become notes."""

    def __init__(self, items: MetadataItems) -> None:
        self._items_by_key: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for name, value in items:
            if name != PRESENT_PHRASES_COLUMN:
                self._items_by_key[normalize_column_name(name)].append((str(name), value))

    def iterate_items(self, field: str) -> Iterator[tuple[str, int, Any]]:
        """Yield the key, the index under that key, and the value of each item that can supply `field`."""
        for key in _KEYS_BY_FIELD[field].split():
            for index, (_, value) in enumerate(self._items_by_key.get(key, ())):
                yield key, index, value

    def pop_field(self, field: str, convert: Callable[[Any], _ValueT]) -> _ValueT:
        """Remove the first item for `field` that `convert` makes non-empty, and return the converted value."""
        for key, index, value in self.iterate_items(field):
            if converted := convert(value):
                del self._items_by_key[key][index]
                return converted
        return convert(None)

    def pop_text(self, field: str) -> str:
        return self.pop_field(field, _convert_to_single_text)

    def find_text(self, field: str) -> str:
        return next((text for *_, value in self.iterate_items(field) for text in _convert_to_texts(value)), "")

    def list_notes(self) -> list[tuple[str, str]]:
        items = (item for items in self._items_by_key.values() for item in items)
        return [(format_value(name), text) for name, value in items for text in _convert_to_texts(value)]


def _flatten_json(name: str, value: Any) -> MetadataItems:
    """Yield nested values under dotted names, as OpenAlex's CSV has them. Lists of names stay whole."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _flatten_json(f"{name}.{key}", child)
    elif name == "authorships" and isinstance(value, list):
        authors = (item.get("author") for item in value if isinstance(item, dict))
        yield "authors", [author.get("display_name") for author in authors if isinstance(author, dict)]
        yield name, value
    else:
        yield name, value


def _list_metadata(entry: InputEntry, record: Record, has_keywords: bool) -> MetadataItems:
    """Yield the record's values, except those that supplied its title, abstract and keywords."""
    if record.list_metadata:
        yield from record.list_metadata()
        return
    used_keys = [normalize_column_name(name) for role, name in entry.columns if role != "id"]
    if not entry.columns:
        used_keys = ["id", "title", "abstract", "text"]
    if has_keywords:
        used_keys += DEFAULT_READ_OPTIONS.match_roles(list(map(normalize_column_name, record.fields)))["keyphrases"][:1]
    items = zip(record.row.header, record.row.cells, strict=True) if record.row else record.fields.items()
    for name, value in items:
        if normalize_column_name(name) not in used_keys:
            yield from _flatten_json(name, value)


def _pop_date(metadata: _Metadata) -> Date | None:
    """Return the most precise date that agrees with the record's year."""
    year_match = _YEAR_PATTERN.search(metadata.find_text("year") or metadata.find_text("date"))

    def parse_matching_date(value: Any) -> Date | None:
        date = _parse_date(value)
        return date if date and (not year_match or date.year == int(year_match[0])) else None

    dates = [date for field in ("date", "year") if (date := metadata.pop_field(field, parse_matching_date))]
    if not dates and not year_match:
        return None
    date = dates[0] if dates else Date(int(year_match[0]))  # type: ignore[index]
    return date if date.month else date._replace(month=metadata.pop_field("month", _parse_month))


def _pop_pages(metadata: _Metadata) -> tuple[str, ...]:
    text = metadata.pop_text("page")
    pages = _PAGE_DASH_PATTERN.split(text)
    if len(pages) == 2 and all(pages):
        return tuple(pages)
    return tuple(filter(None, [text, metadata.pop_text("last_page")])) if text else ()


def _replace_jats_tag(match: re.Match[str]) -> str:
    if tag := _HTML_TAG_BY_JATS_TAG.get(match[2]):
        return f"<{match[1]}{tag}>"
    return " " if match[2] in _JATS_BLOCK_TAGS else ""


def _format_rich_text(text: str) -> str:
    """Convert Crossref's JATS markup to the few HTML tags that CSL allows."""
    return format_value(html.unescape(_JATS_PATTERN.sub(_replace_jats_tag, text)) if "<jats:" in text else text)


def _detect_type(type_name: str, has_container: bool) -> str:
    type_name = type_name.lower() or ("article" if has_container else "")
    return next((name for name, pattern in _PATTERN_BY_TYPE.items() if pattern.search(type_name)), "document")


def build_citation(entry: InputEntry) -> Citation:
    record = entry.record or Record({}, "")
    keywords: list[str] = []
    with suppress(InputError):  # Keywords of an unsupported type become notes.
        keywords = _convert_to_texts(list(RecordFields(record, DEFAULT_READ_OPTIONS).get_keyphrases() or ()))
    metadata = _Metadata(_list_metadata(entry, record, has_keywords=bool(keywords)))
    container_title = metadata.pop_text("container_title")
    fields: dict[str, Any] = {
        **{field: metadata.pop_field(field, convert_to_names) for field in ("author", "editor")},
        **{field: metadata.pop_text(field) for field in ("volume", "issue", "url", "publisher")},
        **{field: metadata.pop_field(field, _convert_to_texts) for field in ("issn", "affiliation")},
        "issued": _pop_date(metadata),
        "page": _pop_pages(metadata),
    }
    doi = metadata.pop_text("doi")
    notes = metadata.list_notes()
    doi = doi or next((text for _, text in notes if text.endswith(_MEDLINE_DOI_SUFFIX)), "")
    return Citation(
        id=entry.document.id,
        type=_detect_type(metadata.find_text("type"), bool(container_title)),
        title=_format_rich_text(entry.document.title),
        abstract=_format_rich_text(entry.document.abstract),
        container_title=container_title,
        doi=_DOI_PREFIX_PATTERN.sub("", doi.removesuffix(_MEDLINE_DOI_SUFFIX)),
        keyword=keywords,
        notes=notes,
        **fields,
    )
