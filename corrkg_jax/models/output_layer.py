"""The projection from the decoder's hidden states to logits."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.models.config import MASKED_LOGIT
from corrkg_jax.runtime.logits import Int8Estimate, Logits
from corrkg_jax.runtime.matmul import apply_fusion_barrier, matmul, matmul_int8, quantize_rows


class OutputLayer(NamedTuple):
    """A view of a model's arrays that computes logits over the padded vocabulary, or over a shortlist."""

    vocab_size: int
    dtype: str
    embeddings: Array
    """[padded vocab, hidden], in float32."""
    matrix: Array
    """`embeddings`, possibly rounded to `dtype` or to int8; with a shortlist, [batch, token, hidden]."""
    scales: Array | None
    """[padded vocab], if `matrix` is int8. The logits are then estimates."""
    bias: Array | None
    """[1, padded vocab], or [batch, token] with a shortlist. None if it is zero for every real token."""
    shortlist: Array | None = None
    """[batch, token]: each document's token ids. Its logits are then indexed by position in this list."""

    def restrict_to_shortlist(self, shortlist: Array) -> "OutputLayer":
        matrix = self.embeddings[shortlist].astype(self.dtype)
        bias = None if self.bias is None else self.bias[0][shortlist]
        return self._replace(matrix=matrix, scales=None, bias=bias, shortlist=shortlist)

    def get_vocabulary_ids(self, token_indices: Array) -> Array:
        """Map indices into the logits, [batch, row], to token ids."""
        return token_indices if self.shortlist is None else jnp.take_along_axis(self.shortlist, token_indices, axis=1)

    def __call__(self, hidden_states: Array) -> Logits:
        """Return the logits for `hidden_states` [batch, row, hidden]."""
        if self.scales is not None and self.bias is not None:
            return self._estimate_logits(hidden_states, self.scales, self.bias[0])
        logits = matmul(hidden_states, self.matrix, self.dtype, transpose_right=True, is_precise=True)
        if self.bias is not None:
            return Logits(logits + self.bias[:, None])
        return Logits(self._mask_padding_tokens(logits) if self.shortlist is None else logits)

    def _mask_padding_tokens(self, logits: Array) -> Array:
        rows = logits.reshape(-1, logits.shape[-1])
        padding_logits = jnp.full_like(rows[:, self.vocab_size :], MASKED_LOGIT)
        rows = lax.dynamic_update_slice(rows, padding_logits, (0, self.vocab_size))
        return apply_fusion_barrier(rows).reshape(logits.shape)

    def _estimate_logits(self, hidden_states: Array, token_scales: Array, bias: Array) -> Logits:
        batch_size, row_count, hidden_size = hidden_states.shape

        def compute_exact_logits(row_indices: Array, token_ids: Array) -> Array:
            selected_states = hidden_states[jnp.arange(batch_size)[:, None], row_indices]
            return (selected_states * self.embeddings[token_ids]).sum(axis=-1) + bias[token_ids]

        quantized_states, row_scales = quantize_rows(hidden_states.reshape(-1, hidden_size))
        sums = matmul_int8(quantized_states, self.matrix).reshape(batch_size, row_count, -1)
        estimate = Int8Estimate(row_scales.reshape(batch_size, row_count), token_scales, bias, compute_exact_logits)
        return Logits(sums, estimate)
