"""The terms of entropic transport: the KL divergence in the primal objective, and the soft c-transform in the dual."""

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.problem import Problem

_MAX_EXPONENT = 60


def compute_entropy_term(problem: Problem, plan: Array) -> Array:
    """Return epsilon * KL(plan | mu nu^T), summed over the entries in `problem.entropy_mask`."""
    assert problem.epsilon is not None
    support = plan > 0 if problem.entropy_mask is None else (plan > 0) & problem.entropy_mask
    density = jnp.where(support, plan / problem.mu[:, None] / problem.nu[None, :], 1)
    return jnp.where(support, plan * jnp.log(density), 0).sum() * problem.epsilon


def apply_soft_c_transform(cost: Array, nu: Array, g: Array, epsilon: Array) -> tuple[Array, Array]:
    """Return f_i = -epsilon log sum_j nu_j exp((g_j - cost_ij) / epsilon), and each row's conditional distribution.

    Both are differentiable, also at zero masses and infinite costs. A row with no finite cost to a positive mass gets
    zeros.
    """
    is_finite = jnp.isfinite(cost)
    shifted_cost = jnp.where(is_finite, cost, 0) - g[None, :]
    row_minima = lax.stop_gradient(jnp.where(is_finite & (nu > 0)[None, :], shifted_cost, jnp.inf).min(axis=1))
    has_support = jnp.isfinite(row_minima)
    row_minima = jnp.where(has_support, row_minima, 0)
    is_significant = is_finite & (shifted_cost - row_minima[:, None] < 2 * _MAX_EXPONENT * epsilon)
    exponents = jnp.minimum(jnp.where(is_significant, row_minima[:, None] - shifted_cost, 0) / epsilon, _MAX_EXPONENT)
    weights = jnp.where(is_significant, jnp.exp(exponents), 0) * nu[None, :]
    row_sums = jnp.where(has_support, weights.sum(axis=1), 1)
    return row_minima - epsilon * jnp.log(row_sums), weights / row_sums[:, None]


def apply_entropic_c_transforms(problem: Problem, g: Array) -> tuple[Array, Array, Array | float]:
    """Return the best f for `g`, the best g for that f, and what the dual objective adds to <f, mu> + <g, nu>."""
    cost, mu, nu, epsilon, mask = problem.cost, problem.mu, problem.nu, problem.epsilon, problem.entropy_mask
    assert epsilon is not None
    if mask is None:
        f, _ = apply_soft_c_transform(cost, nu, g, epsilon)
        return f, apply_soft_c_transform(cost.T, mu, f, epsilon)[0], 0

    def apply_transform(cost: Array, mask: Array, nu: Array, g: Array) -> tuple[Array, Array]:
        """Entries without entropy keep the constraint f + g <= cost. Also return each row's share with entropy."""
        soft_f, conditionals = apply_soft_c_transform(jnp.where(mask, cost, jnp.inf), nu, g, epsilon)
        soft_f = jnp.where(conditionals.any(axis=1), soft_f, jnp.inf)
        f = jnp.minimum(soft_f, jnp.where(~mask & (nu > 0)[None, :], cost - g[None, :], jnp.inf).min(axis=1))
        return f, jnp.where(jnp.isinf(soft_f), 0, jnp.exp((f - soft_f) / epsilon))

    f = jnp.where(mu > 0, apply_transform(cost, mask, nu, g)[0], 0)
    g, shares = apply_transform(cost.T, mask.T, mu, f)
    # The last row and column are the dummies, so the other entries must carry the rest of the mass.
    return f, g, epsilon * (nu[:-1].sum() - mu[-1] - (shares * nu).sum())
