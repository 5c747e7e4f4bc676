"""Packing of scalars, which shortens compilation: XLA's CPU backend compiles one kernel for each separate result."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

StateT = TypeVar("StateT")

_PACK_SIZE = 8
"""XLA does not fuse a concatenation of more operands."""


def _pack_scalars(tree: StateT) -> tuple[Any, Callable[[Any], StateT]]:
    """Return the leaves of `tree` with its scalars stacked into float vectors, and the function that inverts this."""
    leaves, structure = jax.tree.flatten(tree)
    dtype = jnp.result_type(jnp.float32, *leaves)
    scalars = [leaf.astype(dtype) for leaf in leaves if leaf.ndim == 0]
    vectors = [jnp.stack(scalars[index : index + _PACK_SIZE]) for index in range(0, len(scalars), _PACK_SIZE)]

    def unpack(packed: Any) -> StateT:
        arrays, values = iter(packed[0]), chain(*packed[1])
        new_leaves = [next(arrays) if leaf.ndim else next(values).astype(leaf.dtype) for leaf in leaves]
        return jax.tree.unflatten(structure, new_leaves)

    return ([leaf for leaf in leaves if leaf.ndim], vectors), unpack


def compute_together(scalars: StateT) -> StateT:
    """Return `scalars`, computed by one kernel."""
    packed, unpack = _pack_scalars(scalars)
    return unpack(lax.optimization_barrier(packed))


def run_while_loop(
    should_continue: Callable[[StateT], Any], update: Callable[[StateT], StateT], state: StateT
) -> StateT:
    """Apply `lax.while_loop`, with the scalars of `state` packed. Counters are exact up to 2 ** 24 in float32."""
    packed, unpack = _pack_scalars(state)
    packed = lax.while_loop(
        lambda packed: should_continue(unpack(packed)), lambda packed: _pack_scalars(update(unpack(packed)))[0], packed
    )
    return unpack(packed)
