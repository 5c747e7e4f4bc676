"""Batch sizes and length buckets, for both runners. They keep the number of compiled shapes small."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np

from corrkg_jax.models.config import EncoderConfig
from corrkg_jax.preprocessing.span_table import EMPTY_SPAN_TABLE

BASE_WIDTHS = (64, 128, 192, 256, 384, 512, 768)
BATCHES_PER_SLOT_SET = 4
"""An encoder batch fills a quarter of a device's slots."""

MAX_CPU_BEAM_ROWS = 400
MAX_CPU_SLOTS = 16
MAX_CPU_BYTES = 900 * 2**20
MAX_ACCELERATOR_BEAM_ROWS = 6400
MAX_ACCELERATOR_SLOTS = 256
DEFAULT_ACCELERATOR_BYTES = 8 * 2**30
"""Assumed for an accelerator that reports no memory statistics."""


class Source(NamedTuple):
    """One input sequence. If `token_ids` is empty, the model does not run on it."""

    token_ids: np.ndarray
    span_table: np.ndarray = EMPTY_SPAN_TABLE
    """The spans for the span head to score."""
    required_token_ids: np.ndarray | None = None
    """The result of `collect_required_tokens`. If it is None, a search with a shortlist computes it."""


IndexedSource = tuple[int, Source]


class SourceBatch(NamedTuple):
    """Sources of similar length, which are encoded together. Rows after the last source have length 0."""

    source_indices: Sequence[int]
    sources: Sequence[Source]
    token_ids: np.ndarray
    """[row, width]"""
    lengths: np.ndarray
    """[row]"""


@dataclass(frozen=True)
class BatchPolicy:
    """How many sources a device processes at once (its slots), and the widths to which they are padded."""

    max_slot_count: int
    avoids_empty_slots: bool
    """True on a CPU with an automatic batch size, because there an empty slot takes as long as a full one."""
    widths: tuple[int, ...]
    pad_token_id: int

    @classmethod
    def for_device(
        cls,
        device: jax.Device,
        config: EncoderConfig,
        *,
        extra_widths: Sequence[int],
        bytes_per_slot: int,
        rows_per_slot: int = 1,
        batch_size: int | None = None,
    ) -> Self:
        """Use `batch_size` slots or, if it is None, as many as keep `device` busy and fit its free memory."""
        is_cpu = device.platform == "cpu"
        if is_cpu:
            max_rows, max_slots, max_bytes = MAX_CPU_BEAM_ROWS, MAX_CPU_SLOTS, MAX_CPU_BYTES
        else:
            memory_stats = device.memory_stats() or {}
            total_bytes = memory_stats.get("bytes_limit", DEFAULT_ACCELERATOR_BYTES)
            free_bytes = total_bytes - memory_stats.get("bytes_in_use", 0)
            max_rows, max_slots, max_bytes = MAX_ACCELERATOR_BEAM_ROWS, MAX_ACCELERATOR_SLOTS, free_bytes // 2
        max_slot_count = batch_size or max(1, min(max_rows // rows_per_slot, max_slots, max_bytes // bytes_per_slot))

        max_width = config.max_position_embeddings
        widths = (*(width for width in (*BASE_WIDTHS, *extra_widths) if width < max_width), max_width)
        return cls(max_slot_count, is_cpu and not batch_size, widths, config.pad_token_id)

    def choose_slot_count(self, source_count: int) -> int:
        """Return the slots for `source_count` sources: a power of two, unless that exceeds `max_slot_count`."""
        upper_bound = math.isqrt(2 * source_count) if self.avoids_empty_slots else 2 * source_count - 1
        return min(self.max_slot_count, 1 << (upper_bound.bit_length() - 1))

    def build_batches(self, indexed_sources: Sequence[IndexedSource], slot_count: int) -> Iterator[SourceBatch]:
        """Yield padded batches, longest first. Sorting minimizes padding, and the range that attention reads."""
        row_count = max(1, slot_count // BATCHES_PER_SLOT_SET)
        sorted_sources = sorted(indexed_sources, key=lambda indexed_source: -len(indexed_source[1].token_ids))
        for start in range(0, len(sorted_sources), row_count):
            source_indices, sources = zip(*sorted_sources[start : start + row_count], strict=True)
            width = min(width for width in self.widths if width >= len(sources[0].token_ids))
            token_ids = np.full((row_count, width), self.pad_token_id, np.int32)
            lengths = np.zeros(row_count, np.int32)
            for row_index, source in enumerate(sources):
                lengths[row_index] = len(source.token_ids)
                token_ids[row_index, : len(source.token_ids)] = source.token_ids
            yield SourceBatch(source_indices, sources, token_ids, lengths)
