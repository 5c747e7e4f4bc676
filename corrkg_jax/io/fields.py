"""Converts a record to a `Document`, by looking up its fields by role: id, title, abstract and keyphrases."""

import ast
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.keyword_lists import split_keyword_list
from corrkg_jax.io.records import ReadOptions, Record, convert_to_text, normalize_column_name
from corrkg_jax.types import Document

PLACEHOLDER_PATTERN = re.compile(
    r"NA|#?N/A|n/a|NaN|nan|NULL|null"
    r"|(?i:\[?(?:no (?:abstract|title)(?:(?: is)? available)?|(?:abstract )?not available)\.?\]?)"
)
"""Matches the text that exports write for a missing value."""

_MAX_PLACEHOLDER_LENGTH = 40
_LIST_LITERAL_PATTERN = re.compile(r"""\s*\[\s*["'\]]""")
_DESCRIPTION_BY_ROLE = {
    "id": "id",
    "title": "title",
    "abstract": "abstract or text",
    "keyphrases": "keyphrases or keywords",
}

PhraseSplitter = Callable[[str], tuple[str, ...]]


def _decode_inverted_index(value: Any) -> Any:
    """Rebuild an abstract from OpenAlex's mapping of words to positions. Any other `value` is returned unchanged."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        positions_by_word = json.loads(value) if isinstance(value, str) else value
        occurrences = ((position, word) for word, positions in positions_by_word.items() for position in positions)
        return " ".join(word for _, word in sorted(occurrences))
    return value


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        text = value.strip()
        return not text or (len(text) <= _MAX_PLACEHOLDER_LENGTH and bool(PLACEHOLDER_PATTERN.fullmatch(text)))
    return value is None


@lru_cache(maxsize=256)
def _index_names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    return {normalize_column_name(name): name for name in names}


class RecordFields:
    """A record's fields by role. Unless `keep_placeholders` is set, a value such as "NA" is read as empty."""

    def __init__(self, record: Record, options: ReadOptions, keep_placeholders: bool = False) -> None:
        self._record = record
        self._options = options
        self._keep_placeholders = keep_placeholders
        self._name_by_key = _index_names_by_key(tuple(record.fields))
        self._keys_by_role = options.match_roles(self._name_by_key)

    def list_columns(self, roles: Collection[str]) -> tuple[tuple[str, str], ...]:
        """Return (role, column name) for each of `roles` that the record has a column for."""
        return tuple([(role, str(self._name_by_key[keys[0]])) for role in roles if (keys := self._keys_by_role[role])])

    def require_any_role(self, *roles: str) -> None:
        """Raise `InputError` unless at least one of `roles` has a field, which may be empty."""
        if not any(map(self._keys_by_role.get, roles)):
            expected_names = " or ".join(self._options.columns.get(role, _DESCRIPTION_BY_ROLE[role]) for role in roles)
            actual_names = ", ".join(map(str, self._record.fields))[:300] or "nothing"
            raise InputError(
                f"{self._record.location} has no field {expected_names}. It has: {actual_names}. Name one with "
                f"--{roles[-1]}-column, or in a config with data.columns.{roles[-1]}."
            )

    def _get_value(self, role: str) -> Any:
        """Return the first value for `role` that is not None. An empty id also falls back to the next column."""
        for key in self._keys_by_role[role]:
            value = self._record.fields[self._name_by_key[key]]
            if key == "abstractinvertedindex":
                value = _decode_inverted_index(value)
            if self._keep_placeholders or not _is_missing(value):
                return value
            if value is not None and role != "id":
                return ""
        return None

    def get_text(self, role: str) -> str:
        value = self._get_value(role)
        if isinstance(value, str):
            return value
        if isinstance(value, list) and role != "id" and all(isinstance(item, str) for item in value):
            return " ".join(value)  # Some data sets store a text as a list of tokens or sentences.
        if isinstance(value, list | dict | bool | bytes):
            raise InputError(f"{self._record.location}: {role} should be text, not {str(value)[:40]}.")
        return convert_to_text(value)

    def get_id(self) -> str:
        return self.get_text("id").strip()

    def get_keyphrases(self, split_text: PhraseSplitter = split_keyword_list) -> tuple[str, ...] | None:
        """Return the keyphrases, followed by any in an `abstractive_keyphrases` field, or None if there is no field."""
        if (value := self._get_value("keyphrases")) is None:
            return None
        abstractive_name = self._name_by_key.get("abstractivekeyphrases")
        abstractive_value = self._record.fields[abstractive_name] if abstractive_name else None
        return self._parse_phrases(value, split_text) + self._parse_phrases(abstractive_value or "", split_text)

    def _parse_phrases(self, value: Any, split_text: PhraseSplitter) -> tuple[str, ...]:
        if isinstance(value, str) and _LIST_LITERAL_PATTERN.match(value):  # pandas writes a list cell with repr().
            with suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
                value = ast.literal_eval(value.strip())
        if isinstance(value, str | float) or (self._record.row and not isinstance(value, list)):
            return split_text(convert_to_text(value))
        if isinstance(value, list):
            texts = [item.get("text", item.get("display_name")) if isinstance(item, dict) else item for item in value]
            if all(isinstance(text, str) for text in texts):
                return tuple(phrase for text in texts if (phrase := str(text).strip()))
        raise InputError(f"{self._record.location}: keyphrases should be a list of texts, or one text with ';' in it.")

    def build_document(self, create_fallback_id: Callable[[], str], labelled: bool | None) -> Document:
        """Build the document. Keyphrases are required if `labelled` is True, optional if None, and ignored if False."""
        self.require_any_role("title", "abstract")
        for role in {*self._options.columns, *(["keyphrases"] if labelled else [])}:
            self.require_any_role(role)
        document_id = self.get_id() or create_fallback_id()
        abstract = self.get_text("abstract")
        title = self.get_text("title")
        keyphrases = self.get_keyphrases() if labelled else None
        if labelled is None:
            with suppress(InputError):
                keyphrases = self.get_keyphrases()
        try:
            return Document(document_id, abstract, title, keyphrases)
        except InputError as error:
            raise InputError(f"{self._record.location}: {error}") from None
