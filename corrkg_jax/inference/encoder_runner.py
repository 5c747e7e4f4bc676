"""Runs any `Encoder`, and optionally the span head on its states, over all local devices."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from corrkg_jax.inference.batching import BatchPolicy, Source, SourceBatch
from corrkg_jax.inference.dispatch import DeviceTask, ReplicatedWeights, run_on_devices
from corrkg_jax.models.attention import build_padding_mask
from corrkg_jax.models.config import EncoderConfig
from corrkg_jax.models.encoder import build_encoder
from corrkg_jax.models.layers import Weights
from corrkg_jax.models.span_head import SpanHead
from corrkg_jax.preprocessing.span_table import choose_span_capacity, pack_spans
from corrkg_jax.runtime.compilation import jit_with_cpu_options

ENCODER_EXTRA_WIDTHS = (96, 160, 224, 288, 320, 352, 448)
"""Without a decoder, all time is proportional to the width, so less padding repays compiling more widths."""
SPAN_CAPACITY_PER_TOKEN = 3
ACTIVATION_VECTORS_PER_TOKEN = 12
"""The memory budget for one token, in vectors of the encoder's hidden size."""
NO_PHRASE_LOGITS = np.zeros(0, np.float32)


class EncoderOutput(NamedTuple):
    states: Float[Array, "row width hidden"]
    phrase_logits: Float[Array, "row phrase"] | None
    """Padded to the span capacity. None if there is no span head."""

    def fetch_phrase_logits(self) -> Iterable[np.ndarray]:
        """Return each row's logits on the host. Without a span head they are empty, and this does not block."""
        return repeat(NO_PHRASE_LOGITS) if self.phrase_logits is None else np.asarray(self.phrase_logits)


@partial(jit_with_cpu_options, static_argnums=(0, 1))
def _run_encoder(
    config: EncoderConfig,
    dtype: str,
    weights: Weights,
    token_ids: Int[Array, "row width"],
    lengths: Int[Array, " row"],
    spans: Int[Array, "row span column"] | None,
) -> EncoderOutput:
    positions, attention_mask = build_padding_mask(token_ids.shape[1], lengths)
    states = build_encoder(config, weights, dtype)(token_ids, positions, attention_mask)
    if spans is None:
        return EncoderOutput(states, None)
    # The barrier prevents fusion with the head, so the encoder compiles the same way with and without one.
    states = lax.optimization_barrier(states)
    return EncoderOutput(states, SpanHead(weights, dtype)(states, positions, attention_mask, spans))


class EncoderRunner:
    """Encodes length-bucketed batches. If `has_span_head`, `weights` include the head's, which runs in the same jit."""

    def __init__(
        self,
        config: EncoderConfig,
        weights: ReplicatedWeights,
        dtype: str = "float32",
        *,
        has_span_head: bool = False,
        batch_size: int | None = None,
    ) -> None:
        self.weights = weights
        self._config = config
        self._dtype = dtype
        self._has_span_head = has_span_head
        bytes_per_token = ACTIVATION_VECTORS_PER_TOKEN * config.hidden_size * jnp.dtype(dtype).itemsize
        self._policy = BatchPolicy.for_device(
            weights.devices[0],
            config,
            extra_widths=ENCODER_EXTRA_WIDTHS,
            bytes_per_slot=config.max_position_embeddings * bytes_per_token,
            batch_size=batch_size,
        )

    def encode_batch(self, batch: SourceBatch, device: jax.Device) -> EncoderOutput:
        """Dispatch `batch` to `device`, without waiting for the result."""
        spans = _pack_batch_spans(batch) if self._has_span_head else None
        weights = self.weights.get_replica(device)
        return _run_encoder(self._config, self._dtype, weights, batch.token_ids, batch.lengths, spans)

    def score_spans(
        self,
        sources: Iterable[Source],
        on_submit: Callable[[], object] | None = None,
        policy: BatchPolicy | None = None,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each source's index and its padded phrase logits, in completion order.

        `on_submit` is as in `run_on_devices`. `policy` overrides the batch shapes, to reuse another runner's.
        """
        task = self._build_task(lambda batch, output: output.fetch_phrase_logits(), NO_PHRASE_LOGITS)
        return run_on_devices(task, sources, self.weights.devices, policy or self._policy, on_submit)

    def compute_states(
        self, token_id_arrays: Iterable[np.ndarray], transform: Callable[[Array], Any] | None = None
    ) -> Iterator[tuple[int, Any]]:
        """Yield each source's index and its states [token, hidden] on the host, in completion order.

        `transform` maps a padded batch [row, width, hidden] to a pytree of arrays [row, width, ...] before they leave
        the device, for example to quantize them. A source's result is then that pytree, or None if it has no tokens.
        """

        def fetch_states(batch: SourceBatch, output: EncoderOutput) -> Iterator[Any]:
            states = jax.device_get(transform(output.states) if transform else output.states)
            leaves, structure = jax.tree.flatten(states)
            for row_index, length in enumerate(batch.lengths):
                yield jax.tree.unflatten(structure, [leaf[row_index, :length] for leaf in leaves])

        task = self._build_task(fetch_states, None)
        return run_on_devices(task, map(Source, token_id_arrays), self.weights.devices, self._policy)

    def _build_task(
        self, fetch_rows: Callable[[SourceBatch, EncoderOutput], Iterable[Any]], empty_result: Any
    ) -> DeviceTask[SourceBatch, Any]:
        def encode_batches(
            device: jax.Device, slot_count: int, batches: Iterator[SourceBatch]
        ) -> Iterator[tuple[int, Any]]:
            for batch in batches:
                rows = fetch_rows(batch, self.encode_batch(batch, device))
                yield from zip(batch.source_indices, rows, strict=False)

        return DeviceTask(lambda batch: batch, encode_batches, empty_result)


def _pack_batch_spans(batch: SourceBatch) -> np.ndarray:
    """Return the spans of `batch` as [row, span, column], with one source in each row."""
    row_count, width = batch.token_ids.shape
    tables = [source.span_table for source in batch.sources]
    capacity = choose_span_capacity(max(map(len, tables)), SPAN_CAPACITY_PER_TOKEN * width)
    return pack_spans(tables, range(len(tables)), [0] * len(tables), row_count, capacity)
