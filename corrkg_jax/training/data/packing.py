"""Sequence packing: several documents share a row, each in a segment that attention does not cross."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jax import Array

from corrkg_jax.training.data.example import Example

_LOAD_EXPONENT = 8
"""High enough that the sum of the rows' penalties approximates the penalty of the longest row."""
_MIN_IMPROVEMENT_FACTOR = 0.999


class PackedSequences(NamedTuple):
    """The sources or the targets of a batch. The first four fields are [row, width].

    A point is an element of a document's transport problem. Each target token is a point. All occurrences of a token
    in a source have the same costs, so they are one point with their total mass. That halves the size of the problem
    and does not change its optimum.
    """

    token_ids: np.ndarray | Array
    positions: np.ndarray | Array
    """From 0 in each document."""
    segment_ids: np.ndarray | Array
    """The document's index in the batch, or -1 for padding."""
    point_indices: np.ndarray | Array
    """The token's point, as an index into the flattened `token_indices`. It is out of bounds for padding."""
    token_indices: np.ndarray | Array
    """[document, point]: a token of the point, as an index into the flattened `token_ids`, or -1 for padding."""


class QuantizedStates(NamedTuple):
    """Encoder states in int8: the state of a token is `values * scales`."""

    values: np.ndarray | Array
    """[..., token, hidden_size]"""
    scales: np.ndarray | Array
    """[..., token]"""


class PackedBatch(NamedTuple):
    source: PackedSequences
    target: PackedSequences
    spans: np.ndarray | Array | None = None
    """[row, span, column], if a span head is trained."""
    encoder_states: QuantizedStates | None = None
    """The states of `source`, if the encoder is frozen."""


class BatchShape(NamedTuple):
    """The dimensions of a packed batch that depend on its documents."""

    source_width: int
    target_width: int
    source_point_count: int
    target_point_count: int


def _compute_load_penalty(loads: np.ndarray) -> np.ndarray:
    return (loads**_LOAD_EXPONENT).sum(axis=-1)


def balance_rows(sizes: np.ndarray, row_count: int) -> np.ndarray:
    """Return a row index for each document, so that the rows' sums of `sizes` [document, 2] are nearly equal."""
    loads = np.zeros((row_count, 2))
    row_indices = np.zeros(len(sizes), int)
    for document_index in np.argsort(-_compute_load_penalty(sizes), kind="stable"):
        penalty_increases = _compute_load_penalty(loads + sizes[document_index]) - _compute_load_penalty(loads)
        row_indices[document_index] = penalty_increases.argmin()
        loads[row_indices[document_index]] += sizes[document_index]
    _improve_by_swapping(sizes, row_indices, loads)
    return row_indices


def _improve_by_swapping(sizes: np.ndarray, row_indices: np.ndarray, loads: np.ndarray) -> None:
    """Swap documents out of the fullest row while that lowers the penalty. Updates `row_indices` and `loads`."""
    # Each row gets a dummy document of size 0, so that a move is a swap with that dummy.
    partner_sizes = np.concatenate([sizes, np.zeros_like(loads)])
    for _ in sizes:
        partner_rows = np.concatenate([row_indices, np.arange(len(loads))])
        fullest_row = _compute_load_penalty(loads).argmax()
        members = np.flatnonzero(row_indices == fullest_row)
        transfers = sizes[members, None] - partner_sizes[None]
        # The fullest row's penalty after each swap [member, partner], plus the increase in the partner's row.
        penalties = (
            _compute_load_penalty(loads[fullest_row] - transfers)
            + _compute_load_penalty(loads[partner_rows] + transfers)
            - _compute_load_penalty(loads[partner_rows])
        )
        penalties[:, partner_rows == fullest_row] = np.inf
        member, partner = np.unravel_index(penalties.argmin(), penalties.shape)
        if penalties[member, partner] >= _MIN_IMPROVEMENT_FACTOR * _compute_load_penalty(loads[fullest_row]):
            break
        loads[fullest_row] -= transfers[member, partner]
        loads[partner_rows[partner]] += transfers[member, partner]
        row_indices[members[member]] = partner_rows[partner]
        if partner < len(sizes):
            row_indices[partner] = fullest_row


def _pack_sequences(
    sequences: Sequence[np.ndarray],
    row_indices: np.ndarray,
    token_shape: tuple[int, int],
    point_shape: tuple[int, int],
    merge_duplicates: bool,
) -> PackedSequences:
    row_count, width = token_shape
    token_indices = np.full(point_shape, -1, np.int32)
    token_fields = [np.full(row_count * width, padding, np.int32) for padding in (0, 0, -1, token_indices.size)]
    token_ids, positions, segment_ids, point_indices = token_fields
    row_ends = np.arange(row_count) * width
    for document_index, (sequence, row_index) in enumerate(zip(sequences, row_indices, strict=True)):
        sequence_positions = np.arange(len(sequence))
        points = np.unique(sequence, return_inverse=True)[1] if merge_duplicates else sequence_positions
        flat_indices = row_ends[row_index] + sequence_positions
        token_ids[flat_indices] = sequence
        positions[flat_indices] = sequence_positions
        segment_ids[flat_indices] = document_index
        point_indices[flat_indices] = document_index * point_shape[1] + points
        token_indices[document_index, points] = flat_indices
        row_ends[row_index] += len(sequence)
    return PackedSequences._make([*(field.reshape(token_shape) for field in token_fields), token_indices])


def pack_examples(
    examples: Sequence[Example], row_indices: np.ndarray, row_count: int, document_capacity: int, shape: BatchShape
) -> PackedBatch:
    """Append the source and the target of each example to its row in `row_indices`."""
    source = _pack_sequences(
        [example.source_ids for example in examples],
        row_indices,
        token_shape=(row_count, shape.source_width),
        point_shape=(document_capacity, shape.source_point_count),
        merge_duplicates=True,
    )
    target = _pack_sequences(
        [example.target_ids for example in examples],
        row_indices,
        token_shape=(row_count, shape.target_width),
        point_shape=(document_capacity, shape.target_point_count),
        merge_duplicates=False,
    )
    return PackedBatch(source, target)


def pack_encoder_states(
    states: Sequence[QuantizedStates],
    row_indices: np.ndarray,
    column_offsets: Sequence[int],
    shape: tuple[int, int, int],
) -> QuantizedStates:
    """Copy the `states` of each source to its row and column in arrays of `shape` [row, width, hidden_size]."""
    values, scales = np.zeros(shape, np.int8), np.zeros(shape[:2], np.float32)
    for source_states, row_index, offset in zip(states, row_indices, column_offsets, strict=True):
        columns = slice(offset, offset + len(source_states.scales))
        values[row_index, columns], scales[row_index, columns] = source_states
    return QuantizedStates(values, scales)
