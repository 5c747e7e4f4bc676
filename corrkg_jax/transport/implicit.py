"""The derivatives of an entropic plan and its potentials, by the implicit function theorem.

At the optimum, f and g are each other's soft c-transforms. Differentiating those two equations gives one linear system,
with one unknown per row or per column, whichever are fewer. No iterate is stored.

In partial transport, the rows that keep some of their mass share one potential. They act as a single pooled row, which
moves what the other rows leave of `mass`. The same holds for the columns, and the pooled problem is balanced.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.arguments import ProblemInputs
from corrkg_jax.transport.entropy import apply_soft_c_transform
from corrkg_jax.transport.problem import get_rounding_tolerance

ArrayPair = tuple[Array, Array]


class _EntropicProblem(NamedTuple):
    cost: Array
    mu: Array
    nu: Array
    epsilon: Array
    mass: Array | None = None
    is_pooled_row: Array | None = None
    is_pooled_column: Array | None = None

    def transpose(self) -> "_EntropicProblem":
        cost, mu, nu, epsilon, mass, is_pooled_row, is_pooled_column = self
        return _EntropicProblem(cost.T, nu, mu, epsilon, mass, is_pooled_column, is_pooled_row)


def _apply_row_transform(problem: _EntropicProblem, g: Array) -> tuple[Array, Array, Array]:
    """Return the optimal f for `g`, the matrix -df/dg, and the plan of those potentials."""
    cost, mu, nu, epsilon, mass, is_pooled, _ = problem
    if mass is None or is_pooled is None:
        f, conditionals = apply_soft_c_transform(cost, nu, g, epsilon)
        return f, conditionals, mu[:, None] * conditionals
    f, conditionals = apply_soft_c_transform(cost, (nu > 0).astype(nu.dtype), g, epsilon)
    pool_weights = (is_pooled & conditionals.any(axis=1)).astype(mu.dtype)
    pooled_f, shares = apply_soft_c_transform(f[None, :], pool_weights, jnp.zeros_like(f), epsilon)
    masses = jnp.where(is_pooled, mass - jnp.where(is_pooled, 0, mu).sum(), mu)
    f = jnp.where(is_pooled, pooled_f, f) + epsilon * (jnp.log(jnp.where(masses > 0, masses, 1)) + 1)
    plan = (masses * jnp.where(is_pooled, shares[0], 1))[:, None] * conditionals
    return f, jnp.where(is_pooled[:, None], (shares.T * conditionals).sum(axis=0, keepdims=True), conditionals), plan


def _apply_fixed_point_map(problem: _EntropicProblem, f: Array, g: Array) -> tuple[ArrayPair, ArrayPair]:
    """Return the transforms of `g` and of `f`, and the conditional distributions of the rows and the columns."""
    new_f, row_conditionals, _ = _apply_row_transform(problem, g)
    new_g, column_conditionals, _ = _apply_row_transform(problem.transpose(), f)
    return (new_f, new_g), (row_conditionals, column_conditionals)


@jax.custom_jvp
def _mark_fixed_point(problem: _EntropicProblem, f: Array, g: Array) -> ArrayPair:
    return f, g


@_mark_fixed_point.defjvp
def _compute_fixed_point_jvp(primals: Any, tangents: Any) -> tuple[ArrayPair, ArrayPair]:
    problem, problem_tangent = primals[0], tangents[0]
    f, g = _mark_fixed_point(*primals)
    _, (f_partial, g_partial), (row_conditionals, column_conditionals) = jax.jvp(
        partial(_apply_fixed_point_map, f=f, g=g), (problem,), (problem_tangent,), has_aux=True
    )
    with jax.default_matmul_precision("highest"):
        # f + t and g - t are optimal for any t. Adding nu removes that null space, and the ridge removes those of
        # blocks that exchange no mass.
        ridge_identity = (1 + get_rounding_tolerance(g)) * jnp.eye(len(g), dtype=g.dtype)
        schur_complement = ridge_identity - column_conditionals @ row_conditionals + problem.nu[None, :]
        g_tangent = jnp.linalg.solve(schur_complement, g_partial - column_conditionals @ f_partial)
        return (f, g), (f_partial - row_conditionals @ g_tangent, g_tangent)


def _link_to_problem(problem: _EntropicProblem, f: Array, g: Array) -> tuple[Array, Array, Array]:
    """Return the plan of the constant optimal `f` and `g`, and those two, as differentiable functions of `problem`."""
    if len(g) > len(f):
        plan, g, f = _link_to_problem(problem.transpose(), g, f)
        return plan.T, f, g
    (implied_f, implied_g), _ = _apply_fixed_point_map(lax.stop_gradient(problem), f, g)
    f, g = _mark_fixed_point(problem, jnp.where(problem.mu > 0, f, implied_f), jnp.where(problem.nu > 0, g, implied_g))
    return _apply_row_transform(problem, g)[2], f, g


def _link_balanced(problem: _EntropicProblem, f: Array, g: Array) -> tuple[Array, Array, Array]:
    total_mass = (problem.mu.sum() + problem.nu.sum()) / 2
    mu, nu = (masses / jnp.where(total_mass > 0, masses.sum(), 1) for masses in (problem.mu, problem.nu))
    plan, f, g = _link_to_problem(problem._replace(mu=mu, nu=nu), f, g)
    centering_shift = ((g * nu).sum() - (f * mu).sum()) / 2
    return total_mass * plan, f + centering_shift, g - centering_shift


def _link_partial(problem: _EntropicProblem, plan: Array, f: Array, g: Array) -> tuple[Array, Array, Array]:
    """The last row and column are the dummies. The potential of each is minus that of the opposite pool."""
    cost, mu, nu = problem.cost[:-1, :-1], problem.mu[:-1], problem.nu[:-1]

    def find_pool(masses: Array, unmoved_masses: Array, potential: Array) -> tuple[Array, Array]:
        # Complementary slackness: either the unmoved mass or the distance to the maximum potential is zero.
        index = jnp.where(masses > 0, potential, -jnp.inf).argmax()
        return (masses > 0) & (unmoved_masses * problem.epsilon >= masses * (potential[index] - potential)), index

    is_pooled_row, row_index = find_pool(mu, plan[:-1, -1], f[:-1])
    is_pooled_column, column_index = find_pool(nu, plan[-1, :-1], g[:-1])
    problem = _EntropicProblem(cost, mu, nu, problem.epsilon, problem.mass, is_pooled_row, is_pooled_column)
    new_plan, new_f, new_g = _link_to_problem(problem, f[:-1], g[:-1])
    new_f, new_g = jnp.where(mu > 0, new_f, f[:-1]), jnp.where(nu > 0, new_g, g[:-1])
    return jnp.pad(new_plan, (0, 1)), jnp.append(new_f, -new_g[column_index]), jnp.append(new_g, -new_f[row_index])


def attach_implicit_derivatives(
    inputs: ProblemInputs, is_solved: Array, plan: Array, f: Array, g: Array
) -> tuple[Array, Array, Array]:
    """Make one problem's `plan`, `f` and `g` differentiable in `inputs`, except in padding or unless `is_solved`."""
    assert inputs.epsilon is not None
    row_mask, column_mask = inputs.row_mask & is_solved, inputs.column_mask & is_solved
    problem = _EntropicProblem(
        cost=jnp.where(row_mask[:, None] & column_mask[None, :], inputs.cost, jnp.inf),
        mu=jnp.where(row_mask, inputs.mu, 0),
        nu=jnp.where(column_mask, inputs.nu, 0),
        epsilon=inputs.epsilon,
        mass=inputs.mass,
    )
    new_plan, new_f, new_g = (
        _link_balanced(problem, f, g) if inputs.mass is None else _link_partial(problem, plan, f, g)
    )
    # `new_plan` magnifies the potentials' rounding errors by 1 / epsilon, so only its derivative is used.
    plan += new_plan - lax.stop_gradient(new_plan)
    return plan, jnp.where(row_mask, new_f, f), jnp.where(column_mask, new_g, g)
