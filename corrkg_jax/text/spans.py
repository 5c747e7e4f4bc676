"""Span enumeration on Boolean arrays. A unit is any element of a sequence, such as a word or a part of one.

The span head, the keyword classifier, vocabulary matching and the extractors differ only in the masks that they pass.
"""

from collections.abc import Iterator

import numpy as np

from corrkg_jax.text.arrays import get_next, get_previous

SpanIndices = tuple[np.ndarray, np.ndarray]
"""The index of each span's first unit, and of its last (inclusive)."""


def iterate_spans_by_length(
    can_start: np.ndarray, can_continue: np.ndarray, can_end: np.ndarray, max_length: int, min_length: int = 1
) -> Iterator[SpanIndices]:
    """Yield the spans of each length from `min_length` to `max_length`, ordered by their first unit.

    Args:
        can_start: [unit] Whether a span may start at the unit.
        can_continue: [unit] Whether a span may extend to the unit from the one before it.
        can_end: [unit] Whether a span may end at the unit.
        max_length: The maximum number of units in a span.
        min_length: The minimum number of units in a span.
    """
    can_extend = get_next(can_continue)
    first = np.flatnonzero(can_start).astype(np.int32)
    for length in range(1, max_length + 1):
        last = first + (length - 1)
        if length >= min_length:
            is_complete = can_end[last]
            yield first[is_complete], last[is_complete]
        first = first[can_extend[last]]


def enumerate_spans(
    can_start: np.ndarray, can_continue: np.ndarray, can_end: np.ndarray, max_length: int, min_length: int = 1
) -> SpanIndices:
    """Return all spans of `iterate_spans_by_length`, ordered by length and then by first unit."""
    groups = iterate_spans_by_length(can_start, can_continue, can_end, max_length, min_length)
    first, last = map(np.concatenate, zip(*groups, strict=True))
    return first, last


def enumerate_maximal_spans(is_member: np.ndarray, can_continue: np.ndarray) -> SpanIndices:
    """Return the longest spans of units for which `is_member`, linked by `can_continue`. Both are [unit]."""
    extends_span = is_member & can_continue & get_previous(is_member)
    return np.flatnonzero(is_member & ~extends_span), np.flatnonzero(is_member & ~get_next(extends_span))
