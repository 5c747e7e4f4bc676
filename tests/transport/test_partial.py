"""Partial transport, compared with POT and its finite differences."""

import jax
import numpy as np
import ot
import pytest
from ot.ipot import ipot
from scipy.special import xlogy
from transport_problems import add_scaled, generate_random_problems

pytestmark = [pytest.mark.jax, pytest.mark.slow]

OUTLIER_PROBLEM = np.array([[1.0, 2], [2, 1], [900, 900]]), np.ones(3), np.ones(2)


def compute_pot_distance(cost, mu, nu, mass):
    min_cost = cost.min()
    return ot.partial.partial_wasserstein2(mu, nu, cost - min_cost, mass) + mass * min_cost


def test_partial_solution_and_gradients_match_pot():
    cost, mu, nu = (np.asarray(batch[:4], float) for batch in generate_random_problems(12))
    cost[2] -= 5
    mu, nu, mass = 3 * mu, 2 * nu, np.array([0.5, 1.5, 1, 1.99])
    arguments = cost, mu, nu, mass
    rng = np.random.default_rng(2)
    directions = [rng.normal(size=argument.shape) for argument in arguments]

    def compute_pot_distances(step_size):
        problems = zip(*add_scaled(arguments, directions, step_size), strict=True)
        return np.array([compute_pot_distance(*problem) for problem in problems])

    def compute_loss(cost, mu, nu, mass):
        solution = ipot(cost, mu, nu, mass=mass, tolerance=1e-5)
        return solution.distance.sum(), solution

    gradients, solution = jax.device_get(jax.jit(jax.grad(compute_loss, range(4), has_aux=True))(*arguments))
    np.testing.assert_allclose(solution.distance, compute_pot_distances(0), atol=2e-5)
    np.testing.assert_allclose(solution.plan.sum(axis=(1, 2)), mass, atol=2e-5)
    np.testing.assert_array_less(solution.plan.sum(axis=2), mu + 1e-5)
    np.testing.assert_array_less(solution.plan.sum(axis=1), nu + 1e-5)
    actual_derivatives = sum(
        (gradient * direction).reshape(len(mass), -1).sum(axis=1)
        for gradient, direction in zip(gradients, directions, strict=True)
    )
    expected_derivatives = (compute_pot_distances(1e-7) - compute_pot_distances(-1e-7)) / 2e-7
    np.testing.assert_allclose(actual_derivatives, expected_derivatives, atol=5e-3)
    np.testing.assert_allclose(solution.f, gradients[1], atol=1e-6)


def solve_with_pot_entropic(cost, mu, nu, mass, epsilon):
    """Return POT's entropic partial plan and its objective value."""
    plan = ot.partial.entropic_partial_wasserstein(mu, nu, cost, epsilon, mass, numItermax=100_000, stopThr=1e-14)
    return plan, (plan * cost).sum() + epsilon * xlogy(plan, plan).sum()


def test_entropic_partial_solution_and_gradients_match_pot():
    cost, mu, nu = (np.asarray(batch[:4], float) for batch in generate_random_problems(12))
    mu[1:], nu[1:] = 3 * mu[1:], 2 * nu[1:]
    arguments = cost, mu, nu, np.array([0.5, 0.2, 1.5, 1.9]), np.array([0.1, 1, 0.3, 0.05])
    rng = np.random.default_rng(3)
    directions = [rng.normal(size=argument.shape) for argument in arguments]
    plan_weights = rng.normal(size=cost.shape)

    def solve_with_pot(step_size):
        problems = zip(*add_scaled(arguments, directions, step_size), strict=True)
        return [np.array(field) for field in zip(*(solve_with_pot_entropic(*row) for row in problems), strict=True)]

    def compute_loss(cost, mu, nu, mass, epsilon):
        solution = ipot(cost, mu, nu, mass=mass, epsilon=epsilon)
        return (solution.plan * plan_weights).sum() + solution.distance.sum(), solution

    gradients, solution = jax.device_get(jax.jit(jax.grad(compute_loss, range(5), has_aux=True))(*arguments))

    (plans, distances), (next_plans, next_distances) = solve_with_pot(0), solve_with_pot(1e-6)
    assert solution.converged.all()
    np.testing.assert_array_less(np.abs(solution.plan - plans).sum(axis=(1, 2)), 2e-3)
    np.testing.assert_allclose(solution.distance, distances, atol=5e-5)
    expected = (((next_plans - plans) * plan_weights).sum(axis=(1, 2)) + next_distances - distances) / 1e-6
    products = [gradient * direction for gradient, direction in zip(gradients, directions, strict=True)]
    actual = sum(product.reshape(len(cost), -1).sum(axis=1) for product in products)
    np.testing.assert_allclose(actual, expected, rtol=5e-3, atol=5e-3)


def test_entropic_partial_transport_between_distant_clouds_stops_in_hundreds_of_steps():
    for seed in range(3):
        sources, targets = 30 * np.random.default_rng(seed).random((2, 36, 2))
        problem = ot.dist(sources, targets + 10), 3 * ot.unif(36), ot.unif(36)
        solution = ipot(*problem, mass=1, epsilon=5)
        assert solution.converged
        assert solution.iterations < 1000
        expected_plan, _ = solve_with_pot_entropic(*problem, problem[2].sum(), 5)
        assert np.abs(solution.plan - expected_plan).sum() < 2e-3


def test_partial_plan_excludes_outlier():
    np.testing.assert_allclose(ipot(*OUTLIER_PROBLEM, mass=2).plan, [[1, 0], [0, 1], [0, 0]], atol=2e-3)


def test_zero_mass_has_zero_distance():
    assert ipot(*OUTLIER_PROBLEM, mass=0).distance == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("mass", [2.1, -1])
def test_out_of_range_mass_raises(mass):
    with pytest.raises(ValueError, match="more than the total"):
        ipot(*OUTLIER_PROBLEM, mass=mass)
