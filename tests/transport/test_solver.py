"""`ipot`'s values, compared with exact solvers and closed-form solutions."""

import jax
import numpy as np
import ot
import pytest
from ot.ipot import ipot
from transport_problems import (
    COLUMN_COUNT,
    EQUAL_MASSES,
    ROW_COUNT,
    SWAP_COST,
    UNEQUAL_MASSES,
    assert_valid_certificate,
    compute_distance_and_gradients,
    compute_exact_distances,
    generate_random_problems,
)

from corrkg_jax.transport import solver

pytestmark = pytest.mark.jax

HUGE_COST = 1e32
BLOCK_DIAGONAL_COST = [[0, 1, HUGE_COST], [1, 0, HUGE_COST], [HUGE_COST, HUGE_COST, 0]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cost", "mu", "nu", "beta", "expected"),
    [
        (SWAP_COST, [0, 1], [1, 0], None, 1),
        (SWAP_COST + 100, UNEQUAL_MASSES, EQUAL_MASSES, None, 100.25),
        (SWAP_COST - 100, UNEQUAL_MASSES, EQUAL_MASSES, None, -99.75),
        (100 * SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, None, 25),
        (1e-4 * SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, None, 2.5e-5),
        (1e30 * SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, None, 2.5e29),
        (1e-30 * SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, None, 2.5e-31),
        (SWAP_COST, [0.51, 0.49], EQUAL_MASSES, None, 0.01),
        (SWAP_COST, [0.51, 0.49], EQUAL_MASSES, 0.1, 0.01),
        ([[0, np.inf], [1, 0]], [0.25, 0.75], EQUAL_MASSES, None, 0.25),
        ([[1, np.inf], [0, 1]], EQUAL_MASSES, EQUAL_MASSES, None, 1),
        (BLOCK_DIAGONAL_COST, np.array([1, 3, 4]) / 8, np.array([3, 1, 4]) / 8, None, 0.25),
        (HUGE_COST * SWAP_COST, UNEQUAL_MASSES, EQUAL_MASSES, None, HUGE_COST / 4),
        ([[3]], [7], [7], None, 21),
    ],
)
def test_ipot_solves_problems_on_which_textbook_ipot_fails(cost, mu, nu, beta, expected):
    solution = ipot(cost, mu, nu, beta=beta)
    assert float(solution.distance) == pytest.approx(expected, rel=1e-5, abs=0)
    assert solution.converged
    assert not solution.infeasible
    assert_valid_certificate(solution, np.array(cost), mu, nu, expected)
    _, gradients = compute_distance_and_gradients(cost, mu, nu, beta)
    for gradient in gradients:
        assert np.isfinite(gradient).all()


def test_ipot_converges_to_zero_optimum():
    points = np.random.default_rng(0).normal(size=(20, 2))
    solution = ipot(ot.dist(points, points), ot.unif(20), ot.unif(20))
    assert solution.converged
    assert abs(solution.distance) < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_ipot_is_equivariant_to_shifts_scaling_permutation_and_transposition(seed):
    cost, mu, nu = generate_random_problems(seed)
    optimum = compute_exact_distances(cost, mu, nu)
    rng = np.random.default_rng(seed)
    row_shifts, column_shifts = rng.normal(size=ROW_COUNT), rng.normal(size=COLUMN_COUNT)
    row_order, column_order = rng.permutation(ROW_COUNT), rng.permutation(COLUMN_COUNT)
    for problem, expected, scale in (
        ((cost, mu, nu), optimum, 1),
        ((cost + row_shifts[:, None] + column_shifts, mu, nu), optimum + mu @ row_shifts + nu @ column_shifts, 1),
        ((cost * 1e6, mu, nu), optimum * 1e6, 1e6),
        ((cost * 1e-6, mu * 40, nu * 40), optimum * 4e-5, 4e-5),
        ((cost[:, row_order][:, :, column_order], mu[:, row_order], nu[:, column_order]), optimum, 1),
        ((cost.swapaxes(1, 2), nu, mu), optimum, 1),
    ):
        solution = ipot(*problem, iterations=1000)
        assert_valid_certificate(solution, *problem, expected)
        np.testing.assert_allclose(solution.distance, expected, atol=2e-4 * scale)


@pytest.mark.slow
@pytest.mark.parametrize("iterations", [1, 7, 23])
def test_bounds_hold_after_any_iteration_count(iterations):
    problems = generate_random_problems(2)
    solution = ipot(*problems, iterations=iterations)
    assert_valid_certificate(solution, *problems, compute_exact_distances(*problems))
    np.testing.assert_array_equal(solution.iterations, iterations)
    assert not solution.converged.all()


