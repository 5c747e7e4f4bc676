"""The standard form of a transport problem."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

MIN_DENOMINATOR = 1e-30


class Problem(NamedTuple):
    """One problem. At most one of the two tolerances is set; with neither, the number of steps is fixed."""

    cost: Array
    """Non-negative, and zero where either mass is zero."""
    mu: Array
    nu: Array
    """`mu` and `nu` each sum to 1, or both are zero."""
    step_size: Array
    """A fixed step size, or 0 to follow the scale of `cost`."""
    tolerance: Array | None = None
    relative_tolerance: Array | None = None
    objective_offset: Array | float = 0
    """What normalization subtracted from the optimum."""
    epsilon: Array | None = None
    entropy_mask: Array | None = None
    """The entries that count in the entropy term. None means all."""


def get_rounding_tolerance(array: Array) -> float:
    """Return the fraction of the total mass that floating-point errors can account for in the dtype of `array`."""
    return 1e-6 if array.dtype == jnp.float32 else 1e-12
