"""Edits a text while recording how to map its offsets back to the original."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import regex

from corrkg_jax.types import Span

Replacement = tuple[int, int, str]
"""A start offset, an end offset, and the text that replaces that range."""
PARAGRAPH_BREAK = "\n\n"
"""Replacement text that `collapse_lines` later reduces to the single line feed between paragraphs."""


class _OffsetMapping(NamedTuple):
    """The span of one replacement after and before it was applied."""

    start: int
    end: int
    source_start: int
    source_end: int


class TextRewriter:
    """Holds the current `text`, and the offset mappings of every pass of replacements that produced it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._passes: list[list[_OffsetMapping]] = []

    def apply_replacements(self, replacements: Iterable[Replacement]) -> None:
        """Apply one pass of `replacements`, which must be sorted and must not overlap."""
        pieces, mappings = [], []
        previous_end = shift = 0
        for start, end, new_text in replacements:
            pieces += [self.text[previous_end:start], new_text]
            previous_end = end
            # Replacing one character with another changes no offset.
            if len(new_text) != 1 or end - start != 1:
                mappings.append(_OffsetMapping(start + shift, start + shift + len(new_text), start, end))
                shift += len(new_text) - (end - start)
        self.text = "".join([*pieces, self.text[previous_end:]])
        if mappings:
            self._passes.append(mappings)

    def rewrite_matches(
        self, pattern: re.Pattern[str] | regex.Pattern[str], get_replacements: Callable[[Any], list[Replacement]]
    ) -> None:
        """Apply `get_replacements(match)` for every match of `pattern`, in one pass."""
        matches = pattern.finditer(self.text)
        self.apply_replacements(replacement for match in matches for replacement in get_replacements(match))

    def replace_matches(self, pattern: re.Pattern[str], new_text: str) -> None:
        """Replace every match of `pattern` with `new_text`, in one pass."""
        self.apply_replacements((*match.span(), new_text) for match in pattern.finditer(self.text))

    def to_original_span(self, start: int, end: int) -> Span:
        """Map a span of the current text to the original text. A partly covered replacement is included entirely."""
        for mappings in reversed(self._passes):
            if index := bisect_right(mappings, start, key=attrgetter("start")):
                mapping = mappings[index - 1]
                start = mapping.source_start if start < mapping.end else mapping.source_end + start - mapping.end
            if index := bisect_left(mappings, end, key=attrgetter("start")):
                mapping = mappings[index - 1]
                end = mapping.source_end + max(end - mapping.end, 0)
        return start, end
