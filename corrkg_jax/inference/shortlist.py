"""The per-source token shortlist that replaces the full vocabulary in fast decoding.

It holds the tokens of the source's words, in the forms that keyphrases use, and then the tokens that the model rates
highest at its first step, from which absent phrases come. So a model needs no precomputed list.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

SHORTLIST_SIZE = 1024
MAX_REQUIRED_FRACTION = 7 / 8
"""However long a source is, the rest of its shortlist is reserved for absent phrases."""
REQUIRED_TOKEN_BONUS = 1e4
"""Larger than any difference between two logits."""


def select_shortlists(
    logits: Float[Array, "batch vocab"],
    is_required: Bool[Array, "batch vocab"],
    special_token_ids: Sequence[int],
    shortlist_size: int,
) -> Int[Array, "batch shortlist"]:
    """Return each row's shortlist: `special_token_ids`, the required tokens, then those with the highest `logits`."""
    special_ids = jnp.array(special_token_ids)
    priorities = (logits + is_required * REQUIRED_TOKEN_BONUS).at[:, special_ids].set(-jnp.inf)
    _, top_token_ids = lax.top_k(priorities, shortlist_size - len(special_token_ids))
    return jnp.concatenate([jnp.tile(special_ids[None], (len(logits), 1)), top_token_ids], axis=1)
