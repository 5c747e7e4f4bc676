"""Conversion, shape validation and broadcasting of `ipot`'s array arguments."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class ProblemInputs(NamedTuple):
    """The array arguments of `ipot`.

    Until `flatten_batch` has been applied, the masses and masks may be None. Afterwards every array has one leading
    batch axis, and the masses are zero where their masks are false.
    """

    cost: Array
    mu: Array
    nu: Array
    row_mask: Array
    column_mask: Array
    beta: Array | None
    tolerance: Array | None
    relative_tolerance: Array | None
    epsilon: Array | None
    mass: Array | None


def convert_to_float(values: Any) -> Any:
    """Convert integers to floats on the host, because JAX would wrap those that need more than 32 bits."""
    if values is None or isinstance(values, float):
        return values
    array = values if isinstance(values, jax.Array | jax.core.Tracer) else np.asarray(values)
    if array.dtype != object and not jnp.issubdtype(array.dtype, jnp.integer):
        return array
    return float(values) if isinstance(values, int) else array.astype(float)


def convert_mask(mask: Any) -> Any:
    """Convert a list or tuple to an array, so that JAX does not treat it as a pytree."""
    return np.asarray(mask) if isinstance(mask, list | tuple) else mask


def compute_mass_precision(inputs: ProblemInputs) -> float:
    """Return the relative difference between the totals of mu and nu that rounding to their dtypes can cause."""
    dtypes = [jnp.result_type(masses) for masses in (inputs.mu, inputs.nu) if masses is not None]
    return sum(float(jnp.finfo(dtype).eps) for dtype in dtypes if jnp.issubdtype(dtype, jnp.floating))


def compute_batch_shape(inputs: ProblemInputs) -> tuple[int, ...]:
    """Broadcast the batch axes of all `inputs`, and raise ValueError if a shape is incompatible with the cost's."""
    inputs = jax.tree.map(lambda value: np.asarray(value) if np.isscalar(value) else value, inputs)
    cost_shape = inputs.cost.shape
    if len(cost_shape) < 2 or 0 in cost_shape[-2:]:
        raise ValueError(f"cost must have shape [..., m, n] with m, n >= 1, not {cost_shape}.")
    batch_shape = cost_shape[:-2]
    row_count, column_count = cost_shape[-2:]
    vector_lengths = {"mu": row_count, "nu": column_count, "row_mask": row_count, "column_mask": column_count}
    for name, array in inputs._asdict().items():
        if name == "cost" or array is None:
            continue
        length = vector_lengths.get(name)
        if length and array.shape[-1:] != (length,):
            raise ValueError(
                f"{name} has shape {array.shape}, but cost has shape {cost_shape}: expected [..., {length}]."
            )
        try:
            batch_shape = np.broadcast_shapes(batch_shape, array.shape[:-1] if length else array.shape)
        except ValueError:
            raise ValueError(
                f"{name} has shape {array.shape} and cost has shape {cost_shape}: "
                f"its batch axes cannot be broadcast with {batch_shape}."
            ) from None
    return batch_shape


def flatten_batch(inputs: ProblemInputs, batch_shape: tuple[int, ...]) -> ProblemInputs:
    """Broadcast `inputs` to `batch_shape`, flatten it into one axis, and fill in the default masks and masses."""
    value_arrays = (array for array in (inputs.cost, inputs.mu, inputs.nu) if array is not None)
    dtype = jnp.result_type(*value_arrays, jnp.float32)
    if not jnp.issubdtype(dtype, jnp.floating):
        raise ValueError(f"cost, mu and nu must be real, not {dtype}.")
    row_count, column_count = inputs.cost.shape[-2:]

    def flatten_array(array: Any, array_dtype: Any, *core_shape: int) -> Any:
        if array is None:
            return None
        broadcast_array = jnp.broadcast_to(jnp.asarray(array, array_dtype), batch_shape + core_shape)
        return broadcast_array.reshape(math.prod(batch_shape), *core_shape)

    row_mask = flatten_array(True if inputs.row_mask is None else inputs.row_mask, bool, row_count)
    column_mask = flatten_array(True if inputs.column_mask is None else inputs.column_mask, bool, column_count)
    mu = None if inputs.mu is None else jnp.where(row_mask, flatten_array(inputs.mu, dtype, row_count), 0)
    nu = None if inputs.nu is None else jnp.where(column_mask, flatten_array(inputs.nu, dtype, column_count), 0)
    explicit_masses = nu if mu is None else mu
    if explicit_masses is None:
        total_mass = (row_mask.any(axis=1) & column_mask.any(axis=1)).astype(dtype)
    else:
        total_mass = explicit_masses.sum(axis=1)

    def create_uniform_masses(mask: Array) -> Array:
        return jnp.where(mask, (total_mass / jnp.maximum(mask.sum(axis=1), 1))[:, None], 0)

    return ProblemInputs(
        cost=flatten_array(inputs.cost, dtype, row_count, column_count),
        mu=create_uniform_masses(row_mask) if mu is None else mu,
        nu=create_uniform_masses(column_mask) if nu is None else nu,
        row_mask=row_mask,
        column_mask=column_mask,
        beta=flatten_array(inputs.beta, dtype),
        tolerance=flatten_array(inputs.tolerance, dtype),
        relative_tolerance=flatten_array(inputs.relative_tolerance, dtype),
        epsilon=flatten_array(inputs.epsilon, dtype),
        mass=flatten_array(inputs.mass, dtype),
    )
