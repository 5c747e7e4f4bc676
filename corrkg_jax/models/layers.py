"""The transformer layer that BART, BERT and the span head share, for training and for cached decoding.

Modules wrap the arrays of a flat dictionary without copying them. That dictionary is what the package passes through
`jax.jit` and stores. Attributes have the names of transformers' BART, so a parameter's path is its checkpoint key.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jax.tree_util import Partial
from jaxtyping import Float

from corrkg_jax.models.attention import AttentionMask, KeyValues, compute_attention, compute_windowed_attention
from corrkg_jax.models.config import LayerConfig
from corrkg_jax.models.dropout import Dropout
from corrkg_jax.runtime.matmul import matmul, matmul_quantized

Weights = Mapping[str, Array]
HiddenStates = Float[Array, "batch token hidden"]


def gelu(inputs: Array) -> Array:
    """The exact GELU. `jax.nn.gelu` computes it with erfc, which takes twice as long as erf."""
    return 0.5 * inputs * (1 + lax.erf(inputs * math.sqrt(0.5)))


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": gelu,
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}


class ParameterScope(NamedTuple):
    """The `weights` whose names start with `prefix`, and the `dtype` of matrix multiplications."""

    weights: Weights
    dtype: str
    prefix: str = ""

    def enter_scope(self, name: str) -> "ParameterScope":
        return self._replace(prefix=f"{self.prefix}{name}.")

    def has_weight(self, name: str) -> bool:
        return self.prefix + name in self.weights

    def create_parameter(self, name: str) -> nnx.Param:
        return nnx.Param(self.weights[self.prefix + name])


def flatten_weights(module: nnx.Module) -> dict[str, Array]:
    """Return the array of each variable of `module` under its dotted attribute path."""
    return {".".join(map(str, path)): variable.get_value() for path, variable in nnx.to_flat_state(nnx.state(module))}


class Embedding(nnx.Module):
    """A lookup table, which stays in float32."""

    def __init__(self, scope: ParameterScope) -> None:
        self.weight = scope.create_parameter("weight")

    def __call__(self, indices: Array) -> Array:
        return jnp.asarray(self.weight[...])[indices]


class Linear(nnx.Module):
    """A linear layer whose weight is [output, input], in a floating dtype or in int8 with a `scale` for each row.

    If the scope has LoRA factors, with B already scaled, their update is applied without forming the product B A.
    """

    def __init__(self, scope: ParameterScope) -> None:
        self.dtype = scope.dtype
        self.weight = scope.create_parameter("weight")
        self.bias = scope.create_parameter("bias")
        self.is_quantized = scope.has_weight("scale")
        if self.is_quantized:
            self.scale = scope.create_parameter("scale")
        self.has_lora = scope.has_weight("lora_A.weight")
        if self.has_lora:
            self.lora_a = scope.create_parameter("lora_A.weight")
            self.lora_b = scope.create_parameter("lora_B.weight")

    def __call__(self, inputs: Array) -> Array:
        project = partial(matmul, dtype=self.dtype, transpose_right=True)
        if self.is_quantized:
            outputs = matmul_quantized(inputs, self.weight[...], self.scale[...])
        else:
            outputs = project(inputs, self.weight[...])
        if self.has_lora:
            outputs += project(project(inputs, self.lora_a[...]), self.lora_b[...])
        return outputs + jnp.broadcast_to(self.bias[...], outputs.shape)


class LayerNorm(nnx.Module):
    def __init__(self, scope: ParameterScope, epsilon: float = LayerConfig.layer_norm_epsilon) -> None:
        self.epsilon = epsilon
        self.weight = scope.create_parameter("weight")
        self.bias = scope.create_parameter("bias")

    def __call__(self, hidden_states: HiddenStates) -> HiddenStates:
        centered = hidden_states - hidden_states.mean(-1, keepdims=True)
        normalized = centered * lax.rsqrt(jnp.square(centered).mean(-1, keepdims=True) + self.epsilon)
        return normalized * self.weight[None, None] + self.bias[None, None]


class MultiHeadAttention(nnx.Module):
    """Attention whose keys and values are projected separately, so that the caller can cache them."""

    def __init__(self, scope: ParameterScope, config: LayerConfig) -> None:
        self.config = config
        self.dtype = scope.dtype
        self.q_proj = Linear(scope.enter_scope("q_proj"))
        self.k_proj = Linear(scope.enter_scope("k_proj"))
        self.v_proj = Linear(scope.enter_scope("v_proj"))
        self.out_proj = Linear(scope.enter_scope("out_proj"))

    def _split_heads(self, vectors: HiddenStates) -> Float[Array, "batch head token head_size"]:
        return vectors.reshape(*vectors.shape[:2], self.config.head_count, -1).swapaxes(1, 2)

    def project_key_values(self, hidden_states: HiddenStates) -> KeyValues:
        return KeyValues(self._split_heads(self.k_proj(hidden_states)), self._split_heads(self.v_proj(hidden_states)))

    def __call__(
        self, hidden_states: HiddenStates, key_values: KeyValues, mask: AttentionMask, dropout: Dropout
    ) -> tuple[HiddenStates, Array | None]:
        """Return the output and the attention weights, which are None if `mask` has a `key_limit`."""
        queries = self._split_heads(self.q_proj(hidden_states))
        attention_weights = None
        if mask.key_limit is None:
            head_outputs, attention_weights = compute_attention(
                queries, key_values, mask.is_visible, self.dtype, dropout, self.config.attention_dropout
            )
        else:
            head_outputs = compute_windowed_attention(queries, key_values, mask.is_visible, mask.key_limit, self.dtype)
        return self.out_proj(head_outputs.swapaxes(1, 2).reshape(hidden_states.shape)), attention_weights


class TransformerLayer(nnx.Module):
    """A post-norm transformer layer, with cross-attention if `config.has_cross_attention`.

    `encode` and `decode` are jitted so that all layers of a stack share one trace, since every new process pays for
    tracing. XLA inlines them again.
    """

    def __init__(self, scope: ParameterScope, config: LayerConfig) -> None:
        epsilon = config.layer_norm_epsilon
        self.config = config
        self.self_attn = MultiHeadAttention(scope.enter_scope("self_attn"), config)
        self.self_attn_layer_norm = LayerNorm(scope.enter_scope("self_attn_layer_norm"), epsilon)
        if config.has_cross_attention:
            self.encoder_attn = MultiHeadAttention(scope.enter_scope("encoder_attn"), config)
            self.encoder_attn_layer_norm = LayerNorm(scope.enter_scope("encoder_attn_layer_norm"), epsilon)
        self.fc1 = Linear(scope.enter_scope("fc1"))
        self.fc2 = Linear(scope.enter_scope("fc2"))
        self.final_layer_norm = LayerNorm(scope.enter_scope("final_layer_norm"), epsilon)

    def _apply_self_attention(
        self, hidden_states: HiddenStates, key_values: KeyValues, mask: AttentionMask, dropout: Dropout
    ) -> HiddenStates:
        update, _ = self.self_attn(hidden_states, key_values, mask, dropout)
        return self.self_attn_layer_norm(hidden_states + dropout(update, self.config.hidden_dropout))

    def _apply_feed_forward(self, hidden_states: HiddenStates, dropout: Dropout) -> HiddenStates:
        activations = _ACTIVATIONS[self.config.activation](self.fc1(hidden_states))
        update = self.fc2(dropout(activations, self.config.activation_dropout))
        return self.final_layer_norm(hidden_states + dropout(update, self.config.hidden_dropout))

    @jax.jit
    def encode(self, hidden_states: HiddenStates, mask: AttentionMask, dropout: Dropout) -> HiddenStates:
        """Apply self-attention and the feed-forward block."""
        key_values = self.self_attn.project_key_values(hidden_states)
        hidden_states = self._apply_self_attention(hidden_states, key_values, mask, dropout)
        return self._apply_feed_forward(hidden_states, dropout)

    @jax.jit
    def decode(
        self,
        hidden_states: HiddenStates,
        self_attention_mask: AttentionMask,
        source_key_values: KeyValues,
        cross_attention_mask: AttentionMask,
        update_cache: Partial | None,
        dropout: Dropout,
    ) -> tuple[HiddenStates, KeyValues, Array | None]:
        """Return the output, the keys and values that self-attention read, and the cross-attention weights."""
        key_values = self.self_attn.project_key_values(hidden_states)
        if update_cache is not None:
            key_values = update_cache(key_values)
        hidden_states = self._apply_self_attention(hidden_states, key_values, self_attention_mask, dropout)
        update, cross_attention = self.encoder_attn(hidden_states, source_key_values, cross_attention_mask, dropout)
        hidden_states = self.encoder_attn_layer_norm(hidden_states + dropout(update, self.config.hidden_dropout))
        return self._apply_feed_forward(hidden_states, dropout), key_values, cross_attention


def build_layers(scope: ParameterScope, config: LayerConfig, layer_count: int) -> nnx.List:
    """Build the transformer layers whose weights are `layers.<index>.*` in `scope`."""
    return nnx.List([TransformerLayer(scope.enter_scope(f"layers.{index}"), config) for index in range(layer_count)])


def run_encoder_layers(
    layers: nnx.List, hidden_states: HiddenStates, mask: AttentionMask, dropout: Dropout, use_remat: bool = False
) -> HiddenStates:
    """Apply `layers` in order. With `use_remat`, the backward pass recomputes each layer's activations."""
    encode = jax.checkpoint(TransformerLayer.encode) if use_remat else TransformerLayer.encode
    for layer in layers:
        hidden_states = encode(layer, hidden_states, mask, dropout.split())
    return hidden_states
