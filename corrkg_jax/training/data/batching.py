"""Packed batches in a few shapes. A batch depends only on the seed and the step, so resuming needs only the step.

Every batch gets the same mix of short and long documents, so that nearly all batches fill the same shape. In this
module a shape is an array of the four fields of `BatchShape`.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from corrkg_jax.preprocessing.span_table import choose_span_capacity, pack_spans
from corrkg_jax.training.data.cache import ExampleStore
from corrkg_jax.training.data.example import Example
from corrkg_jax.training.data.masking import PhraseMasker
from corrkg_jax.training.data.packing import BatchShape, PackedBatch, balance_rows, pack_encoder_states, pack_examples

if TYPE_CHECKING:
    from corrkg_jax.training.data.encoder_states import EncoderStateStore

_BATCHES_PER_STRATUM = 32
_ROW_COUNT_SAMPLE_BATCHES = 16
_SHAPE_SAMPLE_BATCHES = 256
_SHAPE_MULTIPLE = 16
_OVERFLOW_SHAPE_MULTIPLES = np.array([128, 64, 16, 16])
_WIDTH_MARGIN = 1.03
"""Later epochs group the documents differently. Without this margin they would compile a third shape."""
_MIN_SECOND_SHAPE_SPEEDUP = 1.05
_BALANCING_WEIGHTS = (1, 0.85)
"""For the source and the target. Padding in a target costs less."""
_ATTENTION_BREAK_EVEN_WIDTH = 1500
"""In a row of this width, attention costs about as much as the rest of the encoder."""
_TARGET_TOKEN_COST = 2.5
"""In source tokens. A target token also passes through the output layer."""
_COST_ENTRIES_PER_TOKEN = 1000
"""The number of entries of a transport problem that cost as much as one source token."""


def _round_up(values: np.ndarray, multiple: np.ndarray | int) -> np.ndarray:
    return (np.ceil(values / multiple) * multiple).astype(int)


def _measure_examples(examples: Sequence[Example]) -> np.ndarray:
    """Return the shape that each example needs alone, [document, 4]."""
    sizes = [(len(source), len(target), len(np.unique(source)), len(target)) for source, target, *_ in examples]
    return np.array(sizes, int).reshape(-1, len(BatchShape._fields))


def _assign_rows(microbatches: list[list[Example]], row_count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the row indices of each microbatch's examples, and the smallest shape that holds every microbatch."""
    assignments = []
    required_shape = np.zeros(len(BatchShape._fields), int)
    for sizes in map(_measure_examples, microbatches):
        lengths, point_counts = sizes[:, :2], sizes[:, 2:]
        row_indices = balance_rows(lengths / lengths.sum(axis=0).clip(1) * _BALANCING_WEIGHTS, row_count)
        widths = [np.bincount(row_indices, side_lengths).max(initial=0) for side_lengths in lengths.T]
        required_shape = np.maximum(required_shape, np.array([*widths, *point_counts.max(axis=0, initial=0)], int))
        assignments.append(row_indices)
    return assignments, required_shape


def _estimate_spans_per_token(metadata: np.ndarray) -> float:
    """Return a span density, in multiples of 1/4, that suffices for nearly every row."""
    # On an accelerator, a larger capacity costs less than compiling a second shape.
    quantile = 0.95 if jax.default_backend() == "cpu" else 1
    density = np.quantile(metadata["span_count"] / metadata["source_length"], quantile)
    return max(1, math.ceil(4 * density)) / 4


