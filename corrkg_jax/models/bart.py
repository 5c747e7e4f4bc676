"""BART (Lewis et al., 2020) as a Flax NNX module."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Float, Int, PRNGKeyArray

from corrkg_jax.errors import InputError
from corrkg_jax.models.attention import AttentionMask, KeyValues, build_segment_mask
from corrkg_jax.models.bart_stacks import BartDecoder, BartEncoder, DecoderOutput
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.file_names import ADAPTER_CONFIG_FILE, SPAN_HEAD_FILE
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, make_portable_name
from corrkg_jax.models.checkpoint.metadata import ModelDescription, ModelMetadata, load_model_description
from corrkg_jax.models.config import BartConfig, compute_weight_shapes
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.models.layers import HiddenStates, Weights, flatten_weights
from corrkg_jax.models.output_layer import OutputLayer
from corrkg_jax.models.tokenizer import Tokenizer

_CHECKPOINT_KEY_BY_PATH = {
    "encoder.embed_tokens.weight": "shared.weight",
    "quantized_output_matrix": "lm_head.weight",
    "quantized_output_scales": "lm_head.scale",
}
"""The variables whose attribute path is not their key in the flat dictionary."""


class Buffer(nnx.Variable):
    """A variable that is not an `nnx.Param`, so that `nnx.grad` and optimizers ignore it."""


class PackedTokens(NamedTuple):
    """Rows that each hold one or more sequences. Attention stays within a segment."""

    token_ids: Int[Array, "row width"]
    positions: Int[Array, "row width"]
    """Counted from 0 in each sequence."""
    segment_ids: Int[Array, "row width"]
    """The same non-negative value for a source and its target, which must be in the same row; -1 for padding."""


class BartOutput(NamedTuple):
    """The result of teacher forcing. Values at padded positions are finite and meaningless."""

    logits: Float[Array, "batch target vocab"]
    """`logits[:, t]` predicts `target_ids[:, t]`."""
    cross_attention: Float[Array, "batch head target source"]
    """The last decoder layer's attention weights, before dropout."""
    encoder_states: Float[Array, "batch source hidden"]
    padded_logits: Float[Array, "batch target padded_vocab"]
    """`logits` followed by columns of zero probability. With `Bart.padded_output_matrix`, it avoids two copies."""


