"""Sparse steps for large problems, on an active set: the plan's support and the entries most likely to enter it.

An optimal plan needs fewer than m + n nonzero entries. The bounds are always evaluated on the dense matrix, so an
active set that omits an entry slows convergence but cannot cause a wrong result.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.operators import DENSE_OPERATOR, DenseOperator
from corrkg_jax.transport.problem import Problem
from corrkg_jax.transport.steps import Iterate, compute_dual_residual

_ENTRIES_PER_NODE = 4
_MAX_LOAD_FACTOR = 0.8
_MIN_COMPRESSION_RATIO = 40
"""The matrix must have this many times the active set's entries, because indexed access is slower than dense."""
_SUPPORT_THRESHOLD_PER_DEFICIT = 5
_MIN_SUPPORT_THRESHOLD = 1e-6
_MAX_SUPPORT_THRESHOLD = 1e-2
_ENTERING_MASS_FRACTION = 0.01
"""An entry with a positive dual residual starts with at least this fraction of the support threshold."""
_IN_BOUNDS_INDEXING: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class _SparseOperator(DenseOperator):
    """Operations on a matrix of the given `shape` that is stored as the vector of its values at `flat_indices`."""

    def __init__(self, shape: tuple[int, ...], flat_indices: Array) -> None:
        self._row_count, self._column_count = shape
        self._row_indices = flat_indices // self._column_count
        self._column_indices = flat_indices % self._column_count

    def broadcast_rows(self, vector: Array) -> Array:
        return vector.at[self._row_indices].get(**_IN_BOUNDS_INDEXING)

    def broadcast_columns(self, vector: Array) -> Array:
        return vector.at[self._column_indices].get(**_IN_BOUNDS_INDEXING)

    def matvec(self, matrix: Array, vector: Array) -> Array:
        sums = jnp.zeros_like(vector, shape=self._row_count)
        return sums.at[self._row_indices].add(matrix * self.broadcast_columns(vector), **_IN_BOUNDS_INDEXING)

    def rmatvec(self, matrix: Array, vector: Array) -> Array:
        sums = jnp.zeros_like(vector, shape=self._column_count)
        return sums.at[self._column_indices].add(matrix * self.broadcast_rows(vector), **_IN_BOUNDS_INDEXING)


def get_capacity(problem: Problem) -> int:
    return _ENTRIES_PER_NODE * sum(problem.cost.shape)


def is_applicable(problem: Problem) -> bool:
    """Return True if an active set saves time on `problem`, and its flat indices fit into int32."""
    return problem.epsilon is None and _MIN_COMPRESSION_RATIO * get_capacity(problem) <= problem.cost.size < 2**31


def _compute_entry_weights(problem: Problem) -> Array:
    """Return max(mu_i, nu_j). Times the density, it is the larger of an entry's fractions of its row and its column."""
    mu, nu = problem.mu[:, None], problem.nu[None, :]
    return jnp.where((mu > 0) & (nu > 0), jnp.maximum(mu, nu), 0)


def _compute_support_threshold(iterate: Iterate) -> Array:
    """Return the fraction of a row or column above which an entry is kept. Less is dominated by the plan's deficit."""
    assert iterate.adaptive_state
    threshold = _SUPPORT_THRESHOLD_PER_DEFICIT * iterate.adaptive_state.row_deficit
    return jnp.clip(threshold, _MIN_SUPPORT_THRESHOLD, _MAX_SUPPORT_THRESHOLD)


def has_capacity_for_support(problem: Problem, iterate: Iterate) -> Array:
    """Return True if the plan's support fits into an active set. If the optimum is not unique, it may never fit."""
    mass_fractions = iterate.density * _compute_entry_weights(problem)
    is_growing = compute_dual_residual(DENSE_OPERATOR, problem, iterate) > 0
    thresholds = jnp.where(is_growing, _MIN_SUPPORT_THRESHOLD, _compute_support_threshold(iterate))
    return (mass_fractions > thresholds).sum() <= _MAX_LOAD_FACTOR * get_capacity(problem)


def run_on_active_set(
    problem: Problem,
    iterate: Iterate,
    run_rounds: Callable[[DenseOperator, Problem, Iterate], Iterate],
) -> Iterate:
    """Call `run_rounds` on the plan's support and on the other entries with the largest dual residuals."""
    weights = _compute_entry_weights(problem)
    priorities = jnp.where(weights > 0, compute_dual_residual(DENSE_OPERATOR, problem, iterate), -jnp.inf)
    is_in_support = iterate.density * weights > _compute_support_threshold(iterate)
    priorities = jnp.where(is_in_support, jnp.inf, priorities).astype(jnp.float32)
    _, flat_indices = lax.top_k(priorities.ravel(), get_capacity(problem))

    cost, density, priorities, weights = (
        matrix.ravel()[flat_indices] for matrix in (problem.cost, iterate.density, priorities, weights)
    )
    is_entering = priorities > 0
    entering_density = _ENTERING_MASS_FRACTION * _compute_support_threshold(iterate) / weights
    density = jnp.where(is_entering, jnp.maximum(density, entering_density), density)
    operator = _SparseOperator(problem.cost.shape, flat_indices)
    new_iterate = run_rounds(operator, problem._replace(cost=cost), iterate._replace(density=density))

    dense_density = jnp.zeros_like(problem.cost).ravel().at[flat_indices].set(new_iterate.density)
    return new_iterate._replace(density=dense_density.reshape(problem.cost.shape))
