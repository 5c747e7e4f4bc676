"""BART's encoder and decoder."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import jax
from flax import nnx
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Float, Int

from corrkg_jax.models.attention import AttentionMask, KeyValues
from corrkg_jax.models.config import POSITION_OFFSET, BartConfig
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.models.layers import (
    Embedding,
    HiddenStates,
    LayerNorm,
    ParameterScope,
    TransformerLayer,
    Weights,
    build_layers,
    run_encoder_layers,
)


class _BartStack(nnx.Module):
    """The position embeddings and input normalization that the encoder and the decoder each have."""

    def __init__(self, config: BartConfig, scope: ParameterScope, use_remat: bool) -> None:
        self.config = config
        self.use_remat = use_remat
        self.embed_positions = Embedding(scope.enter_scope("embed_positions"))
        self.layernorm_embedding = LayerNorm(scope.enter_scope("layernorm_embedding"))

    def _add_positions(self, token_embeddings: HiddenStates, positions: Array, dropout: Dropout) -> HiddenStates:
        scale = math.sqrt(self.config.d_model) if self.config.scale_embedding else 1
        embeddings = token_embeddings * scale + self.embed_positions(positions + POSITION_OFFSET)
        return dropout(self.layernorm_embedding(embeddings), self.config.dropout)


class BartEncoder(_BartStack):
    """BART's `Encoder`. It holds the token embeddings, and needs none of the decoder's weights.

    The arguments are those of `Bart`.
    """

    def __init__(self, config: BartConfig, weights: Weights, dtype: str = "float32", use_remat: bool = False) -> None:
        scope = ParameterScope(weights, dtype, "encoder.")
        super().__init__(config, scope, use_remat)
        self.embed_tokens = Embedding(ParameterScope(weights, dtype, "shared."))
        self.layers = build_layers(scope, config.encoder_layer_config, config.encoder_layers)

    def __call__(
        self,
        token_ids: Int[Array, "batch token"],
        positions: Int[Array, "#batch token"],
        attention_mask: AttentionMask,
        dropout: Dropout = NO_DROPOUT,
    ) -> HiddenStates:
        """See `Encoder.__call__`."""
        hidden_states = self._add_positions(self.embed_tokens(token_ids), positions, dropout)
        return run_encoder_layers(self.layers, hidden_states, attention_mask, dropout, self.use_remat)


class DecoderOutput(NamedTuple):
    hidden_states: Float[Array, "batch target hidden"]
    cross_attention: Float[Array, "batch head target source"] | None
    """The last layer's weights before dropout. None if the cross-attention mask has a `key_limit`."""
    key_values: list[KeyValues]
    """The keys and values that each layer's self-attention read."""


class BartDecoder(_BartStack):
    """BART's decoder. It takes embedded tokens, so that the tied embedding matrix is one parameter with one owner."""

    def __init__(self, config: BartConfig, weights: Weights, dtype: str, use_remat: bool) -> None:
        scope = ParameterScope(weights, dtype, "decoder.")
        super().__init__(config, scope, use_remat)
        self.layers = build_layers(scope, config.decoder_layer_config, config.decoder_layers)

    def __call__(
        self,
        token_embeddings: HiddenStates,
        positions: Array,
        self_attention_mask: AttentionMask,
        source_key_values: Sequence[KeyValues],
        cross_attention_mask: AttentionMask,
        dropout: Dropout,
        cache_updates: Sequence[Partial],
    ) -> DecoderOutput:
        decode = jax.checkpoint(TransformerLayer.decode) if self.use_remat else TransformerLayer.decode
        hidden_states = self._add_positions(token_embeddings, positions, dropout)
        key_values_by_layer = []
        cross_attention = None
        for layer, source, update_cache in zip_longest(self.layers, source_key_values, cache_updates):
            hidden_states, key_values, cross_attention = decode(
                layer, hidden_states, self_attention_mask, source, cross_attention_mask, update_cache, dropout.split()
            )
            key_values_by_layer.append(key_values)
        return DecoderOutput(hidden_states, cross_attention, key_values_by_layer)
