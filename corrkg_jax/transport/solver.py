"""The entry point `ipot`, with its handling of batches, shardings and errors."""

from __future__ import annotations

import operator
import warnings
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec

from corrkg_jax.transport.arguments import (
    ProblemInputs,
    compute_batch_shape,
    compute_mass_precision,
    convert_mask,
    convert_to_float,
    flatten_batch,
)
from corrkg_jax.transport.derivatives import attach_distance_derivative
from corrkg_jax.transport.dispatch import map_in_chunks, map_problems, solve_on_backend
from corrkg_jax.transport.implicit import attach_implicit_derivatives
from corrkg_jax.transport.normalization import ERROR_MESSAGES, denormalize_solution, normalize_problem
from corrkg_jax.transport.padding import pad_problem, unpad_solution
from corrkg_jax.transport.partial import add_dummy_node, remove_dummy_node
from corrkg_jax.transport.solution import Solution
from corrkg_jax.transport.stopping import DEFAULT_RELATIVE_TOLERANCE

if TYPE_CHECKING:
    from jax.typing import ArrayLike
    from jaxtyping import Bool, Real

_DEFAULT_MAX_ITERATIONS = 100_000
_MAX_ITERATIONS_WITH_TOLERANCE = 10_000


def ipot(
    cost: Real[ArrayLike, "*batch m n"],
    mu: Real[ArrayLike, "*batch m"] | None = None,
    nu: Real[ArrayLike, "*batch n"] | None = None,
    iterations: int | None = None,
    *,
    tolerance: ArrayLike | None = None,
    relative_tolerance: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    row_mask: Bool[ArrayLike, "*batch m"] | None = None,
    column_mask: Bool[ArrayLike, "*batch n"] | None = None,
    epsilon: ArrayLike | None = None,
    mass: ArrayLike | None = None,
) -> Solution:
    """Solve the optimal transport problem: minimize <P, cost> subject to P >= 0, P 1 = mu and P^T 1 = nu.

    This is Eq. 4 of CorrKG, solved by the inexact proximal point method (Xie et al., 2019; CorrKG's Algorithm 2).
    Unlike the paper's, the iteration cannot overflow, its step size adapts to the cost, and its result is rounded to
    a feasible plan whose error is bounded by a duality gap.

    The distance is differentiable in `cost`, `mu` and `nu` by the envelope theorem, in forward and reverse mode, so
    memory does not grow with `iterations`. Half-precision inputs are solved in float32. The batch axes of all array
    arguments are broadcast together.

    Args:
        cost: [..., m, n], of any sign and scale. An infinite cost forbids an entry.
        mu: [..., m], the row masses. By default uniform, with the total of `nu`, or else 1.
        nu: [..., n], the column masses, likewise. Totals that differ by at most 0.1%, or by the rounding error of a
            half-precision dtype, are both rescaled to their mean.
        iterations: The number of steps; static under `jit`. With `tolerance` it is the maximum, by default 10,000, and
            with `relative_tolerance` by default 100,000. Very large costs may cause restarts, each with this many.
        tolerance: [...]. Stop when the duality gap is at most this, in the units of the distance.
        relative_tolerance: [...]. Stop when the distance is within this fraction of the optimum and the plan has
            converged, whatever offsets a_i + b_j the costs have. Without `iterations` and `tolerance`, it is 1e-3.
        beta: [...]. Fix the step size at 1 / beta, as in the paper. By default it follows the scale of the cost.
        row_mask: [..., m], false for padding. Masked values may be anything, have no effect and get no gradient.
        column_mask: [..., n], likewise.
        epsilon: [...]. Add epsilon * KL(P | mu nu^T / total) to the objective, which makes the plan and the
            potentials differentiable. With `mass`, the term is epsilon * sum(P log P), as in POT.
        mass: [...]. Transport only this much mass. `mu` and `nu` are then upper bounds, and their totals may differ.

    Returns:
        A `Solution` with the broadcast batch axes. If no plan of finite cost was found, its `distance` and `gap` are
        infinite and its gradients are zero.

    Raises:
        ValueError: If shapes are incompatible, `iterations` is not a positive static integer, a mass is negative, the
            totals differ, a cost is NaN, an option is out of range, or both tolerances are given. Under `jit` or `vmap`
            values cannot be checked, so an invalid problem has NaN results and is not `converged`.

    Warns:
        RuntimeWarning: If a tolerance is not reached or no feasible plan is found, outside `jit` and `vmap`.
    """
    if tolerance is not None and relative_tolerance is not None:
        raise ValueError("tolerance and relative_tolerance are alternative stopping rules: pass only one.")
    if iterations is None:
        iterations = _DEFAULT_MAX_ITERATIONS if tolerance is None else _MAX_ITERATIONS_WITH_TOLERANCE
        if tolerance is None and relative_tolerance is None:
            relative_tolerance = DEFAULT_RELATIVE_TOLERANCE
    if isinstance(iterations, jax.core.Tracer) or operator.index(iterations) < 1:
        raise ValueError(f"iterations must be a positive integer, and static under jit, not {iterations}.")
    inputs = ProblemInputs(
        *map(convert_to_float, (cost, mu, nu)),
        *map(convert_mask, (row_mask, column_mask)),
        *map(convert_to_float, (beta, tolerance, relative_tolerance, epsilon, mass)),
    )
    arrays = jax.tree.leaves(inputs)
    should_pad = (
        all(map(_is_concrete, arrays)) and not compute_batch_shape(inputs) and not any(map(_is_sharded, arrays))
    )
    cost_shape = inputs.cost.shape
    if should_pad:
        inputs = pad_problem(inputs)

    solution, error_flags = _solve_sharded(inputs, operator.index(iterations))
    if _is_concrete(error_flags):
        _raise_if_invalid(np.asarray(error_flags))
        _warn_if_unconverged(solution, has_tolerance=tolerance is not None or relative_tolerance is not None)
    return unpad_solution(solution, *cost_shape) if should_pad else solution


