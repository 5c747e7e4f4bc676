"""Partial transport as a balanced problem: a dummy row and a dummy column absorb the unmoved mass at zero cost."""

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.arguments import ProblemInputs
from corrkg_jax.transport.problem import get_rounding_tolerance


def add_dummy_node(inputs: ProblemInputs, mass_precision: float) -> ProblemInputs:
    """Append the dummy row and column, with an infinite cost between them. An out-of-range `mass` becomes NaN."""
    assert inputs.mass is not None
    cost, mu, nu = inputs.cost, inputs.mu, inputs.nu
    max_mass = jnp.minimum(mu.sum(), nu.sum())
    rounding_margin = 1 + max(10 * get_rounding_tolerance(cost), mass_precision)
    is_in_range = (inputs.mass >= 0) & (inputs.mass <= max_mass * rounding_margin)
    mass = inputs.mass - lax.stop_gradient(jnp.where(is_in_range, jnp.maximum(inputs.mass - max_mass, 0), 0))

    def append_unmoved_mass(masses: Array, opposite_masses: Array) -> Array:
        unmoved_mass = opposite_masses.sum() - mass
        return jnp.append(masses, jnp.where(unmoved_mass < 0, 0, unmoved_mass))

    return inputs._replace(
        cost=jnp.pad(cost, (0, 1)).at[-1, -1].set(jnp.inf),
        mu=append_unmoved_mass(mu, nu),
        nu=append_unmoved_mass(nu, mu),
        row_mask=jnp.append(inputs.row_mask, True),
        column_mask=jnp.append(inputs.column_mask, True),
        mass=jnp.where(is_in_range, mass, jnp.nan),
    )


def express_entropy_as_divergence(inputs: ProblemInputs, total_mass: Array) -> tuple[Array, Array]:
    """Return a cost for which the KL term gives the objective with sum(P log P), and the mask of the real entries.

    The cost includes the entropy's full gradient, so that the potentials are the derivatives in the masses. That raises
    the objective by epsilon * mass.
    """
    assert inputs.epsilon is not None
    log_mu, log_nu = (jnp.log(jnp.where(masses > 0, masses, 1)) for masses in (inputs.mu, inputs.nu))
    log_reference = log_mu[:, None] + log_nu[None, :] - jnp.log(total_mass)
    is_real = jnp.pad(jnp.ones_like(inputs.cost[1:, 1:], bool), (0, 1))
    return inputs.cost + jnp.where(is_real, (log_reference + 1) * inputs.epsilon, 0), is_real


def remove_dummy_node(inputs: ProblemInputs, plan: Array, f: Array, g: Array) -> tuple[Array, Array, Array]:
    """Return the plan and the potentials of the original rows and columns.

    Increasing mu_i also increases the dummy column's mass, so the derivative in mu_i is f_i + g[-1]; likewise for nu.
    """
    return (
        plan[:-1, :-1],
        jnp.where(inputs.row_mask, f + g[-1], 0)[:-1],
        jnp.where(inputs.column_mask, g + f[-1], 0)[:-1],
    )
