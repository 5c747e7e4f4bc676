"""`ipot`'s masks, broadcasting, dtypes and validation."""

import jax
import jax.numpy as jnp
import numpy as np
import ot
import pytest
from ot.ipot import ipot
from transport_problems import (
    EQUAL_MASSES,
    SWAP_COST,
    UNEQUAL_MASSES,
    assert_valid_certificate,
    compute_distance_and_gradients,
    compute_exact_distances,
    create_uniform_masses,
    generate_random_problems,
)

from corrkg_jax.transport import solver

pytestmark = pytest.mark.jax


@pytest.mark.slow
def test_masked_nan_padding_has_no_effect_and_zero_gradient():
    cost, mu, nu = generate_random_problems(6)
    padded_problem = [
        np.pad(array, [(0, 0)] + [(2, 1)] * (array.ndim - 1), constant_values=np.nan) for array in (cost, mu, nu)
    ]
    padded_cost, padded_mu, padded_nu = padded_problem
    masks = {"row_mask": ~np.isnan(padded_mu), "column_mask": ~np.isnan(padded_nu[0])}

    def compute_distances(problem):
        distances = ipot(*problem, **masks).distance
        return distances.sum(), distances

    gradients, distances = jax.grad(compute_distances, has_aux=True)(padded_problem)
    np.testing.assert_allclose(distances, ipot(cost, mu, nu).distance, rtol=1e-5)
    uniform_distances = ipot(cost, *create_uniform_masses()).distance
    np.testing.assert_allclose(ipot(padded_cost, **masks).distance, uniform_distances, rtol=1e-5)
    for gradient, array in zip(gradients, padded_problem, strict=True):
        assert np.isfinite(gradient).all()
        np.testing.assert_array_equal(np.asarray(gradient)[np.isnan(array)], 0)


@pytest.mark.slow
def test_zero_total_mass_has_zero_distance_and_gradients():
    distance, gradients = compute_distance_and_gradients(SWAP_COST, np.zeros(2), np.zeros(2))
    assert distance == 0
    for gradient in gradients:
        np.testing.assert_array_equal(gradient, 0)


def test_fully_masked_problem_has_zero_distance():
    assert ipot(SWAP_COST, row_mask=[False, False]).distance == 0


def test_empty_batch_keeps_its_shape():
    assert ipot(np.zeros((0, 2, 3))).plan.shape == (0, 2, 3)


@pytest.mark.slow
def test_batch_axes_broadcast_and_default_nu_has_total_of_mu():
    solution = ipot(np.stack([SWAP_COST, 2 * SWAP_COST])[:, None], np.array([[3, 1], [2, 2], [0, 8]]))
    np.testing.assert_allclose(solution.distance, [[1, 0, 4], [2, 0, 8]], atol=1e-5)


def test_nearly_equal_totals_are_rescaled_to_their_mean():
    assert float(ipot(SWAP_COST, UNEQUAL_MASSES, [0.5004, 0.5004]).distance) == pytest.approx(0.2501)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("invalid_arguments", "message"),
    [
        ({"mu": [1.5, -0.5]}, "negative"),
        ({"mu": [np.nan, 1]}, "NaN"),
        ({"mu": [1, 1]}, "totals"),
        ({"cost": [[0, np.nan], [0, 0]]}, "NaN"),
        ({"cost": [[0, -np.inf], [0, 0]]}, "minus infinity"),
        ({"beta": 0.0}, "beta"),
        ({"tolerance": -1.0}, "tolerance"),
    ],
)
def test_invalid_value_raises_eagerly_and_gives_nan_under_jit(invalid_arguments, message):
    # All cases pass the same arguments, so that they share a compiled program.
    valid_arguments = {"cost": SWAP_COST, "mu": EQUAL_MASSES, "nu": EQUAL_MASSES, "beta": 1, "tolerance": 1}
    arguments = {name: np.array(value, float) for name, value in (valid_arguments | invalid_arguments).items()}
    with pytest.raises(ValueError, match=message):
        ipot(**arguments)
    solution = jax.jit(ipot)(**arguments)
    assert np.isnan(solution.distance)
    assert not solution.converged


@pytest.mark.parametrize("relative_tolerance", [0.0, -1.0, np.nan])
def test_invalid_relative_tolerance_raises(relative_tolerance):
    with pytest.raises(ValueError, match="relative_tolerance is not positive"):
        ipot(SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, relative_tolerance=relative_tolerance)


