"""Dropout with counter-based masks, which cost a few integer operations and fuse with adjacent operations."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_GOLDEN_RATIO_MULTIPLIER = np.uint32(0x9E3779B1)
"""Spreads consecutive indices over the 32-bit range."""


def _mix_bits(bits: Array) -> Array:
    """Apply MurmurHash3's finalizer, after which each output bit depends on every input bit."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


@jax.tree_util.register_pytree_node_class
class Dropout:
    """The dropout state of one forward pass: each call draws a new mask. Without a seed it is the identity.

    A mask is a hash of each element's index, so it does not depend on how the array is sharded.
    """

    def __init__(self, seed: Array | None = None) -> None:
        self._seed = seed
        self._draw_count = 0

    @classmethod
    def from_key(cls, key: Array | None) -> "Dropout":
        """Seed dropout from the PRNG `key`. None disables it."""
        return cls(None if key is None else jax.random.bits(key, dtype=jnp.uint32))

    def tree_flatten(self) -> tuple[tuple[Array | None], None]:
        return (self._seed,), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: tuple[Array | None]) -> "Dropout":
        return cls(*leaves)

    def _draw_seed(self, seed: Array) -> Array:
        self._draw_count += 1
        return _mix_bits(seed + np.uint32(self._draw_count))

    def split(self) -> "Dropout":
        """Return an independent state to pass to a jitted function, whose draws do not advance this counter."""
        return self if self._seed is None else Dropout(self._draw_seed(self._seed))

    def __call__(self, values: Array, rate: float) -> Array:
        """Zero each of `values` with probability `rate`, and scale the others by `1 / (1 - rate)`."""
        if self._seed is None or rate == 0:
            return values
        indices = lax.iota(jnp.uint32, math.prod(values.shape)).reshape(values.shape)
        random_bits = _mix_bits(indices * _GOLDEN_RATIO_MULTIPLIER + self._draw_seed(self._seed))
        return jnp.where(random_bits >= np.uint32(rate * 2**32), values * (1 / (1 - rate)), 0)


NO_DROPOUT = Dropout()
