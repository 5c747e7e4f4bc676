"""Finds the records inside a JSON object that is a container: an API's response, a library, or a table's columns."""

from collections.abc import Iterable
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import ReadOptions, Record, normalize_column_name

_MAX_WRAPPER_DEPTH = 3
_RECORD_LIST_KEYS = frozenset(
    "articles data docs documents entries hits items message papers records response results works".split()  # noqa: SIM905
)
_DOCUMENT_PART_KEYS = frozenset(("references", "reference", "citations", "sections", "chapters"))
"""Their items may have a title and a text, but belong to the object that lists them."""
_WRAPPER_TEXT_KEYS = frozenset(("title", "description", "summary"))
"""The text fields that a wrapper may have without being a record itself."""


def create_record(value: Any, location: str) -> Record:
    if not isinstance(value, dict | str):
        raise InputError(f"{location} is not a record. Each must be a JSON object.")
    return Record(value if isinstance(value, dict) else {"text": value}, location)


def _find_text_roles(names: Iterable[Any], options: ReadOptions) -> dict[str, list[str]]:
    """Return the keys among `names` that can supply the title, and those for the abstract, without empty lists."""
    keys_by_role = options.match_roles([normalize_column_name(name) for name in names])
    return {role: keys_by_role[role] for role in ("title", "abstract") if keys_by_role[role]}


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _convert_items(items: list[Any], location: str, options: ReadOptions) -> list[Record]:
    """An API omits empty fields, so an item with neither a title nor an abstract is an empty document."""
    records = [create_record(item, f"{location}, record {position}") for position, item in enumerate(items, 1)]
    empty_texts = {options.columns.get(role, role): None for role in ("title", "abstract")}
    return [
        record if _find_text_roles(record.fields, options) else record._replace(fields=empty_texts | record.fields)  # type: ignore[operator]
        for record in records
    ]


def unwrap_records(record: Record, options: ReadOptions, depth: int = 0) -> list[Record] | None:
    """Return the records in all lists of a wrapper, or None if `record` is none, like a paper with references."""
    containers = {name: value for name, value in record.fields.items() if isinstance(value, list | dict)}
    if not containers or depth >= _MAX_WRAPPER_DEPTH:
        return None
    own_names = (name for name, value in record.fields.items() if not _is_object_list(value))
    own_text_keys = {key for keys in _find_text_roles(own_names, options).values() for key in keys}
    if not own_text_keys <= _WRAPPER_TEXT_KEYS or "title" in containers:
        return None
    may_be_document = bool(own_text_keys) or "id" in record.fields
    has_record_list = any(normalize_column_name(name) in _RECORD_LIST_KEYS for name in containers)
    record_lists = []
    for name, container in containers.items():
        key = normalize_column_name(name)
        location = f"{record.location}, {name!r}"
        if isinstance(container, dict):
            if key in _RECORD_LIST_KEYS:
                inner_record = Record(container, location)
                if (inner_records := unwrap_records(inner_record, options, depth + 1)) is not None:
                    record_lists.append(inner_records)
                elif not may_be_document and _find_text_roles(container, options):
                    record_lists.append([inner_record])
            continue
        role_count = max(
            (len(_find_text_roles(item, options)) for item in container if isinstance(item, dict)), default=0
        )
        if key in _RECORD_LIST_KEYS:
            holds_records = role_count > 0 or not (container or may_be_document)
        elif may_be_document or has_record_list:
            holds_records = role_count == 2 and key not in _DOCUMENT_PART_KEYS
        else:
            holds_records = role_count > 0
        if holds_records:
            record_lists.append(_convert_items(container, location, options))
    return [record for records in record_lists for record in records] if record_lists else None


def split_columns(record: Record, options: ReadOptions) -> list[Record] | None:
    """Return the rows of an object whose values are equally long columns, as pandas and Datasets write them.

    Return None for any other object, and for one whose texts are lists of tokens.
    """
    columns = {
        name: list(value.values()) if isinstance(value, dict) else value for name, value in record.fields.items()
    }
    if not all(isinstance(column, list) for column in columns.values()) or len(set(map(len, columns.values()))) != 1:
        return None
    text_columns = (column for name, column in columns.items() if _find_text_roles([name], options))
    if not any(isinstance(cell, str) and " " in cell for column in text_columns for cell in column):
        return None
    return [
        Record(dict(zip(columns, cells, strict=True)), f"{record.location}, row {row_number}")
        for row_number, cells in enumerate(zip(*columns.values(), strict=True), 1)
    ]
