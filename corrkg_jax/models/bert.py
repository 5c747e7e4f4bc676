"""BERT (Devlin et al., 2019) as a Flax NNX module."""

from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jaxtyping import Int

from corrkg_jax.models.attention import AttentionMask
from corrkg_jax.models.checkpoint.bert import load_bert
from corrkg_jax.models.config import BertConfig
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.models.layers import (
    Embedding,
    HiddenStates,
    LayerNorm,
    ParameterScope,
    Weights,
    build_layers,
    flatten_weights,
    run_encoder_layers,
)


class Bert(nnx.Module):
    """BERT without its pooler and prediction heads. It is an `Encoder`.

    Args:
        config: The model's sizes and special tokens.
        weights: The flat dictionary from `get_weights`. Its arrays are wrapped and not copied.
        dtype: The dtype of matrix multiplications, "float32" or "bfloat16".
        use_remat: Whether the backward pass recomputes each layer's activations, which saves memory.
    """

    def __init__(self, config: BertConfig, weights: Weights, dtype: str = "float32", use_remat: bool = False) -> None:
        scope = ParameterScope(weights, dtype)
        self.config = config
        self.use_remat = use_remat
        self.embed_tokens = Embedding(scope.enter_scope("embed_tokens"))
        self.embed_positions = Embedding(scope.enter_scope("embed_positions"))
        self.embed_token_types = Embedding(scope.enter_scope("embed_token_types"))
        self.layernorm_embedding = LayerNorm(scope.enter_scope("layernorm_embedding"), config.layer_norm_eps)
        self.layers = build_layers(scope, config.layer_config, config.num_hidden_layers)

    @classmethod
    def from_pretrained(cls, name: str | Path, layer_count: int | None = None, *, dtype: str = "float32") -> "Bert":
        """Load a BERT checkpoint, or convert one of DistilBERT, ELECTRA, RoBERTa, XLM-RoBERTa or CamemBERT.

        Args:
            name: A directory or a Hugging Face hub name.
            layer_count: Keep only the first layers, as BERTScore does. None keeps all of them.
            dtype: See `Bert`.

        Returns:
            The model, on the default device.

        Raises:
            InputError: If the model cannot be found, its files are not a valid BERT checkpoint, or it has fewer than
                `layer_count` layers.
        """
        config, weights = load_bert(name, layer_count)
        return cls(config, jax.device_put(weights), dtype)

    def get_weights(self) -> dict[str, Array]:
        """Return the flat dictionary that the constructor takes."""
        return flatten_weights(self)

    def __call__(
        self,
        token_ids: Int[Array, "batch token"],
        positions: Int[Array, "#batch token"],
        attention_mask: AttentionMask,
        dropout: Dropout = NO_DROPOUT,
        *,
        token_type_ids: Int[Array, "batch token"] | None = None,
    ) -> HiddenStates:
        """See `Encoder.__call__`.

        `token_type_ids` gives each token's sentence in a pair. By default a token has type 0, or 1 if its id has the
        offset of `BertConfig.marks_capitals`.
        """
        default_type_ids, token_ids = jnp.divmod(token_ids, self.config.vocab_size)
        if token_type_ids is None:
            token_type_ids = default_type_ids
        context_embeddings = self.embed_positions(positions) + self.embed_token_types(token_type_ids)
        hidden_states = self.layernorm_embedding(self.embed_tokens(token_ids) + context_embeddings)
        hidden_states = dropout(hidden_states, self.config.hidden_dropout_prob)
        return run_encoder_layers(self.layers, hidden_states, attention_mask, dropout, self.use_remat)
