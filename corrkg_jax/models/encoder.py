"""The interface between a text encoder and its consumers, such as the span head."""

from typing import Protocol

from jax import Array
from jaxtyping import Float, Int

from corrkg_jax.models.attention import AttentionMask
from corrkg_jax.models.bart_stacks import BartEncoder
from corrkg_jax.models.bert import Bert
from corrkg_jax.models.config import BartConfig, EncoderConfig
from corrkg_jax.models.dropout import NO_DROPOUT, Dropout
from corrkg_jax.models.layers import Weights


class Encoder(Protocol):
    """Maps tokens to contextual vectors. `BartEncoder` and `Bert` implement it."""

    def __call__(
        self,
        token_ids: Int[Array, "batch token"],
        positions: Int[Array, "#batch token"],
        attention_mask: AttentionMask,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "batch token hidden"]:
        """Encode padded or packed rows. `build_padding_mask` returns `positions` and `attention_mask` for padded ones.

        Args:
            token_ids: The tokens, including the special tokens.
            positions: Each token's position in its sequence, from 0.
            attention_mask: The tokens that each token attends to.
            dropout: The dropout state. By default dropout is disabled.

        Returns:
            The last layer's hidden states, in float32.
        """


def build_encoder(config: EncoderConfig, weights: Weights, dtype: str = "float32") -> Encoder:
    """Build the encoder that `config` describes. Inside `jax.jit`, `config` and `dtype` are static arguments.

    Args:
        config: A `BartConfig` or a `BertConfig`.
        weights: The model's flat dictionary, possibly quantized. BART's decoder weights may be missing.
        dtype: The dtype of matrix multiplications.

    Returns:
        A `BartEncoder` or a `Bert` that wraps `weights` without copying them.
    """
    return BartEncoder(config, weights, dtype) if isinstance(config, BartConfig) else Bert(config, weights, dtype)