class Bart(nnx.Module):
    """BART with its language modeling head, which is tied to the token embeddings.

    Matrix multiplications run in `dtype`. Parameters, softmax, normalization and residual connections stay in float32.
    As in transformers, `final_logits_bias` is a buffer and is not trained.

    Args:
        config: The model's sizes and special tokens.
        weights: The flat dictionary from `get_weights` or `ModelBundle`. Its arrays are wrapped and not copied, so a
            model can be built inside `jax.jit`.
        dtype: "float32" or "bfloat16".
        use_remat: Whether the backward pass recomputes each layer's activations, which saves memory.
    """

    def __init__(self, config: BartConfig, weights: Weights, dtype: str = "float32", use_remat: bool = False) -> None:
        self.config = config
        self.dtype = dtype
        self.pretrained_name: str | None = None
        self.encoder = BartEncoder(config, weights, dtype, use_remat)
        self.decoder = BartDecoder(config, weights, dtype, use_remat)
        # `quantize_weights` removes a bias of zeros, and adds the other two arrays.
        self.final_logits_bias = _create_buffer(weights, "final_logits_bias")
        self.quantized_output_matrix = _create_buffer(weights, "lm_head.weight")
        self.quantized_output_scales = _create_buffer(weights, "lm_head.scale")

    @classmethod
    def from_pretrained(
        cls, name: str | Path = DEFAULT_MODEL, *, dtype: str = "float32", use_remat: bool = False
    ) -> "Bart":
        """Load a BART checkpoint, or a LoRA adapter merged into its base model.

        Args:
            name: A directory, a Hugging Face hub name, or "default" for the bundled model.
            dtype: See `Bart`.
            use_remat: See `Bart`.

        Returns:
            The model, on the default device.

        Raises:
            InputError: If the model cannot be found, or its files are not a valid BART checkpoint.
        """
        bundle = ModelBundle.load(name).merge_adapter()
        model = cls(bundle.get_bart_config(), jax.device_put(bundle.weights), dtype, use_remat)
        model.pretrained_name = make_portable_name(str(name))
        return model

    def save_pretrained(self, directory: str | Path, tokenizer: Tokenizer | None = None) -> None:
        """Write a checkpoint for `from_pretrained`, `KeyphraseGenerator` and transformers.

        The text format of the model that `from_pretrained` loaded is kept. Its span head and calibration are not,
        because they were fitted to the original weights.

        Args:
            directory: The output directory, which is created if necessary.
            tokenizer: By default, that of the model that `from_pretrained` loaded.

        Raises:
            InputError: If `directory` holds an adapter or a span head, which would be loaded with the new weights.
            ValueError: If there is no tokenizer, or the model has quantized weights or unmerged LoRA factors.
        """
        directory = Path(directory).expanduser()
        for file_name in (ADAPTER_CONFIG_FILE, SPAN_HEAD_FILE):
            if (directory / file_name).exists():
                raise InputError(f"{directory} contains another model's {file_name}. Choose another directory.")
        weights = self.get_weights()
        if mismatched_names := weights.keys() ^ compute_weight_shapes(self.config).keys():
            raise ValueError(f"Quantized weights and LoRA factors cannot be saved: see {min(mismatched_names)}.")
        if self.pretrained_name is not None:
            original = load_model_description(self.pretrained_name)
        elif tokenizer is not None:
            original = ModelDescription(self.config, tokenizer, ModelMetadata(), has_span_head=False)
        else:
            raise ValueError("tokenizer is required for a model that was not loaded by from_pretrained.")
        metadata = replace(original.metadata, selection={})
        ModelBundle(self.config, tokenizer or original.tokenizer, metadata, False, weights).save(directory)

    def get_weights(self) -> dict[str, Array]:
        """Return the flat dictionary that the constructor takes: transformers' names, with a padded vocabulary."""
        return {_CHECKPOINT_KEY_BY_PATH.get(path, path): array for path, array in flatten_weights(self).items()}

    @property
    def embedding_matrix(self) -> Float[Array, "vocab hidden"]:
        """The tied token embeddings, with one row for each column of `BartOutput.logits`."""
        return self.encoder.embed_tokens.weight[: self.config.vocab_size]

    @property
    def padded_output_matrix(self) -> Float[Array, "padded_vocab hidden"]:
        """The output layer's matrix, with one row for each column of `BartOutput.padded_logits`."""
        return self.build_output_layer().matrix

    def __call__(
        self,
        source_ids: Int[ArrayLike, "batch source"],
        target_ids: Int[ArrayLike, "batch target"],
        source_mask: ArrayLike | None = None,
        target_mask: ArrayLike | None = None,
        *,
        dropout_key: PRNGKeyArray | None = None,
    ) -> BartOutput:
        """Run the model with teacher forcing. It shifts `target_ids` to the right itself.

        Args:
            source_ids: [batch, source], including the special tokens.
            target_ids: [batch, target], including the special tokens.
            source_mask: [batch, source], boolean or integer, zero for padding. None means that there is no padding.
            target_mask: [batch, target], likewise.
            dropout_key: A PRNG key, which enables dropout.

        Returns:
            The logits, the last layer's cross-attention and the encoder's output.

        Raises:
            ValueError: If the shapes are inconsistent, the ids are not integers, or a sequence is longer than
                `config.max_position_embeddings`.
        """
        source = self._convert_padded_batch("source", source_ids, source_mask)
        target = self._convert_padded_batch("target", target_ids, target_mask)
        if len(source.token_ids) != len(target.token_ids):
            raise ValueError(
                f"source_ids has shape {source.token_ids.shape} and target_ids has shape {target.token_ids.shape}; "
                "expected the same batch size."
            )
        return self.run_teacher_forcing(source, target, Dropout.from_key(dropout_key))

    def _convert_padded_batch(self, name: str, token_ids: ArrayLike, mask: ArrayLike | None) -> PackedTokens:
        """Validate a padded batch, and represent it as packed rows of one segment each."""
        token_ids = jnp.asarray(token_ids)
        is_token = jnp.ones(token_ids.shape, bool) if mask is None else jnp.asarray(mask, bool)
        max_length = self.config.max_position_embeddings
        if token_ids.ndim != 2 or token_ids.size == 0:
            raise ValueError(f"{name}_ids has shape {token_ids.shape}; expected a non-empty [batch, {name}] array.")
        if not jnp.issubdtype(token_ids.dtype, jnp.integer):
            raise ValueError(f"{name}_ids has dtype {token_ids.dtype}; expected an integer dtype.")
        if token_ids.shape[1] > max_length:
            raise ValueError(f"{name}_ids has length {token_ids.shape[1]}; max_position_embeddings is {max_length}.")
        if is_token.shape != token_ids.shape:
            raise ValueError(f"{name}_mask has shape {is_token.shape}; expected {token_ids.shape}, like {name}_ids.")
        positions = jnp.maximum(is_token.cumsum(axis=1) - 1, 0)
        return PackedTokens(token_ids, positions, jnp.where(is_token, 0, -1))

    def run_teacher_forcing(
        self, source: PackedTokens, target: PackedTokens, dropout: Dropout = NO_DROPOUT
    ) -> BartOutput:
        """Run the model with teacher forcing on packed rows.

        Args:
            source: The sources.
            target: The targets, unshifted.
            dropout: The dropout state, which the caller may continue to use.

        Returns:
            The same as `__call__`, with a row in place of each sequence.
        """
        encoder_mask = build_segment_mask(source.segment_ids, source.segment_ids)
        encoder_states = self.encoder(source.token_ids, source.positions, encoder_mask, dropout)
        source_key_values = self.project_source(encoder_states)

        previous_ids = jnp.roll(target.token_ids, 1, axis=1)
        decoder_input_ids = jnp.where(target.positions == 0, self.config.decoder_start_token_id, previous_ids)
        causal_mask = build_segment_mask(target.segment_ids, target.segment_ids, is_causal=True)
        cross_attention_mask = build_segment_mask(target.segment_ids, source.segment_ids)
        hidden_states, cross_attention, _ = self.decode(
            decoder_input_ids, target.positions, causal_mask, source_key_values, cross_attention_mask, dropout
        )
        assert cross_attention is not None

        padded_logits = self.build_output_layer()(hidden_states).read_range()
        return BartOutput(padded_logits[..., : self.config.vocab_size], cross_attention, encoder_states, padded_logits)

    def embed_tokens(self, token_ids: Int[Array, "*shape"]) -> Float[Array, "*shape hidden"]:
        """Return the rows of `embedding_matrix` for `token_ids`."""
        return self.encoder.embed_tokens(token_ids)

    def project_source(self, encoder_states: HiddenStates) -> list[KeyValues]:
        """Return each decoder layer's cross-attention keys and values for `encoder_states`."""
        return [layer.encoder_attn.project_key_values(encoder_states) for layer in self.decoder.layers]

    def decode(
        self,
        token_ids: Int[Array, "batch target"],
        positions: Int[Array, "#batch #target"],
        self_attention_mask: AttentionMask,
        source_key_values: Sequence[KeyValues],
        cross_attention_mask: AttentionMask,
        dropout: Dropout = NO_DROPOUT,
        cache_updates: Sequence[Partial] = (),
    ) -> DecoderOutput:
        """Run the decoder, on complete sequences or on one step of a search.

        Args:
            token_ids: The decoder's inputs, already shifted.
            positions: The position of each token.
            self_attention_mask: The mask over these tokens or, with `cache_updates`, over the cache.
            source_key_values: The result of `project_source`.
            cross_attention_mask: The mask over the source.
            dropout: The dropout state.
            cache_updates: For each layer, a function that inserts these tokens' keys and values into a cache and
                returns the updated cache.

        Returns:
            The last hidden states, the last cross-attention weights, and each layer's keys and values.
        """
        embeddings = self.embed_tokens(token_ids)
        return self.decoder(
            embeddings, positions, self_attention_mask, source_key_values, cross_attention_mask, dropout, cache_updates
        )

    def build_output_layer(self, shortlist: Int[Array, "batch token"] | None = None) -> OutputLayer:
        """Return the projection from hidden states to logits, over the vocabulary or each document's `shortlist`."""
        embeddings = self.encoder.embed_tokens.weight[...]
        matrix = embeddings if self.quantized_output_matrix is None else self.quantized_output_matrix[...]
        scales = None if self.quantized_output_scales is None else self.quantized_output_scales[...]
        # `jax.grad` over the flat dictionary does not know that the bias is a buffer.
        bias = None if self.final_logits_bias is None else lax.stop_gradient(self.final_logits_bias[...])
        layer = OutputLayer(self.config.vocab_size, self.dtype, embeddings, matrix, scales, bias)
        return layer if shortlist is None else layer.restrict_to_shortlist(shortlist)


def _create_buffer(weights: Weights, name: str) -> Buffer | None:
    return Buffer(weights[name]) if name in weights else None
