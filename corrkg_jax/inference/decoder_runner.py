"""Runs BART's beam search over all local devices, with continuous batching.

A device has a fixed number of slots, each of which holds one source's search. A waiting source takes over a slot soon
after its search finishes, so the device does not wait for the slowest search of a batch.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import jax
import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.inference.batching import BatchPolicy, Source, SourceBatch
from corrkg_jax.inference.beam_search import FinishedHypotheses
from corrkg_jax.inference.decode_steps import (
    DecodeConfig,
    DecodeState,
    SearchBatch,
    advance_searches,
    init_decode_state,
    insert_into_slots,
    prefill,
)
from corrkg_jax.inference.dispatch import DeviceTask, run_on_devices
from corrkg_jax.inference.encoder_runner import NO_PHRASE_LOGITS, EncoderRunner
from corrkg_jax.inference.shortlist import MAX_REQUIRED_FRACTION

SHORTLIST_EXTRA_WIDTHS = (224, 320, 448)
"""A shortlist makes the decoder cheap relative to the encoder, so less padding repays compiling more widths."""
REFILL_FRACTION = 1 / 8
"""The decode loop returns to the host once this fraction of the slots is free."""


class Hypothesis(NamedTuple):
    token_ids: list[int]
    """The new tokens, including the end token."""
    score: float
    is_truncated: bool
    """Whether it reached `max_new_tokens`."""


class SourceOutput(NamedTuple):
    """The model's output for one source."""

    hypotheses: list[Hypothesis]
    """Best first."""
    phrase_logits: np.ndarray
    """The span head's, with padding. Empty if there is no head."""

    def check_finite(self, expects_hypotheses: bool) -> None:
        """Raise `InputError` if the model's scores were not finite. A search then finishes no hypothesis."""
        if (expects_hypotheses and not self.hypotheses) or not np.isfinite(self.phrase_logits).all():
            raise InputError("The model's weights are damaged: it gives no finite score to any phrase.")


class _PrefillBatch(NamedTuple):
    sources: SourceBatch
    required_token_mask: np.ndarray | None


class _PrefilledSource(NamedTuple):
    row_index: int
    source_index: int
    phrase_logits: np.ndarray


_RawOutput = tuple[FinishedHypotheses | None, np.ndarray]
"""One source's hypotheses and phrase logits. The conversion to lists is left to the caller's thread."""


