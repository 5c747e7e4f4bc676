"""The matrix-vector operations of the iteration, abstracted from how a matrix is stored."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_REDUCTIONS: dict[str, Any] = {"sum": (lax.add, 0), "min": (lax.min, np.inf), "max": (lax.max, -np.inf)}
_MAX_JOINT_REDUCTION_LENGTH = 128


def _is_small(array: Array) -> bool:
    """A joint reduction compiles to one kernel, but is sequential, which is slow and inaccurate for a large `array`."""
    return max(array.shape) <= _MAX_JOINT_REDUCTION_LENGTH


def fill_like(array: Array, value: float) -> Array:
    """Return a constant with the shape of `array`. Unlike `jnp.full_like`, it keeps the mesh axes in `shard_map`."""
    return jnp.where(False, array, jnp.asarray(value, array.dtype))


class DenseOperator:
    """Operations on dense [m, n] matrices. Subclasses store a matrix in GPU registers, or as a sparse active set."""

    supports_joint_reductions = True

    def matvec(self, matrix: Array, vector: Array) -> Array:
        """Return matrix @ vector."""
        return jnp.matmul(matrix, vector, precision=lax.Precision.HIGHEST)

    def rmatvec(self, matrix: Array, vector: Array) -> Array:
        """Return matrix.T @ vector."""
        return jnp.matmul(vector, matrix, precision=lax.Precision.HIGHEST)

    def matvec_together(self, vector: Array, *matrices: Array) -> tuple[Array, ...]:
        """Return matrix @ vector for each of `matrices`."""
        if matrices[0].ndim == 1 or not _is_small(matrices[0]):
            return tuple(self.matvec(matrix, vector) for matrix in matrices)
        return self.reduce_together(*(matrix * vector[None, :] for matrix in matrices), axis=1)

    def reduce_together(
        self, *arrays: Array, axis: int | None = None, reductions: Sequence[str] = ()
    ) -> tuple[Array, ...]:
        """Reduce `arrays` of one shape, each by its entry of `reductions`: "min", "max" or, by default, "sum"."""
        reductions = reductions or ["sum"] * len(arrays)
        if not (self.supports_joint_reductions and _is_small(arrays[0])):
            return tuple(getattr(array, name)(axis=axis) for array, name in zip(arrays, reductions, strict=True))
        identities = tuple(np.array(_REDUCTIONS[name][1], arrays[0].dtype) for name in reductions)

        def combine(left: Any, right: Any) -> tuple[Array, ...]:
            return tuple(_REDUCTIONS[name][0](*pair) for name, *pair in zip(reductions, left, right, strict=True))

        return lax.reduce(arrays, identities, combine, tuple(range(arrays[0].ndim)) if axis is None else (axis,))

    def fill_like(self, array: Array, value: float) -> Array:
        return fill_like(array, value)

    def exponentiate(self, matrix: Array) -> Array:
        """Return exp(matrix). It is flattened, or LLVM would compile a copy of `exp` for each column of a short row."""
        return jnp.exp(lax.optimization_barrier(matrix.ravel())).reshape(matrix.shape)

    def broadcast_rows(self, vector: Array) -> Array:
        """Return the matrix whose entry (i, j) is vector[i]."""
        return vector[:, None]

    def broadcast_columns(self, vector: Array) -> Array:
        """Return the matrix whose entry (i, j) is vector[j]."""
        return vector[None, :]


DENSE_OPERATOR = DenseOperator()
