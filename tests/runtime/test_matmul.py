from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from corrkg_jax.runtime.matmul import matmul, matmul_int8, matmul_quantized, quantize_rows

pytestmark = pytest.mark.jax


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
@pytest.mark.parametrize("transpose_right", [False, True])
@pytest.mark.parametrize("batch_shape", [(), (2,)])
def test_matmul_gradients_match_numpy(dtype, tolerance, transpose_right, batch_shape):
    rng = np.random.default_rng(0)
    shapes = (2, 3, 5), (*batch_shape, 5, 4), (2, 3, 4)
    left, right, cotangent = (rng.normal(size=shape).astype("f4") for shape in shapes)

    def compute_inner_product(left, right):
        return (matmul(left, right, dtype, transpose_right=transpose_right) * cotangent).sum()

    compute_gradients = jax.jit(jax.grad(compute_inner_product, argnums=(0, 1)))
    left_gradient, right_gradient = compute_gradients(left, right.mT if transpose_right else right)
    expected = np.einsum("bmk,bmn->bkn" if batch_shape else "bmk,bmn->kn", left, cotangent)
    np.testing.assert_allclose(left_gradient, cotangent @ right.mT, atol=tolerance)
    np.testing.assert_allclose(right_gradient, expected.mT if transpose_right else expected, atol=tolerance)


@pytest.mark.parametrize(
    ("left_shape", "right_shape"),
    [((320, 8), (96, 8)), ((48, 96), (5, 96)), ((2, 2, 70, 8), (2, 2, 48, 8)), ((1, 2, 7, 8), (1, 2, 7, 8))],
)
def test_bfloat16_gradient_matches_numpy_for_either_transposed_operand(left_shape, right_shape):
    rng = np.random.default_rng(0)
    shapes = left_shape, right_shape, (*left_shape[:-1], right_shape[-2])
    left, right, cotangent = (rng.normal(size=shape) for shape in shapes)

    def compute_inner_product(right):
        return (matmul(jnp.asarray(left), right, "bfloat16", transpose_right=True) * cotangent).sum()

    actual = jax.jit(jax.grad(compute_inner_product))(right)
    expected = cotangent.mT @ left
    np.testing.assert_allclose(actual, expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_single_row_is_multiplied_exactly_without_upcasting_matrix(dtype):
    row, matrix = (np.random.default_rng(row_count).integers(-9, 9, (row_count, 256)) for row_count in (1, 4096))
    multiply = matmul_int8 if dtype == "int8" else partial(matmul, dtype=dtype, transpose_right=True, is_precise=True)
    operands = jnp.asarray(row, dtype), jnp.asarray(matrix, dtype)
    executable = jax.jit(multiply).lower(*operands).compile()
    np.testing.assert_array_equal(executable(*operands), row @ matrix.T)
    if dtype == "int8" and jax.__version_info__ >= (0, 11):  # Older versions upcast it for any row count.
        assert executable.memory_analysis().temp_size_in_bytes < matrix.size


def test_quantized_matmul_error_is_relative_to_row_norms():
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=(rows, 256)) * 10 ** rng.uniform(-3, 3, (rows, 1)) for rows in (6, 9))
    left[0] = 0
    actual = jax.jit(lambda left, right: matmul_quantized(left, *quantize_rows(right)))(left, right)
    norm_products = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
    assert (np.abs(np.asarray(actual) - left @ right.T) <= 0.003 * norm_products).all()
