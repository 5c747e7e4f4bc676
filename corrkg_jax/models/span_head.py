"""The span head, which predicts for each phrase of a text the logit of its being a keyphrase.

The encoder's output is projected down and passes through the head's transformer layers. A span is represented by its
first token, its last token and the mean of its tokens. A phrase is the sum of its spans, divided by the square root of
their count.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array, lax
from jaxtyping import Float, Int

from corrkg_jax.errors import InputError
from corrkg_jax.models.attention import AttentionMask
from corrkg_jax.models.checkpoint.file_names import SPAN_HEAD_FILE
from corrkg_jax.models.checkpoint.weights import describe_shape_mismatches
from corrkg_jax.models.config import LayerConfig, WeightShapes, compute_affine_shapes, compute_layer_shapes
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.models.layers import LayerNorm, Linear, ParameterScope, Weights, build_layers, gelu, run_encoder_layers
from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX, SPAN_KIND, SPAN_KIND_COUNT
from corrkg_jax.runtime.segments import sum_row_segments

HEAD_PREFIX = "head."
"""The prefix of the head's weight names."""
_POSITION_BUCKET_SIZE = 8
_POSITION_BUCKET_COUNT = 64
_MENTION_BUCKET_COUNT = 12
_ATTENTION_HEAD_SIZE = 64
_DROPOUT_RATE = 0.1
_INITIAL_LOGIT = -4.5
"""Few phrases are keyphrases, so a new head predicts a probability of about 1%."""
_MATRIX_INIT_GAIN = 0.6
_EMBEDDING_INIT_STD = 0.1


def _build_layer_config(width: int) -> LayerConfig:
    head_count = width // _ATTENTION_HEAD_SIZE if width % _ATTENTION_HEAD_SIZE == 0 else 1
    return LayerConfig(width, head_count, intermediate_size=2 * width, hidden_dropout=_DROPOUT_RATE)


def _compute_head_shapes(encoder_width: int, width: int, layer_count: int) -> WeightShapes:
    shapes = {
        **compute_layer_shapes(_build_layer_config(width), "layers", layer_count),
        **compute_affine_shapes("norm", encoder_width),
        **compute_affine_shapes("narrow", width, encoder_width),
        **compute_affine_shapes("ends", 3 * width, width),
        **compute_affine_shapes("mix", width, width),
        **compute_affine_shapes("output", 1, width),
        "positions": (_POSITION_BUCKET_COUNT, width),
        "kinds": (SPAN_KIND_COUNT, width),
        "counts": (_MENTION_BUCKET_COUNT, width),
    }
    return {HEAD_PREFIX + name: shape for name, shape in shapes.items()}


def _infer_head_size(weights: Weights) -> tuple[int, int]:
    """Return the width and the layer count of the head in `weights`."""
    width = np.shape(weights.get(f"{HEAD_PREFIX}narrow.bias", [0]))[0]
    layer_count = sum(name.startswith(HEAD_PREFIX) and name.endswith("fc1.bias") for name in weights)
    return width, layer_count