class DecoderRunner:
    """Searches on the states of `encoder`, whose weights include the decoder's. Each source is encoded once.

    With a shortlist, `collect_required_tokens` maps a source's token ids to the tokens that its shortlist should
    contain, in order of priority.
    """

    def __init__(
        self,
        config: DecodeConfig,
        encoder: EncoderRunner,
        collect_required_tokens: Callable[[np.ndarray], np.ndarray],
        batch_size: int | None = None,
    ) -> None:
        self.config = config
        self.policy = BatchPolicy.for_device(
            encoder.weights.devices[0],
            config.model,
            extra_widths=SHORTLIST_EXTRA_WIDTHS if config.shortlist_size else (),
            bytes_per_slot=config.bytes_per_slot,
            rows_per_slot=config.search.beam_count,
            batch_size=batch_size,
        )
        self._encoder = encoder
        self._weights = encoder.weights
        self._collect_required_tokens = collect_required_tokens
        self._idle_states: dict[jax.Device, DecodeState] = {}

    def decode_sources(
        self, sources: Iterable[Source], on_submit: Callable[[], object] | None = None
    ) -> Iterator[tuple[int, SourceOutput]]:
        """Yield each source's index and output, in completion order. `on_submit` is as in `run_on_devices`."""
        task: DeviceTask[_PrefillBatch, _RawOutput]
        task = DeviceTask(self._prepare_batch, self._decode_batches, (None, NO_PHRASE_LOGITS))
        raw_outputs = run_on_devices(task, sources, self._weights.devices, self.policy, on_submit)
        for source_index, (finished, phrase_logits) in raw_outputs:
            yield source_index, SourceOutput(self._list_hypotheses(finished) if finished else [], phrase_logits)

    def _prepare_batch(self, batch: SourceBatch) -> _PrefillBatch:
        if not self.config.shortlist_size:
            return _PrefillBatch(batch, None)
        max_required_count = int(self.config.shortlist_size * MAX_REQUIRED_FRACTION)
        required_token_mask = np.zeros((len(batch.lengths), self.config.model.padded_vocab_size), bool)
        for row_index, source in enumerate(batch.sources):
            if (required_ids := source.required_token_ids) is None:
                required_ids = self._collect_required_tokens(source.token_ids)
            required_token_mask[row_index, required_ids[:max_required_count]] = True
        return _PrefillBatch(batch, required_token_mask)

    def _decode_batches(
        self, device: jax.Device, slot_count: int, batches: Iterator[_PrefillBatch]
    ) -> Iterator[tuple[int, _RawOutput]]:
        """Run one device's loop. A free slot blocks on the next batch, so results do not depend on timing."""
        weights = self._weights.get_replica(device)
        state = self._acquire_state(device, slot_count)
        refill_count = max(1, int(slot_count * REFILL_FRACTION))
        source_by_slot: dict[int, _PrefilledSource] = {}
        waiting_sources: deque[_PrefilledSource] = deque()
        has_more_batches = True
        while has_more_batches or source_by_slot:
            free_slots = [slot for slot in range(slot_count) if slot not in source_by_slot]
            while free_slots and has_more_batches:
                if not waiting_sources:
                    if (batch := next(batches, None)) is None:
                        has_more_batches = False
                        break
                    prefilled, waiting_sources = self._prefill_batch(batch, device)
                # Rows that get no slot in this round keep an out-of-range index.
                slot_indices = np.full(len(prefilled.beams.is_active), slot_count, np.int32)
                while free_slots and waiting_sources:
                    slot, source = free_slots.pop(), waiting_sources.popleft()
                    slot_indices[source.row_index] = slot
                    source_by_slot[slot] = source
                state = insert_into_slots(state, slot_indices, prefilled)

            max_active_count = np.int32(slot_count - refill_count if has_more_batches else 0)
            state = advance_searches(self.config, weights, state, max_active_count)
            for slot, finished in _fetch_finished_slots(state.searches, source_by_slot).items():
                source = source_by_slot.pop(slot)
                yield source.source_index, (finished, source.phrase_logits)
        self._idle_states[device] = state

    def _acquire_state(self, device: jax.Device, slot_count: int) -> DecodeState:
        """Reuse the previous call's state if it has `slot_count` slots, which avoids zeroing hundreds of megabytes."""
        state = self._idle_states.pop(device, None)
        if state and len(state.logits_buffer) == slot_count:
            return state
        del state  # Free its memory before allocating the replacement.
        with jax.default_device(device):
            return jax.device_put(init_decode_state(self.config, slot_count), device)

    def _prefill_batch(self, batch: _PrefillBatch, device: jax.Device) -> tuple[SearchBatch, deque[_PrefilledSource]]:
        encoded = self._encoder.encode_batch(batch.sources, device)
        weights = self._weights.get_replica(device)
        prefilled = prefill(self.config, weights, encoded.states, batch.sources.lengths, batch.required_token_mask)
        sources = map(_PrefilledSource, count(), batch.sources.source_indices, encoded.fetch_phrase_logits())
        return prefilled, deque(sources)

    def _list_hypotheses(self, finished: FinishedHypotheses) -> list[Hypothesis]:
        return [
            Hypothesis(token_ids[1 : 1 + length], score, length == self.config.search.max_new_tokens)
            for token_ids, length, score in zip(*(field.tolist() for field in finished), strict=True)
            if score > -np.inf
        ]


def _fetch_finished_slots(searches: SearchBatch, slots: Iterable[int]) -> dict[int, FinishedHypotheses]:
    """Return the hypotheses, in vocabulary ids, of the inactive ones among `slots`.

    They are copied, because on a CPU a view would prevent the donation of the state's buffers.
    """
    is_active, finished, shortlists = jax.device_get(
        (searches.beams.is_active, searches.beams.finished, searches.shortlists)
    )
    hypotheses_by_slot = {}
    for slot in slots:
        if not is_active[slot]:
            token_ids, lengths, scores = (field[slot].copy() for field in finished)
            vocabulary_ids = token_ids if shortlists is None else shortlists[slot][token_ids]
            hypotheses_by_slot[slot] = FinishedHypotheses(vocabulary_ids, lengths, scores)
    return hypotheses_by_slot