def _is_concrete(array: Any) -> bool:
    """Return True if this process can read the values of `array`."""
    return not isinstance(array, jax.core.Tracer) and getattr(array, "is_fully_addressable", True)


def _is_sharded(array: Any) -> bool:
    return isinstance(array, jax.Array) and len(array.devices()) > 1


def _describe_problem(batch_index: list[int]) -> str:
    return f"The transport problem at index {batch_index}" if batch_index else "The transport problem"


def _raise_if_invalid(error_flags: np.ndarray) -> None:
    if error_flags.any():
        *batch_index, error_index = np.argwhere(error_flags)[0].tolist()
        raise ValueError(f"{_describe_problem(batch_index)} is invalid: {ERROR_MESSAGES[error_index]}.")


def _warn_if_unconverged(solution: Solution, has_tolerance: bool) -> None:
    """Warn if a tolerance was not reached or, with a fixed step count, if no feasible plan was found."""
    gaps = np.asarray(solution.gap)
    is_solved = np.asarray(solution.converged) if has_tolerance else np.isfinite(gaps)
    is_unconverged = ~(is_solved | np.asarray(solution.infeasible))
    if is_unconverged.any():
        batch_index = np.argwhere(is_unconverged)[0].tolist()
        step_count = np.asarray(solution.iterations)[tuple(batch_index)]
        message = (
            f"{_describe_problem(batch_index)} did not converge in {step_count:,} steps: its duality gap is "
            f"{gaps[tuple(batch_index)]:.3g}. Try more iterations, a larger tolerance or float64."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


@partial(jax.jit, static_argnums=1)
def _solve_sharded(inputs: ProblemInputs, max_iterations: int) -> tuple[Solution, Array]:
    """Return a batch's solution and error flags. On a mesh with explicit axes, they are sharded as the cost."""
    batch_shape = compute_batch_shape(inputs)
    solve = partial(_solve_batch, batch_shape=batch_shape, max_iterations=max_iterations)
    shardings = [jax.typeof(array).sharding for array in jax.tree.leaves(inputs)]
    mesh = next((sharding.mesh for sharding in shardings if sharding.mesh.explicit_axes), None)
    if mesh is None:
        return solve(inputs)
    missing_axis_count = len(batch_shape) + 2 - inputs.cost.ndim
    *batch_axes, row_axis, column_axis = (None,) * missing_axis_count + tuple(shardings[0].spec)

    def create_sharding(*core_axes: Any) -> Any:
        return NamedSharding(mesh, PartitionSpec(*batch_axes, *core_axes))

    scalar_sharding = create_sharding()
    solution_sharding = Solution(
        distance=scalar_sharding,
        gap=scalar_sharding,
        converged=scalar_sharding,
        infeasible=scalar_sharding,
        iterations=scalar_sharding,
        _plan=create_sharding(row_axis, column_axis),
        _f=create_sharding(row_axis),
        _g=create_sharding(column_axis),
        _is_entropic=inputs.epsilon is not None,
    )
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.sharding.auto_axes(solve, out_sharding=(solution_sharding, scalar_sharding))(inputs)


def _solve_batch(inputs: ProblemInputs, batch_shape: tuple[int, ...], max_iterations: int) -> tuple[Solution, Array]:
    """Solve a batch under `stop_gradient`, then attach the derivatives that hold at the optimum."""
    is_partial, is_entropic = inputs.mass is not None, inputs.epsilon is not None
    has_fixed_step_count = inputs.tolerance is None and inputs.relative_tolerance is None
    mass_precision = compute_mass_precision(inputs)
    inputs = flatten_batch(inputs, batch_shape)
    if is_partial:
        inputs = map_problems(partial(add_dummy_node, mass_precision=mass_precision), inputs)

    def solve(inputs: ProblemInputs) -> tuple[Solution, Array]:
        problem, normalization = normalize_problem(inputs, mass_precision)
        result, step_count = solve_on_backend(problem, max_iterations)
        return denormalize_solution(inputs, problem, normalization, result, step_count), normalization.error_flags

    solution, error_flags = map_in_chunks(solve, jax.lax.stop_gradient(inputs), inputs.cost.shape, has_fixed_step_count)
    plan, f, g = solution.plan, solution.f, solution.g
    if is_entropic:
        plan, f, g = map_problems(attach_implicit_derivatives, inputs, jnp.isfinite(solution.distance), plan, f, g)
    parameters = inputs.cost, inputs.mu, inputs.nu, inputs.epsilon
    distance, plan, f, g = attach_distance_derivative(parameters, (solution.distance, plan, f, g))
    if is_partial:
        plan, f, g = map_problems(remove_dummy_node, inputs, plan, f, g)
    solution = replace(solution, distance=distance, _plan=plan, _f=f, _g=g, _is_entropic=is_entropic)
    return jax.tree.map(lambda array: array.reshape(batch_shape + array.shape[1:]), (solution, error_flags))
