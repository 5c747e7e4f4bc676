"""The compiled steps of continuous batching: prefill new searches, insert them into slots, and advance all slots."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int, Num

from corrkg_jax.inference.beam_search import BeamSearchConfig, BeamState, init_beam_state, run_decode_loop
from corrkg_jax.inference.kv_cache import KVCache, extend_cache, init_cache, insert_into_cache, prefill_cache
from corrkg_jax.inference.shortlist import select_shortlists
from corrkg_jax.models.bart import Bart
from corrkg_jax.models.config import BartConfig
from corrkg_jax.models.layers import Weights
from corrkg_jax.runtime.compilation import jit_with_cpu_options
from corrkg_jax.runtime.logits import Logits

BYTES_PER_LOGIT = 3 * 4
"""A step is budgeted three float32 arrays of the logits' shape."""


class DecodeConfig(NamedTuple):
    """Everything except array shapes that the compiled steps depend on."""

    model: BartConfig
    dtype: str
    search: BeamSearchConfig
    shortlist_size: int | None
    """The number of tokens that a source's beams choose from, or None for the full vocabulary."""
    has_int8_logits: bool
    """Whether full-vocabulary logits are estimated in int8, and only the top candidates are scored exactly."""

    @property
    def special_token_ids(self) -> list[int]:
        return sorted({self.search.start_token_id, self.search.first_token_id, self.search.end_token_id})

    @property
    def output_search(self) -> BeamSearchConfig:
        """`search` in the output layer's token ids, which are indices into the shortlist if there is one."""
        if not self.shortlist_size:
            return self.search
        get_index = self.special_token_ids.index
        return replace(
            self.search,
            start_token_id=get_index(self.search.start_token_id),
            first_token_id=get_index(self.search.first_token_id),
            end_token_id=get_index(self.search.end_token_id),
        )

    @property
    def output_size(self) -> int:
        return self.shortlist_size or self.model.padded_vocab_size

    @property
    def bytes_per_slot(self) -> int:
        """The memory of one search: its KV cache, its shortlist's embeddings and its logits."""
        cache_entry_count = self.search.beam_count * self.search.max_new_tokens + self.model.max_position_embeddings
        vector_count = 2 * self.model.decoder_layers * cache_entry_count + (self.shortlist_size or 0)
        vector_bytes = self.model.d_model * jnp.dtype(self.dtype).itemsize
        return vector_count * vector_bytes + BYTES_PER_LOGIT * self.search.beam_count * self.output_size


class SearchBatch(NamedTuple):
    """One search for each row."""

    beams: BeamState
    cache: KVCache
    shortlists: Int[Array, "batch shortlist"] | None


class DecodeState(NamedTuple):
    """A device's state between steps."""

    searches: SearchBatch
    """One row for each slot."""
    logits_buffer: Num[Array, "slot beam output"]


@partial(jit_with_cpu_options, static_argnums=(0, 1))
def init_decode_state(config: DecodeConfig, slot_count: int) -> DecodeState:
    """Return a state in which all `slot_count` slots are inactive."""
    search = config.search
    prefill_logits = jax.ShapeDtypeStruct((slot_count, 1, config.model.padded_vocab_size), jnp.float32)
    beams = jax.tree.map(jnp.zeros_like, jax.eval_shape(partial(init_beam_state, search), prefill_logits))
    cache = init_cache(config.model, slot_count, search.beam_count, search.max_new_tokens, config.dtype)
    shortlists = jnp.zeros((slot_count, config.shortlist_size), jnp.int32) if config.shortlist_size else None
    logits_dtype = jnp.int32 if config.has_int8_logits and not config.shortlist_size else jnp.float32
    logits_buffer = jnp.zeros((slot_count, search.beam_count, config.output_size), logits_dtype)
    return DecodeState(SearchBatch(beams, cache, shortlists), logits_buffer)


def prefill(
    config: DecodeConfig,
    weights: Weights,
    encoder_states: Float[Array, "batch source hidden"],
    source_lengths: Int[ArrayLike, " batch"],
    required_token_mask: Bool[ArrayLike, "batch vocab"] | None,
) -> SearchBatch:
    """Start a search for each row of `encoder_states`. `required_token_mask` is given if there is a shortlist.

    This is two programs, so that only the first is compiled for each source width, and only the second for each search.
    """
    hidden_states, cache = _decode_prefix(config.model, config.dtype, weights, encoder_states, source_lengths)
    beams, shortlists = _choose_first_beams(config, weights, hidden_states, required_token_mask)
    return SearchBatch(beams, cache, shortlists)


@partial(jit_with_cpu_options, static_argnums=(0, 1))
def _decode_prefix(
    config: BartConfig, dtype: str, weights: Weights, encoder_states: Array, source_lengths: Array
) -> tuple[Array, KVCache]:
    prefix_ids = jnp.array([config.decoder_start_token_id, config.first_token_id])
    return prefill_cache(Bart(config, weights, dtype), encoder_states, source_lengths, prefix_ids)


@partial(jit_with_cpu_options, static_argnums=0)
def _choose_first_beams(
    config: DecodeConfig, weights: Weights, hidden_states: Array, required_token_mask: Array | None
) -> tuple[BeamState, Array | None]:
    model = Bart(config.model, weights, config.dtype)
    logits = model.build_output_layer()(hidden_states)
    shortlists = None
    if config.shortlist_size and required_token_mask is not None:
        shortlists = select_shortlists(
            logits.read_range()[:, 0], required_token_mask, config.special_token_ids, config.shortlist_size
        )
        logits = model.build_output_layer(shortlists)(hidden_states)
    return init_beam_state(config.output_search, logits), shortlists


@partial(jit_with_cpu_options, donate_argnums=0)
def insert_into_slots(state: DecodeState, slot_indices: Int[Array, " row"], prefilled: SearchBatch) -> DecodeState:
    """Copy each row of `prefilled` into its slot. Out-of-range `slot_indices` are skipped."""
    beams, shortlists = jax.tree.map(
        lambda slots, rows: slots.at[slot_indices].set(rows, mode="drop"),
        (state.searches.beams, state.searches.shortlists),
        (prefilled.beams, prefilled.shortlists),
    )
    cache = insert_into_cache(state.searches.cache, slot_indices, prefilled.cache)
    return DecodeState(SearchBatch(beams, cache, shortlists), state.logits_buffer)


@partial(jit_with_cpu_options, static_argnums=0, donate_argnums=2)
def advance_searches(
    config: DecodeConfig, weights: Weights, state: DecodeState, max_active_count: Array
) -> DecodeState:
    """Run decoding steps until at most `max_active_count` slots are still active."""
    beams, cache, shortlists = state.searches
    model = Bart(config.model, weights, config.dtype)
    output_layer = model.build_output_layer(shortlists)

    def run_decoder_step(
        cache: KVCache, token_ids: Array, parent_indices: Array, positions: Array, is_active: Array
    ) -> tuple[Logits, KVCache]:
        vocabulary_ids = output_layer.get_vocabulary_ids(token_ids)
        hidden_states, cache = extend_cache(model, cache, vocabulary_ids, parent_indices, positions, is_active)
        return output_layer(hidden_states), cache

    beams, cache, logits_buffer = run_decode_loop(
        config.output_search, run_decoder_step, beams, cache, state.logits_buffer, max_active_count
    )
    return DecodeState(SearchBatch(beams, cache, shortlists), logits_buffer)