class BatchLoader:
    """`loader[step]` is a batch of an unbounded sequence of epochs. If `seed` is None, all epochs have one order.

    Each array of a batch has a leading axis of microbatches, which are run sequentially.
    """

    def __init__(
        self,
        examples: ExampleStore,
        batch_size: int,
        device_count: int,
        seed: int | None,
        microbatch_count: int = 1,
        masker: PhraseMasker | None = None,
        has_spans: bool = False,
        encoder_states: "EncoderStateStore | None" = None,
    ) -> None:
        self._examples = examples
        self._seed = seed
        self._masker = masker
        self._encoder_states = encoder_states
        self._spans_per_token = _estimate_spans_per_token(examples.metadata) if has_spans else 0
        size_names = ("source_length", "target_length", "distinct_source_token_count", "target_length")
        self._example_sizes = np.stack([examples.metadata[name] for name in size_names], axis=1)
        self._batch_size = min(batch_size, len(examples))
        self._microbatch_count = min(microbatch_count, self._batch_size)
        self.steps_per_epoch = math.ceil(len(examples) / self._batch_size)
        microbatch_size = math.ceil(self._batch_size / self._microbatch_count)
        self._document_capacity = math.ceil(microbatch_size / device_count) * device_count
        self._cached_epoch = -1
        self._cached_batches: list[np.ndarray] = []
        self._row_count = self._choose_row_count(microbatch_size, device_count)
        self._shapes = self._choose_shapes()

    def __getitem__(self, step: int) -> PackedBatch:
        microbatches = self._load_microbatches(step)
        assignments, required_shape = _assign_rows(microbatches, self._row_count)
        overflow_shape = _round_up(np.maximum(required_shape, self._shapes[-1]), _OVERFLOW_SHAPE_MULTIPLES)
        shape = next(shape for shape in (*self._shapes, overflow_shape) if (required_shape <= shape).all())
        packed_microbatches = [
            pack_examples(examples, row_indices, self._row_count, self._document_capacity, BatchShape(*shape))
            for examples, row_indices in zip(microbatches, assignments, strict=True)
        ]
        if self._spans_per_token:
            packed_microbatches = self._add_span_head_inputs(packed_microbatches, microbatches, assignments, step)
        return jax.tree.map(lambda *arrays: np.stack(arrays), *packed_microbatches)

    def get_example_indices(self, step: int) -> np.ndarray:
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        if self._cached_epoch != epoch:
            self._cached_epoch, self._cached_batches = epoch, self._stratify_by_length(epoch)
        return self._cached_batches[batch_index]

    def _stratify_by_length(self, epoch: int) -> list[np.ndarray]:
        """Shuffle the examples, sort each stratum by length, and distribute it over its batches in serpentine order."""
        rng = np.random.default_rng(0 if self._seed is None else [self._seed, epoch])
        order = rng.permutation(len(self._examples))
        batched_count = len(order) // self._batch_size * self._batch_size
        stratum_size = _BATCHES_PER_STRATUM * self._batch_size
        batches: list[np.ndarray] = []
        for start in range(0, batched_count, stratum_size):
            stratum = order[start : min(start + stratum_size, batched_count)]
            longest_first = stratum[np.argsort(-self._example_sizes[stratum, 0], kind="stable")]
            batch_columns = longest_first.reshape(self._batch_size, -1)
            batch_columns[1::2] = batch_columns[1::2, ::-1]
            batches.extend(rng.permutation(batch_columns.T))
        if batched_count < len(order):
            batches.append(order[batched_count:])
        return batches

    def _load_microbatches(self, step: int) -> list[list[Example]]:
        """Return the examples of each microbatch. Masking depends only on the seed and `step`."""
        examples = [self._examples[index] for index in self.get_example_indices(step)]
        if self._masker:
            rng = np.random.default_rng([self._seed or 0, step, 1])
            examples = [self._masker.mask_example(example, rng) for example in examples]
        return [examples[start :: self._microbatch_count] for start in range(self._microbatch_count)]

    def _sample_required_shapes(self, row_count: int, max_batch_count: int) -> np.ndarray:
        steps = range(min(self.steps_per_epoch, max_batch_count))
        return np.array([_assign_rows(self._load_microbatches(step), row_count)[1] for step in steps])

    def _choose_row_count(self, microbatch_size: int, device_count: int) -> int:
        """Compare rows as wide as the longest source with the two nearest integer numbers of documents per row.

        Wide rows waste attention on masked pairs. Narrow rows are hard to fill unless all hold equally many documents.
        """
        source_lengths = self._example_sizes[:, 0]
        length_ratio = source_lengths.max() / source_lengths.mean()
        row_counts = [
            math.ceil(max(1, round(microbatch_size / documents_per_row)) / device_count) * device_count
            for documents_per_row in (length_ratio, math.floor(length_ratio), math.ceil(length_ratio))
        ]

        def estimate_cost(row_count: int) -> float:
            mean_shape = self._sample_required_shapes(row_count, _ROW_COUNT_SAMPLE_BATCHES).mean(axis=0)
            return self._estimate_step_cost(row_count, mean_shape)

        return min(dict.fromkeys(row_counts), key=estimate_cost)

    def _choose_shapes(self) -> list[np.ndarray]:
        """Return a shape that holds all sampled batches, preceded by a smaller one if that is worth compiling."""
        required_shapes = self._sample_required_shapes(self._row_count, _SHAPE_SAMPLE_BATCHES)
        max_shape = required_shapes.max(axis=0)
        max_point_counts = np.maximum(max_shape, self._example_sizes.max(axis=0))[2:]
        large_shape = _round_up(np.concatenate([max_shape[:2] * _WIDTH_MARGIN, max_point_counts]), _SHAPE_MULTIPLE)
        large_cost = self._estimate_step_cost(self._row_count, large_shape)

        def estimate_mean_cost(shape: np.ndarray) -> float:
            fits = (required_shapes <= shape).all(axis=1)
            return float(np.where(fits, self._estimate_step_cost(self._row_count, shape), large_cost).mean())

        candidates = _round_up(np.quantile(required_shapes, np.linspace(0.5, 1, 11), axis=0), _SHAPE_MULTIPLE)
        small_shape = min(candidates, key=estimate_mean_cost)
        if large_cost > _MIN_SECOND_SHAPE_SPEEDUP * estimate_mean_cost(small_shape):
            return [small_shape, large_shape]
        return [large_shape]

    def _estimate_step_cost(self, row_count: int, shape: np.ndarray) -> float:
        """Return the approximate cost of a step, in source tokens."""
        source_width, target_width, source_point_count, target_point_count = shape
        source_cost = source_width * (1 + source_width / _ATTENTION_BREAK_EVEN_WIDTH)
        transport_cost = self._document_capacity * source_point_count * target_point_count / _COST_ENTRIES_PER_TOKEN
        return row_count * (source_cost + _TARGET_TOKEN_COST * target_width) + transport_cost

    def _add_span_head_inputs(
        self,
        packed_microbatches: list[PackedBatch],
        microbatches: list[list[Example]],
        assignments: list[np.ndarray],
        step: int,
    ) -> list[PackedBatch]:
        """Add the span tables, with one capacity for all microbatches, and any stored encoder states."""
        width = packed_microbatches[0].source.token_ids.shape[1]
        max_row_span_count = max(
            np.bincount(row_indices, [len(example.spans) for example in examples], minlength=1).max()
            for examples, row_indices in zip(microbatches, assignments, strict=True)
        )
        capacity = choose_span_capacity(int(max_row_span_count), int(self._spans_per_token * width))
        batches = []
        for microbatch_index, batch in enumerate(packed_microbatches):
            row_indices = assignments[microbatch_index]
            column_offsets = [
                int((batch.source.segment_ids[row_index] == document_index).argmax())
                for document_index, row_index in enumerate(row_indices)
            ]
            tables = [example.spans for example in microbatches[microbatch_index]]
            spans = pack_spans(tables, row_indices.tolist(), column_offsets, self._row_count, capacity)
            packed_states = None
            if self._encoder_states:
                example_indices = self.get_example_indices(step)[microbatch_index :: self._microbatch_count]
                states = [self._encoder_states[index] for index in example_indices]
                states_shape = (self._row_count, width, self._encoder_states.hidden_size)
                packed_states = pack_encoder_states(states, row_indices, column_offsets, states_shape)
            batches.append(batch._replace(spans=spans, encoder_states=packed_states))
        return batches
