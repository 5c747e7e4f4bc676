"""The logits of a decoding step, as a model passes them to beam search: exact, or estimated by an int8 matmul."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

_MASKED_INT32 = -(2**31)
"""Represents -inf among the int32 values of an estimate."""


class Int8Estimate(NamedTuple):
    """The factors that convert an int8 matmul's output to approximate logits, and a function for exact ones."""

    row_scales: Array
    """[batch, row]"""
    token_scales: Array
    """[padded vocab]"""
    bias: Array
    """[padded vocab]"""
    compute_exact_logits: Callable[[Array, Array], Array]
    """Maps row indices and token ids, each [batch, count], to their exact logits."""


class Logits(NamedTuple):
    """Logits that are dequantized only as they are read, which saves a pass over the largest array of a step."""

    values: Array
    """[batch, row, padded vocab]: the logits or, with an `estimate`, int32 sums. Padding tokens are never selected."""
    estimate: Int8Estimate | None = None

    def _dequantize(self, values: Array, row_index: tuple, token_index: Array | tuple) -> Array:
        if self.estimate is None:
            return values
        row_scales, token_scales, bias, _ = self.estimate
        logits = values * row_scales[row_index] * token_scales[token_index] + bias[token_index]
        return jnp.where(values == _MASKED_INT32, -jnp.inf, logits)

    def read_range(self, start: int = 0, stop: int | None = None) -> Array:
        """Return the logits of every row for the token ids from `start` to `stop`."""
        return self._dequantize(self.values[..., start:stop], jnp.s_[:, :, None], jnp.s_[None, None, start:stop])

    def gather(self, row_indices: Array, token_ids: Array) -> Array:
        """Return the logits of `token_ids` [batch, count, token] in the rows `row_indices` [batch, count, 1]."""
        batch_indices = jnp.arange(len(token_ids))[:, None, None]
        values = self.values[batch_indices, row_indices, token_ids]
        return self._dequantize(values, (batch_indices, row_indices), token_ids)

    def mask_tokens(self, token_ids: Array) -> tuple["Logits", Array]:
        """Set the logits of `token_ids` [batch, row, token] to -inf, and also return their previous values.

        A token id of -1 is padding.
        """
        batch_size, row_count, vocab_size = self.values.shape
        row_indices = jnp.arange(row_count)[None, :, None]
        is_padding = token_ids < 0
        previous_logits = jnp.where(is_padding, -jnp.inf, self.gather(row_indices, token_ids))
        # The barrier orders the read before the write, so that XLA updates `values` in place.
        values, previous_logits = lax.optimization_barrier((self.values, previous_logits))
        indices = jnp.arange(batch_size)[:, None, None], row_indices, jnp.where(is_padding, vocab_size, token_ids)
        masked_values = values.at[indices].set(_MASKED_INT32 if self.estimate else -jnp.inf, mode="drop")
        return self._replace(values=masked_values), previous_logits