def init_head_weights(encoder_width: int, width: int, layer_count: int, seed: int) -> dict[str, np.ndarray]:
    """Return random weights for a head of `width` and `layer_count` on an encoder of hidden size `encoder_width`."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in _compute_head_shapes(encoder_width, width, layer_count).items():
        if len(shape) == 1:
            weights[name] = np.full(shape, 1 if name.endswith("norm.weight") else 0, np.float32)
        else:
            is_embedding = not name.endswith(".weight")
            standard_deviation = _EMBEDDING_INIT_STD if is_embedding else _MATRIX_INIT_GAIN / math.sqrt(shape[1])
            weights[name] = rng.normal(0, standard_deviation, shape).astype(np.float32)
    weights[f"{HEAD_PREFIX}output.bias"] += _INITIAL_LOGIT
    return weights


def check_head_weights(weights: Mapping[str, Any], encoder_width: int) -> None:
    """Raise `InputError` unless `weights` are those of a head on an encoder of hidden size `encoder_width`."""
    expected_shapes = _compute_head_shapes(encoder_width, *_infer_head_size(weights))
    if mismatches := describe_shape_mismatches(weights, expected_shapes, weights.keys() - expected_shapes.keys()):
        raise InputError(f"The model's {SPAN_HEAD_FILE} does not match its encoder: {mismatches}.")


@jax.vmap
def _gather_tokens(token_vectors: Array, token_indices: Array) -> Array:
    return token_vectors[token_indices]


class SpanHead(nnx.Module):
    """Scores candidate phrases from the output of any `Encoder`.

    Args:
        weights: A flat dictionary with the head's weights, whose names start with "head.". It determines the sizes.
        dtype: The dtype of matrix multiplications.
    """

    def __init__(self, weights: Weights, dtype: str = "float32") -> None:
        width, layer_count = _infer_head_size(weights)
        scope = ParameterScope(weights, dtype, HEAD_PREFIX)
        self.input_norm = LayerNorm(scope.enter_scope("norm"))
        self.down_projection = Linear(scope.enter_scope("narrow"))
        self.position_embeddings = scope.create_parameter("positions")
        self.layers = build_layers(scope, _build_layer_config(width), layer_count)
        self.span_projection = Linear(scope.enter_scope("ends"))
        self.kind_embeddings = scope.create_parameter("kinds")
        self.phrase_projection = Linear(scope.enter_scope("mix"))
        self.mention_count_embeddings = scope.create_parameter("counts")
        self.output_projection = Linear(scope.enter_scope("output"))

    def __call__(
        self,
        encoder_states: Float[Array, "row token hidden"],
        positions: Int[Array, "#row token"],
        attention_mask: AttentionMask,
        spans: Int[Array, "row span column"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "row span"]:
        """Compute a logit for each phrase.

        Args:
            encoder_states: The encoder's output.
            positions: The positions that the encoder was called with.
            attention_mask: The mask that the encoder was called with.
            spans: For each span, its first and last token, its kind and its phrase index, which is -1 for padding.
                `corrkg_jax.preprocessing.span_table.pack_spans` builds this table.
            dropout: The dropout state.

        Returns:
            Each row's logits by phrase index. Entries after the last phrase are meaningless.
        """
        position_buckets = jnp.minimum(positions // _POSITION_BUCKET_SIZE, _POSITION_BUCKET_COUNT - 1)
        position_embeddings = self.position_embeddings[position_buckets]
        hidden_states = self.down_projection(self.input_norm(encoder_states)) + position_embeddings
        hidden_states = run_encoder_layers(self.layers, dropout(hidden_states, _DROPOUT_RATE), attention_mask, dropout)
        return self._score_phrases(self._embed_spans(hidden_states, spans), spans[..., PHRASE_INDEX], dropout)

    def _embed_spans(self, hidden_states: Array, spans: Array) -> Float[Array, "row span width"]:
        first_indices, last_indices = spans[..., FIRST_TOKEN], spans[..., LAST_TOKEN]
        start_features, end_features, pooled_features = jnp.split(self.span_projection(hidden_states), 3, axis=-1)
        # A span's mean is a difference of prefix sums, so it needs only one gather at each end.
        prefix_sums = pooled_features.cumsum(axis=1)
        start_table = jnp.concatenate([start_features, prefix_sums - pooled_features], axis=-1)
        end_table = jnp.concatenate([end_features, prefix_sums], axis=-1)
        start_vectors, sums_before = jnp.split(_gather_tokens(start_table, first_indices), 2, axis=-1)
        end_vectors, sums_through = jnp.split(_gather_tokens(end_table, last_indices), 2, axis=-1)
        span_lengths = jnp.maximum(last_indices - first_indices + 1, 1)[..., None]
        mean_vectors = (sums_through - sums_before) / span_lengths
        return gelu(start_vectors + end_vectors + mean_vectors + self.kind_embeddings[spans[..., SPAN_KIND]])

    def _score_phrases(self, span_vectors: Array, phrase_indices: Array, dropout: Dropout) -> Float[Array, "row span"]:
        mention_counts = sum_row_segments(jnp.ones(phrase_indices.shape, jnp.int32), phrase_indices)
        normalizers = lax.rsqrt(jnp.maximum(mention_counts, 1.0))[..., None]
        phrase_vectors = dropout(sum_row_segments(span_vectors, phrase_indices) * normalizers, _DROPOUT_RATE)
        count_embeddings = self.mention_count_embeddings[jnp.minimum(mention_counts, _MENTION_BUCKET_COUNT - 1)]
        return self.output_projection(gelu(self.phrase_projection(phrase_vectors) + count_embeddings))[..., 0]
