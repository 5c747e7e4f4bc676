"""Weak duality: a feasible plan bounds the optimum from above, and feasible potentials bound it from below."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from corrkg_jax.transport.entropy import apply_entropic_c_transforms, compute_entropy_term
from corrkg_jax.transport.operators import DenseOperator
from corrkg_jax.transport.problem import Problem, get_rounding_tolerance
from corrkg_jax.transport.steps import Iterate


class DualBound(NamedTuple):
    f: Array
    g: Array
    """Feasible potentials with <f, mu> = <g, nu>."""
    value: Array
    magnitude: Array
    """<|f|, mu> + <|g|, nu> of the last iterate, to which the rounding errors of the steps are proportional."""


def compute_objective(problem: Problem, plan: Array) -> Array:
    plan_cost = jnp.where(plan == 0, 0, plan * problem.cost).sum()
    return plan_cost if problem.epsilon is None else plan_cost + compute_entropy_term(problem, plan)


def _apply_c_transforms(operator: DenseOperator, problem: Problem, *candidates: Array) -> tuple[Any, Any]:
    """For each g of `candidates`, return the feasible potentials f = min_j(cost - g) and g = min_i(cost - f)."""
    cost, mu, nu, reductions = problem.cost, problem.mu, problem.nu, ["min"] * len(candidates)
    slacks = (cost - operator.broadcast_columns(jnp.where(nu > 0, g, -jnp.inf)) for g in candidates)
    row_potentials = operator.reduce_together(*slacks, axis=1, reductions=reductions)
    slacks = (cost - operator.broadcast_rows(jnp.where(mu > 0, f, -jnp.inf)) for f in row_potentials)
    return row_potentials, operator.reduce_together(*slacks, axis=0, reductions=reductions)


def _integrate_potentials(operator: DenseOperator, masses: Array, potentials: Any) -> list[tuple[Array, ...]]:
    """Return each of `potentials`, zeroed where `masses` are, with <potential, masses> and <|potential|, masses>."""
    potentials = [jnp.where(masses > 0, potential, 0) for potential in potentials]
    terms = [potential * masses for potential in potentials]
    sums = operator.reduce_together(*terms, *map(jnp.abs, terms))
    return list(zip(potentials, sums[: len(terms)], sums[len(terms) :], strict=True))


def improve_dual_bound(
    operator: DenseOperator, problem: Problem, iterate: Iterate, best: DualBound, cost_scale: Array | float = 1
) -> DualBound:
    """Return the best of `best` and the bounds from `iterate`, which are multiplied by `cost_scale`."""
    entropy_term: Array | float = 0
    if problem.epsilon is None:
        mean_g = iterate.weighted_g_sum / iterate.step_size_sum
        rows, columns = _apply_c_transforms(operator, problem, mean_g, iterate.g)
    else:
        f, g, entropy_term = apply_entropic_c_transforms(problem, iterate.g)
        rows, columns = [f], [g]
    rows, columns = (
        _integrate_potentials(operator, problem.mu, rows),
        _integrate_potentials(operator, problem.nu, columns),
    )
    for (f, f_value, f_magnitude), (g, g_value, g_magnitude) in zip(rows, columns, strict=True):
        # The value is lowered by its rounding error. Otherwise large potentials that cancel could give any bound.
        magnitude = f_magnitude + g_magnitude
        value = f_value + g_value + entropy_term - float(jnp.finfo(g.dtype).eps) * magnitude
        shift = (g_value - f_value) / 2
        bound = DualBound(*(array * cost_scale for array in (f + shift, g - shift, value, magnitude)))
        if (
            problem.epsilon is not None
        ):  # The last entropic iterate is the best, even if the bounds cannot resolve that.
            return bound
        # A value that remains after much larger potentials cancel is only the rounding error of the masses.
        is_better = bound.value > jnp.maximum(best.value, 10 * get_rounding_tolerance(g) * bound.magnitude)
        best = DualBound(*(jnp.where(is_better, new, old) for new, old in zip(bound, best, strict=True)))
    return best._replace(magnitude=bound.magnitude)
