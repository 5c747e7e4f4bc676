"""Entropic transport, compared with POT's Sinkhorn solver and its finite differences."""

import jax
import numpy as np
import ot
import pytest
from ot.ipot import ipot
from scipy.special import rel_entr
from transport_problems import COLUMN_COUNT, ROW_COUNT, add_scaled, generate_random_problems

pytestmark = [pytest.mark.jax, pytest.mark.slow]

COST, MU, NU = (np.asarray(batch[:4], float) for batch in generate_random_problems(12))


def solve_with_sinkhorn(cost, mu, nu, epsilon):
    """Return POT's entropic plan and its objective value."""
    total_mass = (mu.sum() + nu.sum()) / 2
    mu, nu = mu / mu.sum(), nu / nu.sum()
    with np.errstate(all="ignore"):
        plan = ot.sinkhorn(mu, nu, np.minimum(cost, 1e9), epsilon, "sinkhorn_log", numItermax=200_000, stopThr=1e-13)
    objective = (plan * np.where(plan > 0, cost, 0)).sum() + epsilon * rel_entr(plan, np.outer(mu, nu)).sum()
    return total_mass * plan, total_mass * objective


@pytest.mark.parametrize("epsilon", [100, 1, 0.1, 0.01])
def test_entropic_solution_matches_pot(epsilon):
    cost, mu = COST.copy(), MU.copy()
    mu[1, :3] = 0
    cost[2, ::3, ::3] = np.inf
    cost[3] -= 7
    nu = NU * mu.sum(axis=1, keepdims=True)
    references = [solve_with_sinkhorn(*problem, epsilon) for problem in zip(cost, mu, nu, strict=True)]
    expected_plans, expected_distances = zip(*references, strict=True)

    solution = jax.device_get(ipot(cost, mu, nu, epsilon=epsilon))
    assert solution.converged.all()
    np.testing.assert_allclose(solution.plan, expected_plans, atol=2e-5)
    np.testing.assert_allclose(solution.distance, expected_distances, rtol=2e-4)
    gibbs_densities = np.exp((solution.f[..., None] + solution.g[:, None] - cost) / epsilon)
    product_measures = mu[..., None] * nu[:, None] / mu.sum(axis=1)[:, None, None]
    np.testing.assert_allclose(product_measures * gibbs_densities, expected_plans, atol=5e-5)


def test_small_epsilon_distance_is_bracketed_by_exact_plan_objectives():
    epsilon = 1e-4
    solution = ipot(COST, MU, NU, epsilon=epsilon)
    assert solution.converged.all()
    for cost, mu, nu, distance in zip(COST, MU, NU, solution.distance, strict=True):
        exact_plan = ot.emd(mu, nu, cost)
        exact_distance = (exact_plan * cost).sum()
        entropy_term = epsilon * rel_entr(exact_plan, np.outer(mu, nu)).sum()
        assert exact_distance < distance < exact_distance + entropy_term + 1e-5
    np.testing.assert_allclose(solution.plan.sum(axis=2), MU, atol=3e-6)


def test_zero_epsilon_raises():
    with pytest.raises(ValueError, match="epsilon is not positive"):
        ipot(COST, MU, NU, epsilon=0.0)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_entropic_plan_gradient_matches_finite_differences(is_transposed):
    cost, mu, nu = COST[0].copy(), MU[0].copy(), NU[0].copy()
    cost[1, 2] = np.inf
    mu[0] = nu[0] = 0
    if is_transposed:
        cost, mu, nu = cost.T, nu, mu
    arguments = [cost, 3 * mu / mu.sum(), 3 * nu / nu.sum(), np.array(0.1)]
    rng = np.random.default_rng(0)
    directions = [rng.random(argument.shape) for argument in arguments]
    plan_weights = rng.normal(size=cost.shape)

    def compute_reference_loss(step_size):
        plan, distance = solve_with_sinkhorn(*add_scaled(arguments, directions, step_size))
        return (plan * plan_weights).sum() + distance

    def compute_loss(cost, mu, nu, epsilon):
        solution = ipot(cost, mu, nu, epsilon=epsilon)
        return (solution.plan * plan_weights).sum() + solution.distance

    gradients = jax.jit(jax.grad(compute_loss, range(4)))(*arguments)
    actual = sum(np.vdot(gradient, direction) for gradient, direction in zip(gradients, directions, strict=True))
    expected = (compute_reference_loss(1e-7) - compute_reference_loss(0)) / 1e-7
    assert actual == pytest.approx(expected, rel=1e-3)


def test_entropic_distance_second_derivative_matches_finite_differences():
    problem = COST[0], MU[0], NU[0]
    epsilon = 0.2
    rng = np.random.default_rng(1)
    cost_direction, mu_direction, nu_direction = (0.1 * array * rng.normal(size=array.shape) for array in problem)
    directions = cost_direction, mu_direction - mu_direction.mean(), nu_direction - nu_direction.mean()

    def compute_distance(step_size):
        return ipot(*add_scaled(problem, directions, step_size), epsilon=epsilon).distance

    actual = jax.jit(jax.grad(jax.grad(compute_distance)))(0.0)
    distances = [solve_with_sinkhorn(*add_scaled(problem, directions, step), epsilon)[1] for step in (-1e-2, 0, 1e-2)]
    assert float(actual) == pytest.approx(np.diff(distances, 2)[0] / 1e-4, rel=2e-3)


def test_entropic_padding_and_empty_problem_have_zero_gradient():
    cost = np.pad(COST[:2], [(0, 0), (0, 2), (0, 0)], constant_values=np.nan)
    row_mask = np.arange(ROW_COUNT + 2) < [[ROW_COUNT], [0]]

    def compute_loss(cost):
        solution = ipot(cost, row_mask=row_mask, epsilon=0.1)
        return solution.distance.sum() + (solution.plan**2).sum() + (solution.f**2).sum(), solution.distance

    gradient, distances = jax.device_get(jax.jit(jax.grad(compute_loss, has_aux=True))(cost))
    assert np.isfinite(gradient).all()
    assert gradient[row_mask].all()
    np.testing.assert_array_equal(gradient[~row_mask], 0)
    _, expected_distance = solve_with_sinkhorn(COST[0], ot.unif(ROW_COUNT), ot.unif(COLUMN_COUNT), 0.1)
    np.testing.assert_allclose(distances, [expected_distance, 0], rtol=1e-4)


def test_entropic_gradient_memory_is_independent_of_iteration_count():
    def compute_max_array_size(iterations):
        compute_gradient = jax.grad(lambda cost: ipot(cost, iterations=iterations, epsilon=0.1).plan[0, 0])
        equations = jax.make_jaxpr(compute_gradient)(COST[0]).eqns
        return max(variable.aval.size for equation in equations for variable in equation.outvars)

    max_array_size = compute_max_array_size(5000)
    assert max_array_size == compute_max_array_size(50)
    assert max_array_size <= ROW_COUNT**2