@pytest.mark.parametrize(
    ("invalid_arguments", "message"),
    [
        ({"cost": np.ones(3)}, r"cost .* \(3,\)"),
        ({"cost": np.ones((0, 3))}, r"\(0, 3\)"),
        ({"nu": np.ones(2)}, r"nu has shape \(2,\), but cost has shape \(4, 2, 3\)"),
        ({"row_mask": np.ones((5, 2), bool)}, r"row_mask has shape \(5, 2\) and cost has shape \(4, 2, 3\)"),
        ({"iterations": 0}, "iterations"),
        ({"tolerance": 1, "relative_tolerance": 1}, "tolerance and relative_tolerance"),
    ],
)
def test_shape_error_names_argument(invalid_arguments, message):
    with pytest.raises(ValueError, match=message):
        ipot(**{"cost": np.ones((4, 2, 3))} | invalid_arguments)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_half_precision_softmax_masses_are_solved_in_float32_under_jit_vmap_and_grad(dtype):
    rng = np.random.default_rng(0)
    cost = rng.random((64, 12, 6)).astype(dtype)
    mu, nu = (np.array(jax.nn.softmax(3 * rng.normal(size=(64, size)).astype(dtype))) for size in (12, 6))
    cost[0], mu[0], nu[0] = 0, 0, 0
    cost[0, :2, :2], mu[0, :2], nu[0, :2] = SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES
    mu[-1] *= dtype(1.03)
    compute_distance = jax.value_and_grad(lambda *problem: ipot(*problem).distance, (0, 1, 2))

    distances, gradients = jax.device_get(jax.jit(jax.vmap(compute_distance))(cost, mu, nu))

    assert distances.dtype == np.float32
    assert distances[0] == pytest.approx(0.25)
    assert np.isnan(distances[-1])
    for gradient in gradients:
        assert gradient.dtype == dtype
        assert np.isfinite(gradient[:-1].astype(float)).all()
    for distance, *problem in zip(distances[:-1], *(array.astype(float) for array in (cost, mu, nu)), strict=False):
        costs, masses, other_masses = problem
        mean_total = (masses.sum() + other_masses.sum()) / 2
        expected = mean_total * ot.emd2(masses / masses.sum(), other_masses / other_masses.sum(), costs)
        assert distance == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_bfloat16_totals_may_differ_only_by_rounding():
    cost, mu, nu = np.ones((3, 4)), jnp.full(3, 1 / 3, jnp.bfloat16), jnp.full(4, 1 / 4, jnp.bfloat16)
    assert float(ipot(cost, mu, nu).distance) == pytest.approx(1, abs=2e-3)
    with pytest.raises(ValueError, match="totals"):
        ipot(cost, mu, nu * 1.03)


@pytest.mark.slow
def test_x64_mode_solves_in_input_precision():
    cost, mu, nu = (np.asarray(batch[:4], float) for batch in generate_random_problems(7))
    with jax.enable_x64(True):
        solution = ipot(cost, mu, nu, tolerance=1e-10, iterations=50_000)
        assert solution.distance.dtype == jnp.float64
        assert solution.converged.all()
        assert_valid_certificate(solution, cost, mu, nu, compute_exact_distances(cost, mu, nu), tolerance=1e-11)
        assert ipot(SWAP_COST.astype(np.float32)).distance.dtype == jnp.float32


@pytest.mark.parametrize("container_type", [list, np.int64, np.uint64, object])
def test_integers_beyond_32_bits_are_converted_to_floats(container_type):
    def create_array(values):
        return values if container_type is list else np.array(values, container_type)

    large_integers = [3_000_000_000, 5_000_000_000]
    assert float(ipot(create_array([large_integers])).distance) == pytest.approx(4e9)
    solution = ipot([[1, 2]], create_array([sum(large_integers)]), create_array(large_integers))
    assert float(solution.distance) == pytest.approx(13e9)


def test_integers_beyond_64_bits_are_converted_to_floats():
    assert float(ipot([[10**25, 3 * 10**25]]).distance) == pytest.approx(2e25)


def test_unbatched_problems_of_similar_shapes_share_one_program():
    def assert_solves_point_clouds(size):
        cost = ot.dist(*np.random.default_rng(0).random((2, size, 2)))
        masses = ot.unif(size)
        solution = ipot(cost, masses, masses)
        assert solution.plan.shape == (size, size)
        assert solution.f.shape == solution.g.shape == (size,)
        assert float(solution.distance) == pytest.approx(ot.emd2(masses, masses, cost), rel=1e-3)

    assert_solves_point_clouds(20)
    program_count = solver._solve_sharded._cache_size()
    assert_solves_point_clouds(17)
    assert_solves_point_clouds(23)
    assert solver._solve_sharded._cache_size() == program_count
