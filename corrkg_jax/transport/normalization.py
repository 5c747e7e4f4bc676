"""Conversion of one problem to a standard form with the same optimal plans, and of its bounds back to a `Solution`.

The standard form has masses mu / sum(mu) and nu / sum(nu), and the cost C_ij - r_i - c_j >= 0, where r holds the row
minima of C, and c the column minima of C - r. Its optimum is lower by <r, mu> + <c, nu>.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from corrkg_jax.transport.arguments import ProblemInputs
from corrkg_jax.transport.iteration import Result
from corrkg_jax.transport.operators import fill_like
from corrkg_jax.transport.partial import express_entropy_as_divergence
from corrkg_jax.transport.problem import Problem
from corrkg_jax.transport.solution import Solution

ERROR_MESSAGES = (
    "mass is negative, or more than the total of mu or of nu",
    "epsilon is not positive and finite",
    "mu or nu has an entry that is negative, infinite or NaN",
    "the totals of mu and nu differ by more than 0.1%, and by more than the rounding error of their dtypes",
    "beta or relative_tolerance is not positive and finite, or tolerance is negative",
    "cost is NaN or minus infinity at an entry where mu and nu are both positive",
)
_MAX_TOTAL_MISMATCH = 1e-3
_MIN_MASS_FRACTION = 1e-30


class Normalization(NamedTuple):
    """What `denormalize_solution` needs to invert `normalize_problem`."""

    row_shifts: Array
    column_shifts: Array
    """With <row_shifts, mu> = <column_shifts, nu>."""
    total_mass: Array
    error_flags: Array
    """Which of `ERROR_MESSAGES` apply."""


def _compute_masked_min(matrix: Array, mask: Array, axis: int) -> Array:
    """Return the minima of `matrix` over the entries in `mask`, or 0 where a minimum is plus infinity or NaN."""
    minima = jnp.where(mask, matrix, jnp.inf).min(axis=axis)
    return jnp.where(minima < jnp.inf, minima, 0)


def _is_not_positive_and_finite(value: Array | None) -> Array | bool:
    return False if value is None else ~((value > 0) & (value < jnp.inf))


def normalize_problem(inputs: ProblemInputs, mass_precision: float) -> tuple[Problem, Normalization]:
    """Validate one problem and convert it to the standard form. An invalid problem gets a zero cost.

    `mass_precision` is the relative difference between the totals that rounding to the masses' dtypes can cause.
    """
    cost, mu, nu = inputs.cost, inputs.mu, inputs.nu
    mu_total, nu_total = (jnp.where(masses < 0, jnp.nan, masses).sum() for masses in (mu, nu))
    total_mass = (mu_total + nu_total) / 2
    max_mismatch = max(_MAX_TOTAL_MISMATCH, mass_precision) * jnp.maximum(mu_total, nu_total)
    divisor = jnp.where(total_mass > 0, total_mass, 1)
    entropy_mask, entropy_offset = None, jnp.zeros((), cost.dtype)
    if inputs.mass is not None and inputs.epsilon is not None:
        cost, entropy_mask = express_entropy_as_divergence(inputs, divisor)
        entropy_offset = inputs.epsilon * inputs.mass / divisor

    # Masking with `where`, never by multiplication, keeps NaN and infinity in the padding out of the result.
    has_totals = (mu_total > 0) & (nu_total > 0) & (total_mass < jnp.inf)
    mu, nu = (jnp.where(has_totals & (part > _MIN_MASS_FRACTION), part, 0) for part in (mu / mu_total, nu / nu_total))
    has_mass = (mu > 0)[:, None] & (nu > 0)[None, :]
    row_shifts = _compute_masked_min(jnp.where(jnp.isnan(cost), -jnp.inf, cost), has_mass, axis=1)
    column_shifts = _compute_masked_min(cost - row_shifts[:, None], has_mass, axis=0)
    row_offset, column_offset = (row_shifts * mu).sum(), (column_shifts * nu).sum()
    # One refinement step: the masses sum to 1 only to rounding, and a large offset would magnify that error.
    row_offset += ((row_shifts - row_offset) * mu).sum()
    error_flags = jnp.array(
        [
            False if inputs.mass is None else jnp.isnan(inputs.mass) & jnp.isfinite(total_mass),
            _is_not_positive_and_finite(inputs.epsilon),
            ~jnp.isfinite(total_mass),
            jnp.abs(mu_total - nu_total) > max_mismatch,
            _is_not_positive_and_finite(inputs.beta)
            | _is_not_positive_and_finite(inputs.relative_tolerance)
            | (False if inputs.tolerance is None else ~(inputs.tolerance >= 0)),
            ~jnp.isfinite(row_offset),
        ]
    )
    is_valid = ~error_flags.any()
    relative_tolerance = inputs.relative_tolerance
    zero = fill_like(is_valid.astype(cost.dtype), 0)  # In `shard_map`, it has the mesh axes of all inputs.
    problem = Problem(
        cost=jnp.where(is_valid & has_mass, cost - row_shifts[:, None] - column_shifts[None, :], 0),
        mu=mu + zero,
        nu=nu + zero,
        step_size=zero + (0 if inputs.beta is None else jnp.where(is_valid, 1 / inputs.beta, 0)),
        tolerance=None if inputs.tolerance is None else jnp.where(is_valid, inputs.tolerance / divisor, 1),
        relative_tolerance=None
        if relative_tolerance is None
        else jnp.where(relative_tolerance > 0, relative_tolerance, 1),
        objective_offset=jnp.where(is_valid, row_offset + column_offset - entropy_offset, 0),
        epsilon=None if inputs.epsilon is None else jnp.where(is_valid, inputs.epsilon, 1),
        entropy_mask=entropy_mask,
    )
    shift = (column_offset - row_offset) / 2
    return problem, Normalization(row_shifts + shift, column_shifts - shift, total_mass, error_flags)


def denormalize_solution(
    inputs: ProblemInputs, problem: Problem, normalization: Normalization, result: Result, step_count: Array
) -> Solution:
    """Express the `result` for the normalized `problem` in the units of the original `inputs`."""
    mu, nu, total_mass, dual = problem.mu, problem.nu, normalization.total_mass, result.dual
    upper_bound = jnp.where(result.is_infeasible, jnp.inf, jnp.maximum(result.upper_bound, dual.value))
    gap = total_mass * jnp.where(jnp.isinf(upper_bound), jnp.inf, upper_bound - dual.value)

    f, g = dual.f + normalization.row_shifts, dual.g + normalization.column_shifts
    # At a zero mass, the c-transform is the one-sided derivative of the distance.
    f = jnp.where(mu > 0, f, _compute_masked_min(inputs.cost - g[None, :], (nu > 0)[None, :], axis=1))
    g = jnp.where(nu > 0, g, _compute_masked_min(inputs.cost - f[:, None], inputs.row_mask[:, None], axis=0))

    is_valid = ~normalization.error_flags.any()
    has_plan = jnp.isfinite(upper_bound) & (total_mass > 0)

    def mask_output(value: Array, mask: Array | bool = True) -> Array:
        return jnp.where(is_valid, jnp.where(mask, value, 0), jnp.nan)

    is_converged = result.is_converged if inputs.tolerance is None else gap <= inputs.tolerance
    return Solution(
        distance=mask_output(total_mass * (upper_bound + problem.objective_offset)),
        gap=mask_output(gap),
        converged=is_valid & jnp.isfinite(gap) & is_converged,
        infeasible=is_valid & result.is_infeasible,
        iterations=step_count,
        _plan=mask_output(total_mass * result.plan, has_plan),
        _f=mask_output(f, has_plan & inputs.row_mask),
        _g=mask_output(g, has_plan & inputs.column_mask),
    )
