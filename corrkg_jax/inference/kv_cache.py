"""The decoder's keys and values during beam search, stored once however many beams share them.

A source's beams form a prefix tree. Each node of the tree has one cache entry, which never moves, and a beam is a mask
over the entries of its ancestors. Entries without a descendant beam are reused, lowest index first, so the live entries
stay near the front and attention reads a short range. The source's keys and values are also stored once, and its beams
are that many queries against them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Bool, Float, Int

from corrkg_jax.models.attention import AttentionMask, KeyValues, build_padding_mask
from corrkg_jax.models.bart import Bart
from corrkg_jax.models.config import BartConfig

BFLOAT16_STORAGE_DTYPE = "uint16"
"""To write one entry of a bfloat16 array, XLA on a CPU would convert the entire array to float32 and back."""


class KVCache(NamedTuple):
    source_key_values: list[KeyValues]
    """For each layer's cross-attention, [batch, head, source, head_width]."""
    source_lengths: Int[Array, " batch"]
    node_key_values: list[KeyValues]
    """For each layer's self-attention, [batch, head, node, head_width]."""
    ancestor_mask: Bool[Array, "batch beam node"]
    """Whether the node is on the beam's path from the root."""


def init_cache(config: BartConfig, slot_count: int, beam_count: int, max_new_tokens: int, dtype: str) -> KVCache:
    """Allocate for the worst case: sources of the maximum length, and beams that share no node."""
    if dtype == "bfloat16" and jax.default_backend() == "cpu":
        dtype = BFLOAT16_STORAGE_DTYPE
    head_count = config.decoder_attention_heads
    node_capacity = beam_count * max_new_tokens

    def allocate_key_values(capacity: int) -> list[KeyValues]:
        shape = (slot_count, head_count, capacity, config.d_model // head_count)
        return [KeyValues(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)) for _ in range(config.decoder_layers)]

    return KVCache(
        source_key_values=allocate_key_values(config.max_position_embeddings),
        source_lengths=jnp.zeros(slot_count, jnp.int32),
        node_key_values=allocate_key_values(node_capacity),
        ancestor_mask=jnp.zeros((slot_count, beam_count, node_capacity), bool),
    )


def prefill_cache(
    model: Bart,
    encoder_states: Float[Array, "batch source hidden"],
    source_lengths: Int[Array, " batch"],
    prefix_ids: Int[Array, " prefix"],
) -> tuple[Float[Array, "batch 1 hidden"], KVCache]:
    """Decode `prefix_ids`, which all beams share. Return the last hidden state, and a cache without spare capacity."""
    batch_size, source_width, _ = encoder_states.shape
    prefix_length = len(prefix_ids)
    source_key_values = model.project_source(encoder_states)
    _, source_mask = build_padding_mask(source_width, source_lengths)
    causal_mask = AttentionMask(jnp.tril(jnp.ones((1, prefix_length, prefix_length), bool)))
    token_ids = jnp.tile(prefix_ids[None], (batch_size, 1))
    output = model.decode(token_ids, jnp.arange(prefix_length)[None], causal_mask, source_key_values, source_mask)

    source_key_values, node_key_values = jax.tree.map(
        lambda array: array.astype(model.dtype), (source_key_values, output.key_values)
    )
    ancestor_mask = jnp.ones((batch_size, 1, prefix_length), bool)
    return output.hidden_states[:, -1:], KVCache(source_key_values, source_lengths, node_key_values, ancestor_mask)


def insert_into_cache(cache: KVCache, slot_indices: Int[Array, " row"], prefilled_cache: KVCache) -> KVCache:
    """Copy each row of `prefilled_cache` to the front of its slot. Out-of-range `slot_indices` are skipped."""

    def write_rows(destination: Array, rows: Array) -> Array:
        leading_slices = map(slice, rows.shape[1:])
        return destination.at[slot_indices, *leading_slices].set(rows.view(destination.dtype), mode="drop")

    cleared_mask = cache.ancestor_mask.at[slot_indices].set(False, mode="drop")
    return jax.tree.map(write_rows, cache._replace(ancestor_mask=cleared_mask), prefilled_cache)


def extend_cache(
    model: Bart,
    cache: KVCache,
    token_ids: Int[Array, "batch beam"],
    parent_indices: Int[Array, "batch beam"],
    positions: Int[Array, " batch"],
    is_active: Bool[Array, " batch"],
) -> tuple[Float[Array, "batch beam hidden"], KVCache]:
    """Append `token_ids` to the beams `parent_indices`, and return their hidden states and the updated cache."""
    batch_size, beam_count, node_capacity = cache.ancestor_mask.shape
    node_indices = jnp.arange(node_capacity)
    parent_mask = cache.ancestor_mask[jnp.arange(batch_size)[:, None], parent_indices] & is_active[:, None, None]
    # The nth free entry is the first at which the cumulative count of free entries reaches n.
    free_counts = jnp.cumsum(~parent_mask.any(axis=1), axis=-1)
    new_node_indices = jax.vmap(jnp.searchsorted, (0, None))(free_counts, jnp.arange(1, beam_count + 1))
    ancestor_mask = parent_mask | (new_node_indices[..., None] == node_indices[None, None])
    node_limit = jnp.max(jnp.where(ancestor_mask.any(axis=(0, 1)), node_indices + 1, 0))

    source_lengths = jnp.where(is_active, cache.source_lengths, 0)
    _, source_mask = build_padding_mask(cache.source_key_values[0].keys.shape[2], source_lengths)
    output = model.decode(
        token_ids,
        positions[:, None],
        AttentionMask(ancestor_mask, node_limit),
        cache.source_key_values,
        AttentionMask(source_mask.is_visible, source_lengths.max()),
        cache_updates=[Partial(_write_nodes, key_values, new_node_indices) for key_values in cache.node_key_values],
    )
    return output.hidden_states, cache._replace(node_key_values=output.key_values, ancestor_mask=ancestor_mask)


def _write_nodes(cached: KeyValues, node_indices: Int[Array, "batch beam"], new_key_values: KeyValues) -> KeyValues:
    """Write each beam's `new_key_values` to its entry of `cached`."""
    batch_size, head_count = new_key_values.keys.shape[:2]
    indices = jnp.arange(batch_size)[:, None, None], jnp.arange(head_count)[None, :, None], node_indices[:, None]

    def write_entries(destination: Array, entries: Array) -> Array:
        dtype = jnp.bfloat16 if destination.dtype == BFLOAT16_STORAGE_DTYPE else destination.dtype
        return destination.at[indices].set(entries.astype(dtype).view(destination.dtype), unique_indices=True)

    return jax.tree.map(write_entries, cached, new_key_values)
