"""A batched segment sum with a static output shape."""

from functools import partial

import jax
from jax import Array
from jaxtyping import Int, Shaped


def sum_row_segments(
    values: Shaped[Array, "row width *feature"], segment_ids: Int[Array, "row width"]
) -> Shaped[Array, "row width *feature"]:
    """Sum `values` by segment id in each row. A row has `width` segments, and an id of -1 is ignored."""
    sum_segments = partial(jax.ops.segment_sum, num_segments=segment_ids.shape[1])
    return jax.vmap(sum_segments)(values, segment_ids)
