"""The span head's input: a document's spans mapped to an encoder's tokens, and their layout in a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX, SPAN_COLUMN_COUNT, SPAN_KIND
from corrkg_jax.preprocessing.windows import SourceWindow
from corrkg_jax.text.arrays import get_previous, number_by_first_occurrence
from corrkg_jax.text.phrase_spans import PhraseSpans

EMPTY_SPAN_TABLE = np.zeros((0, SPAN_COLUMN_COUNT), np.int32)


class WindowSpans(NamedTuple):
    """The spans of one window.

    Attributes:
        table: [span, column] `PHRASE_INDEX` counts the window's phrases from 0. `SPAN_LABEL` is 0.
        phrase_indices: [phrase] The index of each of the window's phrases in the document's `PhraseSpans`.
        first_spans: [phrase] The index there of each phrase's first span in the window.
    """

    table: np.ndarray
    phrase_indices: np.ndarray
    first_spans: np.ndarray


def _find_spans_by_start(spans: PhraseSpans, token_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the `spans` that start inside a token, and the index of that token for each."""
    range_starts, range_ends = spans.start.searchsorted(token_offsets.T)
    # Byte-level tokens of one character have the same offsets. The first of them gets the span.
    span_counts = range_ends - np.maximum(range_starts, get_previous(range_ends))
    token_indices = np.repeat(np.arange(len(token_offsets)), span_counts)
    span_indices = np.arange(len(token_indices)) + (range_ends - span_counts.cumsum())[token_indices]
    return span_indices, token_indices


def align_spans(spans: PhraseSpans, window: SourceWindow) -> WindowSpans:
    """Map those of a document's `spans` that lie inside `window` to its tokens, by character offsets."""
    token_starts, token_ends = window.token_offsets.T
    span_indices, first_tokens = _find_spans_by_start(spans, window.token_offsets)
    last_tokens = token_starts.searchsorted(spans.end[span_indices]) - 1
    is_inside = token_ends[last_tokens] >= spans.end[span_indices]
    span_indices = span_indices[is_inside]

    table = np.zeros((len(span_indices), SPAN_COLUMN_COUNT), np.int32)
    # Token 0 is the start token, which has no offsets.
    table[:, FIRST_TOKEN] = first_tokens[is_inside] + 1
    table[:, LAST_TOKEN] = last_tokens[is_inside] + 1
    is_in_first_sentence = spans.end[span_indices] <= window.first_sentence_end
    word_counts, splits_word = spans.word_count[span_indices], spans.splits_word[span_indices]
    table[:, SPAN_KIND] = 4 * (word_counts - 1) + 2 * is_in_first_sentence + splits_word
    first_rows, table[:, PHRASE_INDEX] = number_by_first_occurrence(spans.phrase_indices[span_indices])
    first_spans = span_indices[first_rows]
    return WindowSpans(table, spans.phrase_indices[first_spans], first_spans)


def choose_span_capacity(required_count: int, base_capacity: int) -> int:
    """Double `base_capacity` until it holds `required_count` spans, so that few shapes are compiled."""
    return base_capacity << (max(required_count - 1, 0) // base_capacity).bit_length()


def pack_spans(
    tables: Sequence[np.ndarray],
    row_indices: Sequence[int],
    column_offsets: Sequence[int],
    row_count: int,
    capacity: int,
) -> np.ndarray:
    """Pack span tables into a batch.

    Args:
        tables: The [span, column] table of each source.
        row_indices: The row of each source.
        column_offsets: The index of each source's first token in its row.
        row_count: The number of rows of the batch.
        capacity: The number of spans that a row holds.

    Returns:
        [row_count, capacity, column]. Phrase indices continue across the sources of a row, and are -1 for padding.
    """
    packed = np.zeros((row_count, capacity, SPAN_COLUMN_COUNT), np.int32)
    packed[..., PHRASE_INDEX] = -1
    span_counts = np.zeros(row_count, int)
    for table, row_index, column_offset in zip(tables, row_indices, column_offsets, strict=True):
        shift = np.zeros(SPAN_COLUMN_COUNT, np.int32)
        shift[[FIRST_TOKEN, LAST_TOKEN]] = column_offset
        shift[PHRASE_INDEX] = packed[row_index, :, PHRASE_INDEX].max() + 1
        start = span_counts[row_index]
        packed[row_index, start : start + len(table)] = table + shift
        span_counts[row_index] += len(table)
    return packed
