"""Masked scaled dot-product attention. One function serves padded, packed and cached sequences."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from corrkg_jax.models.config import MASKED_LOGIT
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.runtime.matmul import apply_fusion_barrier, matmul

_WINDOW_SIZES = (64, 128, 192, 256, 320, 384, 448, 512, 1024)


class KeyValues(NamedTuple):
    """The keys and values of one attention block, each [batch, head, key, head size]."""

    keys: Array
    values: Array


class AttentionMask(NamedTuple):
    """Specifies the keys that each query attends to."""

    is_visible: Bool[Array, "#batch #query key"]
    key_limit: Int[Array, ""] | None = None
    """If set, no key at or after this index is visible, so that a mostly empty cache is not read to its end."""


def build_padding_mask(width: int, lengths: Int[Array, " batch"]) -> tuple[Int[Array, "1 width"], AttentionMask]:
    """Build an `Encoder`'s positions and attention mask for right-padded sequences.

    Args:
        width: The padded length.
        lengths: The number of real tokens in each sequence.

    Returns:
        The positions, and a mask that hides the padding.
    """
    positions = jnp.arange(width)[None]
    return positions, AttentionMask((positions < lengths[:, None])[:, None])


def build_segment_mask(
    query_segment_ids: Int[Array, "row query"], key_segment_ids: Int[Array, "row key"], is_causal: bool = False
) -> AttentionMask:
    """Return a mask in which a query attends to the keys of its segment: with `is_causal`, only up to its index."""
    is_same_segment = jnp.equal(query_segment_ids[:, :, None], key_segment_ids[:, None, :])
    return AttentionMask(jnp.tril(is_same_segment) if is_causal else is_same_segment)


def compute_attention(
    queries: Float[Array, "batch head query head_size"],
    key_values: KeyValues,
    is_visible: Bool[Array, "#batch #query key"],
    dtype: str,
    dropout: Dropout = NO_DROPOUT,
    dropout_rate: float = 0,
) -> tuple[Float[Array, "batch head query head_size"], Float[Array, "batch head query key"]]:
    """Return the attention output, and the attention weights before dropout."""
    scores = matmul(queries * queries.shape[-1] ** -0.5, key_values.keys, dtype, transpose_right=True)
    scores = apply_fusion_barrier(scores) + jnp.where(is_visible[:, None], 0, MASKED_LOGIT)
    # Normalizing the outputs instead of the far larger weights saves passes over those, mainly in the backward pass.
    exponentials = apply_fusion_barrier(jnp.exp(scores - lax.stop_gradient(scores.max(axis=-1, keepdims=True))))
    normalizers = exponentials.sum(axis=-1, keepdims=True)
    weighted_values = apply_fusion_barrier(matmul(dropout(exponentials, dropout_rate), key_values.values, dtype))
    return weighted_values / normalizers, exponentials / normalizers


def _slice_cache(cache: Array, key_count: int, dtype: str) -> Array:
    """Return `cache[:, :, :key_count]` reinterpreted as `dtype`. A CPU copies flattened rows twice as fast."""
    batch_size, head_count, _, head_size = cache.shape
    rows = cache.reshape(batch_size * head_count, -1)[:, : key_count * head_size].view(dtype)
    return apply_fusion_barrier(rows).reshape(batch_size, head_count, key_count, head_size)


@partial(jax.jit, static_argnames="dtype")
def compute_windowed_attention(
    queries: Array, key_values: KeyValues, is_visible: Array, key_limit: Array, dtype: str
) -> Array:
    """Return the output of `compute_attention` over the smallest window that contains the first `key_limit` keys.

    `key_values` holds the bit patterns of `dtype`.
    """
    key_count = is_visible.shape[-1]
    window_sizes = [window_size for window_size in _WINDOW_SIZES if window_size < key_count]

    def attend_to_window(window_size: int) -> Array:
        window = KeyValues(*(_slice_cache(cache, window_size, dtype) for cache in key_values))
        return compute_attention(queries, window, is_visible[..., :window_size], dtype)[0]

    branch_index = jnp.sum(key_limit > jnp.array(window_sizes, jnp.int32))
    return lax.switch(branch_index, [partial(attend_to_window, size) for size in (*window_sizes, key_count)])
