"""The derivatives of `ipot` without entropy, and the errors for those that do not exist."""

import jax
import numpy as np
import ot
import pytest
from ot.ipot import ipot
from transport_problems import (
    BATCH_SIZE,
    EQUAL_MASSES,
    SWAP_COST,
    UNEQUAL_MASSES,
    add_scaled,
    compute_distance_and_gradients,
    generate_random_problems,
)

pytestmark = [pytest.mark.jax, pytest.mark.slow]

parametrize_eager_and_jit = pytest.mark.parametrize(
    "transform", [lambda function: function, jax.jit], ids=["eager", "jit"]
)


def compute_distance(cost, mu, nu):
    return ipot(cost, mu, nu, iterations=1000).distance


def solve_with_unequal_masses(cost):
    return ipot(cost, UNEQUAL_MASSES)


def compute_solution_tangent(cost):
    return jax.jvp(solve_with_unequal_masses, (cost,), (cost,))[1]


def test_gradients_match_closed_form():
    problem = SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES
    cost_gradient, mu_gradient, nu_gradient = jax.grad(lambda problem: -3 * ipot(*problem).distance)(problem)
    np.testing.assert_allclose(cost_gradient, -3 * np.array([[0.5, 0.25], [0, 0.25]]), atol=1e-5)
    assert float(mu_gradient[0] - mu_gradient[1]) == pytest.approx(-3, abs=1e-4)
    assert float(nu_gradient[0] - nu_gradient[1]) == pytest.approx(3, abs=1e-4)


def test_gradient_at_zero_mass_is_one_sided_derivative():
    _, (_, mu_gradient, _) = compute_distance_and_gradients([[1, 2], [5, 9]], [1, 0], EQUAL_MASSES)
    assert float(mu_gradient[1] - mu_gradient[0]) == pytest.approx(4, abs=1e-4)


def test_forward_and_reverse_mode_match_finite_differences():
    problems = [np.asarray(batch, float) for batch in generate_random_problems(8)]
    gradients = jax.jit(jax.vmap(jax.grad(compute_distance, (0, 1, 2))))(*problems)

    def compute_pot_distances(directions, step_size):
        distances = []
        for cost, mu, nu in zip(*add_scaled(problems, directions, step_size), strict=True):
            mean_total = (mu.sum() + nu.sum()) / 2
            distances.append(mean_total * ot.emd2(mu / mu.sum(), nu / nu.sum(), cost))
        return np.array(distances)

    for argument_index, gradient in enumerate(gradients):
        directions = [np.zeros_like(batch) for batch in problems]
        directions[argument_index] = np.random.default_rng(0).normal(size=gradient.shape)
        expected = (compute_pot_distances(directions, 1e-7) - compute_pot_distances(directions, -1e-7)) / 2e-7
        _, forward_derivative = jax.jvp(compute_distance, problems, directions)
        reverse_derivative = (np.asarray(gradient) * directions[argument_index]).reshape(BATCH_SIZE, -1).sum(axis=1)
        np.testing.assert_allclose(reverse_derivative, forward_derivative, atol=1e-5)
        errors = np.abs(np.asarray(forward_derivative) - expected)
        assert np.median(errors) < 1e-3
        assert errors.max() < 0.1


def test_gradient_memory_is_independent_of_iteration_count():
    def measure_temporary_bytes(iterations):
        compute_gradient = jax.jit(jax.grad(lambda cost: ipot(cost, iterations=iterations).distance))
        return compute_gradient.lower(np.ones((256, 32), np.float32)).compile().memory_analysis().temp_size_in_bytes

    assert measure_temporary_bytes(5000) <= 1.1 * measure_temporary_bytes(200)


@pytest.mark.parametrize("field", ["plan", "f", "g"])
@parametrize_eager_and_jit
def test_differentiating_plan_or_potential_raises(field, transform):
    def sum_field(cost):
        return getattr(solve_with_unequal_masses(cost), field).sum()

    with pytest.raises(TypeError, match="Only ipot's `distance`"):
        transform(jax.grad(sum_field))(SWAP_COST)
    with pytest.raises(TypeError, match="Only ipot's `distance`"):
        transform(lambda cost: jax.jvp(sum_field, (cost,), (cost,)))(SWAP_COST)


@parametrize_eager_and_jit
def test_solution_tangent_has_nan_plan_and_potentials(transform):
    tangent = transform(compute_solution_tangent)(SWAP_COST)
    for field_tangent in (tangent.plan, tangent.f, tangent.g):
        assert np.isnan(field_tangent).all()


def test_second_derivative_raises():
    with pytest.raises(TypeError, match="only once"):
        jax.hessian(lambda mu: ipot(SWAP_COST, mu).distance)(UNEQUAL_MASSES)


@parametrize_eager_and_jit
def test_plan_can_be_auxiliary_output_or_constant(transform):
    def compute_loss(cost):
        solution = solve_with_unequal_masses(cost)
        return solution.distance + (jax.lax.stop_gradient(solution.plan) * cost).sum(), solution.plan

    def compute_mapped_loss(costs):
        return jax.lax.map(solve_with_unequal_masses, costs).distance.sum()

    gradient, plan = transform(jax.grad(compute_loss, has_aux=True))(SWAP_COST)
    np.testing.assert_allclose(gradient, 2 * plan, atol=1e-6)
    mapped_gradients = transform(jax.grad(compute_mapped_loss))(SWAP_COST[None])
    np.testing.assert_allclose(mapped_gradients[0], plan, atol=1e-6)
