"""Rounding of an iterate to a feasible plan that avoids forbidden entries.

Rows and columns with too much mass are scaled down, which gives a subplan (Altschuler et al., 2017). Sinkhorn scaling
then distributes the missing mass over the allowed entries. If all are allowed, its first iteration is exact: it gives
the outer product of the row and column deficits. Otherwise a fraction of the subplan may have to be rerouted with them,
and that fraction grows until the scaling succeeds. If it cannot succeed, it yields a certificate of infeasibility: a
set of columns with more mass than all the rows that can reach them.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.operators import DenseOperator, fill_like
from corrkg_jax.transport.packing import run_while_loop
from corrkg_jax.transport.problem import MIN_DENOMINATOR, Problem, get_rounding_tolerance

_QUICK_ITERATIONS = 5
_ITERATIONS_PER_FRACTION = 1000
_FINAL_ITERATIONS = 20_000
"""For the last attempt, which reroutes the entire plan."""
_FRACTION_GROWTH = 3.0
_MAX_SCALING = 1e15


class Subplan(NamedTuple):
    """A non-negative matrix whose row and column sums do not exceed mu and nu."""

    plan: Array
    row_sums: Array
    column_sums: Array
    deficit: Array
    """The total mass that is missing from the columns."""


class _RoundingState(NamedTuple):
    plan: Array
    rerouted_fraction: Array
    max_slack: Array
    is_rounded: Array
    is_infeasible: Array
    should_continue: Array


def _compute_scaling(target_sums: Array, sums: Array, max_scaling: float = _MAX_SCALING) -> Array:
    return jnp.minimum(target_sums / jnp.maximum(sums, MIN_DENOMINATOR), max_scaling)


def clip_marginals(operator: DenseOperator, problem: Problem, density: Array) -> Subplan:
    """Scale down the rows of the plan with this `density` that exceed mu, then the columns that exceed nu."""
    plan = density * operator.broadcast_rows(problem.mu) * operator.broadcast_columns(problem.nu)
    plan *= operator.broadcast_rows(_compute_scaling(problem.mu, plan.sum(axis=1), 1))
    column_sums = plan.sum(axis=0)
    plan *= operator.broadcast_columns(_compute_scaling(problem.nu, column_sums, 1))
    column_sums = jnp.minimum(column_sums, problem.nu)
    return Subplan(plan, plan.sum(axis=1), column_sums, (problem.nu - column_sums).sum())


def _run_sinkhorn(matrix: Array, row_sums: Array, column_sums: Array, max_iterations: Array) -> tuple[Array, ...]:
    """Scale `matrix` to `row_sums` and towards `column_sums`. Return it, its column sums and their total deficit."""

    def scale_matrix(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        matrix, actual_sums, _, iteration_count = carry
        matrix *= _compute_scaling(column_sums, actual_sums)[None, :]
        matrix *= _compute_scaling(row_sums, matrix.sum(axis=1))[:, None]
        actual_sums = matrix.sum(axis=0)
        return matrix, actual_sums, jnp.maximum(column_sums - actual_sums, 0).sum(), iteration_count + 1

    def should_continue(carry: tuple[Array, ...]) -> Array:
        *_, deficit, iteration_count = carry
        return (iteration_count < max_iterations) & (deficit > get_rounding_tolerance(matrix) / 2)

    one = fill_like(max_iterations, 1).astype(matrix.dtype)
    initial_carry: tuple[Array, ...] = matrix, fill_like(column_sums, 1), one, fill_like(max_iterations, 0)
    return lax.while_loop(should_continue, scale_matrix, initial_carry)[:3]


def round_subplan(
    problem: Problem, subplan: Subplan, slack: Array, max_slack: Array, may_reroute: Array
) -> tuple[Array, Array, Array]:
    """Return a plan, whether it is feasible, and whether the problem was proved infeasible.

    Mass is added where `slack` is at most `max_slack`, and to the other finite entries only if that fails. Unless
    `may_reroute`, there is one attempt of a few iterations.
    """
    mu, nu = problem.mu, problem.nu
    rounding_tolerance, max_float = get_rounding_tolerance(mu), jnp.finfo(mu.dtype).max

    def run_attempt(state: _RoundingState) -> _RoundingState:
        fraction, is_last_resort = state.rerouted_fraction, state.max_slack == max_float
        is_allowed = (slack <= state.max_slack).astype(mu.dtype)
        row_deficits = jnp.maximum(mu - (1 - fraction) * subplan.row_sums, 0)
        column_deficits = jnp.maximum(nu - (1 - fraction) * subplan.column_sums, 0)
        max_iterations = jnp.where(fraction < 1, _ITERATIONS_PER_FRACTION, _FINAL_ITERATIONS)
        # Under `vmap`, this function also runs for problems that have finished.
        max_iterations = jnp.where(may_reroute & state.should_continue, max_iterations, _QUICK_ITERATIONS)
        flow, inflows, deficit = _run_sinkhorn(is_allowed, row_deficits, column_deficits, max_iterations)
        is_rounded = deficit <= rounding_tolerance

        shortfalls = (column_deficits - inflows) / jnp.maximum(column_deficits, MIN_DENOMINATOR)
        demands = jnp.where(shortfalls > shortfalls.max() / 2, nu, 0)
        supplies = jnp.where((is_allowed * demands[None, :]).max(axis=1) > 0, mu, 0)
        is_infeasible = ~is_rounded & (demands.sum() > supplies.sum() + rounding_tolerance)
        has_failed = is_infeasible | (fraction == 1)
        return _RoundingState(
            plan=(1 - fraction) * subplan.plan + flow,
            rerouted_fraction=jnp.where(has_failed, 0, jnp.clip(_FRACTION_GROWTH * fraction, subplan.deficit, 1)),
            max_slack=jnp.where(has_failed, max_float, state.max_slack),
            is_rounded=is_rounded,
            is_infeasible=is_infeasible & is_last_resort,
            should_continue=may_reroute & ~is_rounded & ~(has_failed & is_last_resort),
        )

    has_deficit, false = subplan.deficit > rounding_tolerance, subplan.deficit < 0
    state = _RoundingState(subplan.plan, fill_like(max_slack, 0), max_slack, ~has_deficit, false, has_deficit)
    state = run_while_loop(lambda state: state.should_continue, run_attempt, state)
    return state.plan, state.is_rounded, state.is_infeasible
