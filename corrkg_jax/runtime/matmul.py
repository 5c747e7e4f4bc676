"""Mixed-precision and int8 matrix multiplication.

Operands are cast to the compute dtype and accumulated in float32, in the forward and the backward pass.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

_TRANSPOSE_TILE_ROWS = 16
_INT8_MAX = 127
_MIN_ROW_MAGNITUDE = 1e-30
"""Keeps the scale of an all-zero row positive."""


def apply_fusion_barrier(array: Array) -> Array:
    """Prevent XLA's CPU backend from fusing `array` into its consumers. Other backends are not constrained."""
    return lax.optimization_barrier(array) if jax.default_backend() == "cpu" else array


def _dot_general(left: Array, right: Array, dimension_numbers: Any, precision: Any, output_dtype: Any) -> Array:
    # The CPU backend has no kernel for a single bfloat16 or int8 row, and would upcast all of `right` instead.
    if left.shape[:-1] == (1,) and left.dtype != jnp.float32 and jax.default_backend() == "cpu":
        duplicated_row = apply_fusion_barrier(jnp.tile(left, (2, 1)))
        return apply_fusion_barrier(_dot_general(duplicated_row, right, dimension_numbers, precision, output_dtype))[:1]
    return lax.dot_general(left, right, dimension_numbers, precision, preferred_element_type=output_dtype)


def _multiply_matrices(left: Array, right: Array, transpose_right: bool = False, is_precise: bool = False) -> Array:
    # Passing `right.mT` instead of choosing the contracting axis would make a CPU multiply bfloat16 in float32.
    contracting_axes = (left.ndim - 1,), (right.ndim - (1 if transpose_right else 2),)
    batch_axes = tuple(range(left.ndim - 2))
    # A GPU would otherwise round float32 operands to TF32.
    precision = lax.Precision.HIGHEST if left.dtype == jnp.float32 else None
    # An accelerator gains from writing half the bytes. The CPU's fast kernel writes only float32.
    output_dtype = jnp.float32 if is_precise or jax.default_backend() == "cpu" else left.dtype
    dimension_numbers = contracting_axes, (batch_axes, batch_axes)
    return _dot_general(left, right, dimension_numbers, precision, output_dtype).astype(jnp.float32)


def _transpose_in_tiles(array: Array) -> Array:
    """Return `array.mT` as a tiled copy, which is four times as fast and which XLA cannot fold into a matmul."""
    *batch_shape, row_count, column_count = array.shape
    tile_rows = math.gcd(row_count, _TRANSPOSE_TILE_ROWS)
    tiles = apply_fusion_barrier(array.reshape(*batch_shape, -1, tile_rows, column_count).mT)
    return tiles.swapaxes(-3, -2).reshape(*batch_shape, column_count, row_count)


def _contract_rows(left: Array, right: Array) -> Array:
    """Return `left.mT @ right`. Without batch axes this is a weight's gradient, which is written in float32."""
    if left.dtype == jnp.float32 or jax.default_backend() != "cpu":
        return _multiply_matrices(left.mT, right, is_precise=left.ndim == 2)
    # The CPU's bfloat16 kernel cannot read a transposed operand. Copy `left`, or `right` and the result if smaller.
    row_count, left_width = left.shape[-2:]
    right_width = right.shape[-1]
    if row_count * left_width > 2 * right_width * (row_count + left_width):
        return _transpose_in_tiles(_multiply_matrices(_transpose_in_tiles(right), left))
    return _multiply_matrices(_transpose_in_tiles(left), right)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _matmul(left: Array, right: Array, dtype: str, transpose_right: bool, is_precise: bool) -> Array:
    return _matmul_forward(left, right, dtype, transpose_right, is_precise)[0]


def _matmul_forward(
    left: Array, right: Array, dtype: str, transpose_right: bool, is_precise: bool
) -> tuple[Array, tuple[Array, Array]]:
    left, right = left.astype(dtype), right.astype(dtype)
    return _multiply_matrices(left, right, transpose_right, is_precise), (left, right)


def _matmul_backward(
    dtype: str, transpose_right: bool, _is_precise: bool, operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    # JAX's default rule would keep the cotangent in float32, and multiply at the speed of float32.
    left, right = operands
    cotangent = cotangent.astype(dtype)
    left_gradient = _multiply_matrices(cotangent, right, not transpose_right)
    right_gradient = _contract_rows(cotangent, left) if transpose_right else _contract_rows(left, cotangent)
    return left_gradient, right_gradient


_matmul.defvjp(_matmul_forward, _matmul_backward)


def matmul(left: Array, right: Array, dtype: str, *, transpose_right: bool = False, is_precise: bool = False) -> Array:
    """Return `left @ right`, or `left @ right.mT`, multiplied in `dtype` and returned as float32.

    `right` is one matrix, or has the batch axes of `left`. Unless `is_precise`, an accelerator rounds the result to
    `dtype` first.
    """
    if right.ndim == 2:
        flat_left = left.reshape(-1, left.shape[-1])
    else:
        # Merging the batch axes keeps the split into heads out of the matmul, where it would disable the CPU's kernel.
        flat_left, right = (operand.reshape(-1, *operand.shape[-2:]) for operand in (left, right))
    return _matmul(flat_left, right, dtype, transpose_right, is_precise).reshape(*left.shape[:-1], -1)


def quantize_rows(matrix: Array) -> tuple[Array, Array]:
    """Quantize each row of `matrix` [row, width] symmetrically. Return the int8 values and the scales [row]."""
    scales = jnp.maximum(jnp.abs(matrix).max(axis=-1), _MIN_ROW_MAGNITUDE) / _INT8_MAX
    return jnp.rint(matrix * (1 / scales[:, None])).astype(jnp.int8), scales


def matmul_int8(left: Array, right: Array) -> Array:
    """Return `left @ right.mT` in int32 for two int8 matrices."""
    return _dot_general(left, right, (((1,), (1,)), ((), ())), None, jnp.int32)


def matmul_quantized(left: Array, right_values: Array, right_scales: Array) -> Array:
    """Quantize `left` and multiply it by the transpose of a matrix from `quantize_rows`. It is not differentiable."""
    left_values, left_scales = quantize_rows(left.reshape(-1, left.shape[-1]))
    outputs = matmul_int8(left_values, right_values) * left_scales[:, None] * right_scales[None]
    return outputs.reshape(*left.shape[:-1], -1)
