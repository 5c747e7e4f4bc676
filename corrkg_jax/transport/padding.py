"""Shape bucketing for unbatched eager calls, so that problems of many sizes share a few compiled programs."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from corrkg_jax.transport.arguments import ProblemInputs
from corrkg_jax.transport.solution import Solution

_MIN_BUCKET_WIDTH = 32


def _compute_padding(size: int) -> int:
    """Return the padding that rounds `size` up to its bucket. Above 128, it is at most a quarter of `size`."""
    bucket_width = max(_MIN_BUCKET_WIDTH, 2 ** (size.bit_length() - 3))
    return -size % bucket_width


def _pad_vector(vector: Any, padding: int) -> Any:
    return None if vector is None else jnp.pad(vector, (0, padding))


@jax.jit
def pad_problem(inputs: ProblemInputs) -> ProblemInputs:
    """Append masked rows and columns to one problem, up to the shape of its bucket."""
    row_count, column_count = inputs.cost.shape
    row_padding, column_padding = _compute_padding(row_count), _compute_padding(column_count)
    row_mask = jnp.ones(row_count, bool) if inputs.row_mask is None else inputs.row_mask
    column_mask = jnp.ones(column_count, bool) if inputs.column_mask is None else inputs.column_mask
    return inputs._replace(
        cost=jnp.pad(inputs.cost, ((0, row_padding), (0, column_padding))),
        mu=_pad_vector(inputs.mu, row_padding),
        nu=_pad_vector(inputs.nu, column_padding),
        row_mask=_pad_vector(row_mask, row_padding),
        column_mask=_pad_vector(column_mask, column_padding),
    )


@partial(jax.jit, static_argnums=(1, 2))
def unpad_solution(solution: Solution, row_count: int, column_count: int) -> Solution:
    return replace(
        solution,
        _plan=solution.plan[:row_count, :column_count],
        _f=solution.f[:row_count],
        _g=solution.g[:column_count],
    )
