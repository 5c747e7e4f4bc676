"""A Pallas kernel that runs all steps of one problem with its matrices in the registers of one GPU thread block.

It runs `steps.run_round` with the scheduled step size, and returns the iterate with the best bounds. XLA then evaluates
that iterate again, so the reported bounds do not depend on the kernel's approximate exp and log.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu

from corrkg_jax.transport.bounds import DualBound, improve_dual_bound
from corrkg_jax.transport.iteration import MAX_ROUNDING_COST
from corrkg_jax.transport.operators import DenseOperator
from corrkg_jax.transport.problem import MIN_DENOMINATOR, Problem
from corrkg_jax.transport.rounding import clip_marginals
from corrkg_jax.transport.steps import STEPS_PER_ROUND, Iterate, init_iterate, run_round
from corrkg_jax.transport.stopping import SAFETY_FACTOR


class _RegisterOperator(DenseOperator):
    """Operations for Mosaic GPU, which has no matrix-vector product and needs an explicit layout for a broadcast."""

    supports_joint_reductions = False

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape

    def _broadcast_vector(self, vector: Array, axis: int) -> Array:
        return mosaic_gpu.layout_cast(lax.broadcast_in_dim(vector, self._shape, (axis,)), mosaic_gpu.Layout.WGMMA)

    def fill_like(self, array: Array, value: float) -> Array:
        return array * 0 + value  # A constant would not have the layout of `array`.

    def exponentiate(self, matrix: Array) -> Array:
        return jnp.exp(matrix)

    def broadcast_rows(self, vector: Array) -> Array:
        return self._broadcast_vector(vector, 0)

    def broadcast_columns(self, vector: Array) -> Array:
        return self._broadcast_vector(vector, 1)

    def matvec(self, matrix: Array, vector: Array) -> Array:
        return (matrix * self.broadcast_columns(vector)).sum(axis=1)

    def rmatvec(self, matrix: Array, vector: Array) -> Array:
        return (matrix * self.broadcast_rows(vector)).sum(axis=0)


def _run_thread_block(max_iterations: int, *references: Any) -> None:
    cost_ref, mu_ref, nu_ref, step_size_ref, tolerance_ref, density_ref, g_ref, step_count_ref = references
    index = lax.axis_index("problem")
    layout = mosaic_gpu.Layout.WGMMA
    load: Any = partial(mosaic_gpu.load, optimized=False)
    cost = load(cost_ref.at[index], layout=layout)
    mu, nu = load(mu_ref.at[index], layout=layout.reduce(1)), load(nu_ref.at[index], layout=layout.reduce(0))
    problem, tolerance = Problem(cost, mu, nu, step_size_ref[index]), tolerance_ref[index]
    operator = _RegisterOperator(cost.shape)

    def run_and_evaluate(carry: Any, step_count: int = STEPS_PER_ROUND) -> Any:
        iterate, best_density, upper_bound, dual = carry
        iterate = run_round(operator, problem, iterate, step_count)
        subplan = clip_marginals(operator, problem, iterate.density)
        row_deficits = operator.broadcast_rows(jnp.maximum(mu - subplan.row_sums, 0))
        column_shares = (nu - subplan.column_sums) / jnp.maximum(subplan.deficit, MIN_DENOMINATOR)
        added_cost = row_deficits * operator.broadcast_columns(column_shares) * jnp.minimum(cost, MAX_ROUNDING_COST)
        estimate = (subplan.plan * cost + added_cost).sum(axis=1).sum()
        best_density = jnp.where(estimate <= upper_bound, iterate.density, best_density)
        dual = improve_dual_bound(operator, problem, iterate, dual)
        return iterate, best_density, jnp.minimum(estimate, upper_bound), dual

    def should_continue(carry: Any) -> Array:
        iterate, _, upper_bound, dual = carry
        return (iterate.step_count < max_iterations) & (jnp.maximum(upper_bound - dual.value, 0) > tolerance)

    iterate = init_iterate(operator, problem, mu * 0, nu * 0, is_adaptive=False)
    zero = iterate.step_size_sum
    carry = iterate, iterate.density, zero + jnp.inf, DualBound(iterate.f, iterate.g, zero, zero)
    if remainder := max_iterations % STEPS_PER_ROUND:
        carry = run_and_evaluate(carry, remainder)
    iterate, density, _, dual = lax.while_loop(should_continue, run_and_evaluate, carry)
    density_ref[index], g_ref[index], step_count_ref[index] = density, dual.g, iterate.step_count


def _launch_kernel(max_iterations: int, *batch: Array) -> tuple[Array, ...]:
    """Run one thread block for each problem of `batch`. Under `vmap`, the mapped axis is merged into the grid."""

    @jax.custom_batching.custom_vmap
    def launch(cost: Array, mu: Array, nu: Array, step_size: Array, tolerance: Array) -> tuple[Array, ...]:
        kernel = mosaic_gpu.kernel(
            partial(_run_thread_block, max_iterations),
            out_type=tuple(map(jax.typeof, (cost, nu, step_size.astype(jnp.int32)))),
            grid=(len(cost),),
            grid_names=("problem",),
            compiler_params=mosaic_gpu.CompilerParams(
                approx_math=True, lowering_semantics=mosaic_gpu.LoweringSemantics.Lane
            ),
        )
        return tuple(kernel(cost, mu, nu, step_size, tolerance))

    @launch.def_vmap
    def launch_merged(axis_size: int, is_mapped: list[bool], *arrays: Array) -> Any:
        mapped = (
            array if flag else lax.broadcast(array, [axis_size]) for array, flag in zip(arrays, is_mapped, strict=True)
        )
        outputs = launch(*(lax.collapse(array, 0, 2) for array in mapped))
        return tuple(output.reshape(axis_size, -1, *output.shape[1:]) for output in outputs), (True,) * len(outputs)

    return launch(*batch)


def run_in_kernel(
    problem: Problem,
    iterate: Iterate,
    _: Callable[[Iterate], Array],
    max_iterations: int,
    padded_shape: tuple[int, int],
) -> Iterate:
    """Solve a float32 `problem` from the start, padded with zero masses to `padded_shape`.

    If XLA's check of the result fails, this function is called again, and then uses a smaller tolerance.
    """
    row_count, column_count = problem.cost.shape
    row_padding, column_padding = (0, padded_shape[0] - row_count), (0, padded_shape[1] - column_count)
    cost = jnp.pad(problem.cost, [row_padding, column_padding])
    mu, nu = jnp.pad(problem.mu, row_padding), jnp.pad(problem.nu, column_padding)
    tolerance = problem.step_size * 0 - 1 if problem.tolerance is None else problem.tolerance
    tolerance *= SAFETY_FACTOR / (1 + iterate.step_count / STEPS_PER_ROUND)
    batch = (array[None] for array in (cost, mu, nu, problem.step_size, tolerance))
    density, g, step_count = (output[0] for output in _launch_kernel(max_iterations, *batch))
    return iterate._replace(
        density=density[:row_count, :column_count],
        g=g[:column_count],
        weighted_g_sum=g[:column_count],
        step_size_sum=iterate.step_size_sum * 0 + 1,
        step_count=iterate.step_count + step_count,
    )
