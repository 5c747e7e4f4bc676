"""The exact top-k of a beam search step, over all pairs of a beam and a token.

The vocabulary is divided into blocks. The k best entries must lie in the k blocks with the largest maxima, so two small
top-k operations replace one over millions of logits. To suit SIMD, the vocabulary is viewed as equal stripes, and a
block consists of the same few adjacent columns of every stripe.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from corrkg_jax.runtime.logits import Logits
from corrkg_jax.runtime.matmul import apply_fusion_barrier

STRIPE_COUNT = 16
COLUMNS_PER_BLOCK = 8
BLOCK_SIZE = STRIPE_COUNT * COLUMNS_PER_BLOCK


class Candidates(NamedTuple):
    """One-token extensions of the beams, best first."""

    log_probabilities: Float[Array, "batch candidate"]
    parent_indices: Int[Array, "batch candidate"]
    token_ids: Int[Array, "batch candidate"]


def select_top_candidates(
    logits: Logits,
    beam_log_probabilities: Float[Array, "batch beam"],
    blocked_token_ids: Int[Array, "batch beam blocked"],
    candidate_count: int,
) -> tuple[Candidates, Array]:
    """Return the `candidate_count` largest sums of `beam_log_probabilities` and the log-softmax of `logits`.

    `blocked_token_ids` lists distinct tokens that a beam may not take, padded with -1. The second result is the
    overwritten `logits.values`, whose memory the caller can reuse.
    """
    batch_size, beam_count, vocab_size = logits.values.shape
    logits, blocked_logits = logits.mask_tokens(blocked_token_ids)
    logits = _pad_to_blocks(logits, candidate_count)

    column_maxima = _reduce_stripes(logits, jnp.maximum)
    block_maxima = column_maxima.reshape(batch_size, beam_count, -1, COLUMNS_PER_BLOCK).max(axis=-1)
    # Without this barrier, XLA would materialize the scaled logits, because two passes read them.
    block_maxima, values = lax.optimization_barrier((block_maxima, logits.values))
    logits = logits._replace(values=values)

    log_normalizers = _compute_log_normalizers(logits, block_maxima, blocked_logits)
    candidates = _search_top_blocks(logits, block_maxima, beam_log_probabilities - log_normalizers, candidate_count)
    if logits.estimate:
        exact_logits = logits.estimate.compute_exact_logits(candidates.parent_indices, candidates.token_ids)
        row_indices = jnp.arange(batch_size)[:, None]
        token_log_probabilities = exact_logits - log_normalizers[row_indices, candidates.parent_indices]
        candidates = _rescore_candidates(candidates, token_log_probabilities, beam_log_probabilities)
    return candidates, values[..., :vocab_size]


def _pad_to_blocks(logits: Logits, min_size: int) -> Logits:
    """Pad the vocabulary with -inf to a multiple of `BLOCK_SIZE` that is at least `min_size`."""
    vocab_size = logits.values.shape[-1]
    required_size = max(vocab_size, min_size)
    padding = required_size + -required_size % BLOCK_SIZE - vocab_size
    if not padding:
        return logits
    return Logits(jnp.pad(logits.read_range(), [(0, 0), (0, 0), (0, padding)], constant_values=-jnp.inf))


def _reduce_stripes(
    logits: Logits, combine: Callable[[Array, Array], Array], transform: Callable[[Array], Array] = jnp.asarray
) -> Float[Array, "batch beam column"]:
    """Combine the transformed stripes elementwise. For a reduction over full rows, a CPU would materialize them."""
    vocab_size = logits.values.shape[-1]
    boundaries = range(0, vocab_size + 1, vocab_size // STRIPE_COUNT)
    stripes = (transform(logits.read_range(start, stop)) for start, stop in pairwise(boundaries))
    return apply_fusion_barrier(reduce(combine, stripes))


def _compute_log_normalizers(logits: Logits, block_maxima: Array, blocked_logits: Array) -> Float[Array, "batch beam"]:
    """Return each beam's log-sum-exp. It includes `blocked_logits`, because blocking does not renormalize."""
    max_logits = jnp.concatenate([block_maxima, blocked_logits], axis=-1).max(axis=-1, keepdims=True)
    allowed_sums = _reduce_stripes(logits, jnp.add, lambda stripe: jnp.exp(stripe - max_logits)).sum(axis=-1)
    blocked_sums = jnp.exp(blocked_logits - max_logits).sum(axis=-1)
    return max_logits[..., 0] + jnp.log(allowed_sums + blocked_sums)


def _search_top_blocks(logits: Logits, block_maxima: Array, beam_offsets: Array, candidate_count: int) -> Candidates:
    """Return the top entries of `logits + beam_offsets`, reading only the blocks with the largest maxima."""
    batch_size, _, blocks_per_beam = block_maxima.shape
    row_indices = jnp.arange(batch_size)[:, None]
    block_scores = (block_maxima + beam_offsets[..., None]).reshape(batch_size, -1)
    _, top_block_indices = lax.top_k(block_scores, min(candidate_count, block_scores.shape[1]))
    beam_indices, block_indices = jnp.divmod(top_block_indices, blocks_per_beam)

    stripe_width = blocks_per_beam * COLUMNS_PER_BLOCK
    first_block_ids = np.arange(STRIPE_COUNT)[:, None] * stripe_width + np.arange(COLUMNS_PER_BLOCK)
    token_ids = block_indices[..., None] * COLUMNS_PER_BLOCK + first_block_ids.reshape(1, 1, BLOCK_SIZE)
    scores = logits.gather(beam_indices[..., None], token_ids) + beam_offsets[row_indices, beam_indices][..., None]
    top_scores, top_indices = lax.top_k(scores.reshape(batch_size, -1), candidate_count)
    return Candidates(
        top_scores,
        beam_indices[row_indices, top_indices // BLOCK_SIZE],
        token_ids.reshape(batch_size, -1)[row_indices, top_indices],
    )


def _rescore_candidates(
    candidates: Candidates, token_log_probabilities: Array, beam_log_probabilities: Array
) -> Candidates:
    """Replace the int8 estimates in `candidates` by `token_log_probabilities`, renormalize each beam and sort again.

    The candidates hold most of a beam's probability, and the errors of the many other tokens largely cancel.
    """
    estimates, parent_indices, token_ids = candidates
    row_indices = jnp.arange(len(estimates))[:, None]
    is_valid = estimates > -jnp.inf
    parent_log_probabilities = beam_log_probabilities[row_indices, parent_indices]
    corrections = jnp.exp(token_log_probabilities) - jnp.exp(estimates - parent_log_probabilities)
    beam_masses = jnp.ones_like(beam_log_probabilities)
    beam_masses = beam_masses.at[row_indices, parent_indices].add(jnp.where(is_valid, corrections, 0))
    scores = parent_log_probabilities + token_log_probabilities - jnp.log(beam_masses)[row_indices, parent_indices]
    scores, order = lax.top_k(jnp.where(is_valid, scores, -jnp.inf), scores.shape[1])
    return Candidates(scores, parent_indices[row_indices, order], token_ids[row_indices, order])