@pytest.mark.slow
@pytest.mark.parametrize("forbidden_cost", [np.inf, float(np.finfo(np.float32).max), 1e32, 1e6])
@pytest.mark.parametrize("forbidden_fraction", [0.2, 0.55])
def test_plan_avoids_forbidden_entries(forbidden_cost, forbidden_fraction):
    cost, mu, nu = generate_random_problems(3)
    is_forbidden = np.random.default_rng(0).random(cost.shape) < forbidden_fraction
    expected = compute_exact_distances(np.where(is_forbidden, np.inf, cost), mu, nu)
    is_feasible = np.isfinite(expected)
    assert is_feasible.any()
    if forbidden_fraction > 0.5:
        assert not is_feasible.all()

    cost = np.where(is_forbidden, forbidden_cost, cost)
    solution = jax.device_get(ipot(cost, mu, nu, iterations=1000))
    np.testing.assert_array_equal(solution.infeasible, ~is_feasible & np.isinf(forbidden_cost))
    np.testing.assert_allclose(solution.distance[is_feasible], expected[is_feasible], rtol=3e-3)
    assert_valid_certificate(*jax.tree.map(lambda array: array[is_feasible], (solution, cost, mu, nu, expected)))


@pytest.mark.slow
@pytest.mark.parametrize("cost", [[[0, np.inf], [1, 0]], [[np.inf, np.inf], [1, 0]], np.full((2, 2), np.inf)])
def test_infeasible_problem_has_infinite_distance_and_zero_gradient(cost):
    solution = ipot(cost, UNEQUAL_MASSES, EQUAL_MASSES)
    assert solution.infeasible
    assert not solution.converged
    assert solution.distance == np.inf
    _, (_, mu_gradient, _) = compute_distance_and_gradients(cost, UNEQUAL_MASSES, EQUAL_MASSES)
    np.testing.assert_array_equal(mu_gradient, 0)


@pytest.mark.slow
@pytest.mark.parametrize("has_forbidden_entries", [False, True])
def test_tolerance_stops_problems_independently(has_forbidden_entries):
    cost, mu, nu = generate_random_problems(4)
    if has_forbidden_entries:
        cost[:, ::4, ::4] = np.inf
    coarse_solution = ipot(cost, mu, nu, tolerance=1e-2)
    fine_solution = ipot(cost, mu, nu, tolerance=1e-4)
    assert coarse_solution.converged.all()
    assert fine_solution.converged.all()
    assert coarse_solution.gap.max() <= 1e-2
    assert fine_solution.gap.max() <= 1e-4
    assert coarse_solution.iterations.max() < fine_solution.iterations.max()
    assert len(np.unique(fine_solution.iterations)) > 1
    assert_valid_certificate(fine_solution, cost, mu, nu, compute_exact_distances(cost, mu, nu))
    with pytest.warns(RuntimeWarning, match=r"at index \[0\] did not converge in 10 steps"):
        assert not ipot(cost, mu, nu, tolerance=1e-6, iterations=10).converged.any()


@pytest.mark.slow
def test_fixed_beta_converges_to_limit_of_algorithm_2():
    cost, mu, nu = (np.asarray(batch[0], float) for batch in generate_random_problems(5))
    beta, iterations = 0.5, 5000
    gibbs_kernel = np.exp(-cost / beta)
    column_scaling = np.full(COLUMN_COUNT, 1 / COLUMN_COUNT)
    expected_plan = np.ones_like(cost)
    for _ in range(iterations):
        unscaled_plan = gibbs_kernel * expected_plan
        row_scaling = mu / (unscaled_plan @ column_scaling)
        column_scaling = nu / (unscaled_plan.T @ row_scaling)
        expected_plan = row_scaling[:, None] * unscaled_plan * column_scaling

    solution = ipot(cost, mu, nu, beta=beta, iterations=iterations)
    assert float(solution.distance) == pytest.approx((expected_plan * cost).sum(), rel=1e-5)
    np.testing.assert_allclose(solution.plan, expected_plan, atol=1e-4)
    assert ipot(cost, mu, nu, beta=1000 * beta, iterations=iterations).gap > 100 * solution.gap


@pytest.mark.slow
def test_ipot_warns_at_default_iteration_limit(monkeypatch):
    monkeypatch.setattr(solver, "_DEFAULT_MAX_ITERATIONS", 10)
    sources, targets = np.random.default_rng(0).random((2, 8, 50))
    with pytest.warns(RuntimeWarning, match="did not converge in 10 steps"):
        solution = ipot(ot.dist(sources, targets))
    assert not solution.converged


@pytest.mark.slow
def test_ipot_matches_stored_exact_distances(shared_directory):
    archive = np.load(shared_directory / "cases/transport.npz")
    problem_names = sorted({key.partition("/")[0] for key in archive})
    assert problem_names
    for name in problem_names:
        cost, mu, nu, expected = (archive[f"{name}/{field}"] for field in ("cost", "mu", "nu", "exact"))
        cost_offset = 1000 if name == "offset_1000" else 0
        max_error = 1e-3 * abs(expected - cost_offset) or 1e-6
        # Padding with zero masses gives all problems one shape.
        row_padding, column_padding = (0, 512 - len(mu)), (0, 64 - len(nu))
        cost = np.pad(cost, (row_padding, column_padding), "edge")
        mu, nu = np.pad(mu, row_padding), np.pad(nu, column_padding)
        solution = ipot(cost, mu, nu, tolerance=max_error / 2)
        assert_valid_certificate(solution, cost, mu, nu, expected, tolerance=3e-6 if expected else 1e-3)
        assert abs(float(solution.distance) - expected) < max_error, name
