"""A generator whose model answers at once. Its speed is the ceiling that the host sets for any accelerator."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import jax
import numpy as np

from corrkg_jax.generator import KeyphraseGenerator
from corrkg_jax.inference.batching import (
    BASE_WIDTHS,
    MAX_ACCELERATOR_BEAM_ROWS,
    MAX_ACCELERATOR_SLOTS,
    BatchPolicy,
    Source,
    SourceBatch,
)
from corrkg_jax.inference.decoder_runner import Hypothesis, SourceOutput
from corrkg_jax.inference.dispatch import DeviceTask, run_on_devices
from corrkg_jax.inference.encoder_runner import NO_PHRASE_LOGITS, SPAN_CAPACITY_PER_TOKEN
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.span_table import choose_span_capacity, pack_spans

_PHRASES_PER_BEAM = 5
_TOKENS_PER_PHRASE = 2
_PHRASE_POOL_SIZE = 30
"""The beams of a source draw from this many phrases, because real beams also repeat each other."""
_LOGIT_MEAN = -6.0
_LOGIT_STANDARD_DEVIATION = 2.0
_LOGIT_COUNT = 2**16


class InstantRunners:
    """Batches and dispatches sources as `Runners` does for one accelerator, but runs no model.

    The span head's logits are random, and each beam lists random token pairs of its source.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.decoder = pipeline.beam_count > 0
        self._pipeline = pipeline
        config = pipeline.tokenizer.config
        slot_count = min(MAX_ACCELERATOR_BEAM_ROWS // max(pipeline.beam_count, 1), MAX_ACCELERATOR_SLOTS)
        widths = (*BASE_WIDTHS, config.max_position_embeddings)
        self._policy = BatchPolicy(slot_count, False, widths, config.pad_token_id)
        rng = np.random.default_rng(0)
        self._logits = rng.normal(_LOGIT_MEAN, _LOGIT_STANDARD_DEVIATION, _LOGIT_COUNT).astype(np.float32)
        phrase_choices = rng.integers(_PHRASE_POOL_SIZE, size=(pipeline.beam_count, _PHRASES_PER_BEAM, 1))
        self._phrase_positions = rng.random(_PHRASE_POOL_SIZE)[phrase_choices]
        (separator,) = pipeline.tokenizer.encode([pipeline.text_format.phrase_separator])
        self._separator_id = separator.token_ids[1]

    def run_model(
        self, sources: Iterable[Source], on_submit: Callable[[], object] | None = None, with_beams: bool = True
    ) -> Iterator[tuple[int, SourceOutput]]:
        task = DeviceTask(lambda batch: batch, self._answer_batches, SourceOutput([], NO_PHRASE_LOGITS))
        return run_on_devices(task, sources, jax.local_devices()[:1], self._policy, on_submit)

    def _answer_batches(
        self, _device: jax.Device, _slot_count: int, batches: Iterator[SourceBatch]
    ) -> Iterator[tuple[int, SourceOutput]]:
        for batch in batches:
            logits = NO_PHRASE_LOGITS
            if self._pipeline.uses_span_head:
                (row_count, width), tables = batch.token_ids.shape, [source.span_table for source in batch.sources]
                capacity = choose_span_capacity(max(map(len, tables)), SPAN_CAPACITY_PER_TOKEN * width)
                pack_spans(tables, range(len(tables)), [0] * len(tables), row_count, capacity)
                logits = self._logits[:capacity]
            for source_index, source in zip(batch.source_indices, batch.sources, strict=True):
                yield source_index, SourceOutput(self._list_hypotheses(source.token_ids), logits)

    def _list_hypotheses(self, source_ids: np.ndarray) -> list[Hypothesis]:
        if not self._pipeline.beam_count:
            return []
        starts = (self._phrase_positions * (len(source_ids) - _TOKENS_PER_PHRASE)).astype(int)
        token_ids = source_ids[starts + np.arange(_TOKENS_PER_PHRASE + 1)]
        token_ids[..., -1] = self._separator_id
        return [Hypothesis(beam_ids, 0.0, False) for beam_ids in token_ids.reshape(len(starts), -1).tolist()]


class InstantGenerator(KeyphraseGenerator):
    @cached_property
    def runners(self) -> InstantRunners:  # type: ignore[override]
        return InstantRunners(self.pipeline)
