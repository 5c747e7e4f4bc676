"""Transport problems, reference solvers and assertions for the tests of `ipot`.

Compiling the solver takes seconds, and solving a small problem milliseconds. Tests therefore share shapes, dtypes and
static options wherever those are not the subject: one 32x32 program serves all small unbatched eager calls with
explicit masses, and random batches have one shape.
"""

import jax
import numpy as np
from ot.ipot import ipot
from scipy.optimize import linprog

SWAP_COST = np.array([[0.0, 1], [1, 0]])
EQUAL_MASSES = np.array([0.5, 0.5])
UNEQUAL_MASSES = np.array([0.75, 0.25])

BATCH_SIZE = 16
ROW_COUNT = 12
COLUMN_COUNT = 7
MAX_ALLOWED_COST = 1e20


def generate_random_problems(seed):
    """Return a batch (cost, mu, nu) with uniformly distributed costs and Dirichlet masses."""
    rng = np.random.default_rng(seed)
    cost = rng.random((BATCH_SIZE, ROW_COUNT, COLUMN_COUNT)).astype(np.float32)
    mu = rng.dirichlet(np.full(ROW_COUNT, 2), BATCH_SIZE)
    nu = rng.dirichlet(np.full(COLUMN_COUNT, 2), BATCH_SIZE)
    return cost, mu, nu


def create_uniform_masses():
    """Return the default (mu, nu) of a random batch."""
    return tuple(np.full((BATCH_SIZE, count), 1 / count) for count in (ROW_COUNT, COLUMN_COUNT))


def add_scaled(arrays, directions, step_size):
    return [array + step_size * direction for array, direction in zip(arrays, directions, strict=True)]


def solve_linear_program(cost, mu, nu):
    """Return the optimum from SciPy, or infinity if every plan uses a cost of at least `MAX_ALLOWED_COST`."""
    row_count, column_count = cost.shape
    is_allowed = cost.ravel() < MAX_ALLOWED_COST
    row_constraints = np.kron(np.eye(row_count), np.ones(column_count))
    column_constraints = np.kron(np.ones(row_count), np.eye(column_count))
    # The last constraint is implied by the others.
    constraints = np.vstack([row_constraints, column_constraints])[:-1, is_allowed]
    result = linprog(cost.ravel()[is_allowed], A_eq=constraints, b_eq=np.concatenate([mu, nu])[:-1])
    return result.fun if result.success else np.inf


def compute_exact_distances(cost, mu, nu):
    return np.array([solve_linear_program(*problem) for problem in zip(cost, mu, nu, strict=True)])


def _compute_distance(cost, mu, nu, beta):
    return ipot(cost, mu, nu, beta=beta).distance


def compute_distance_and_gradients(cost, mu, nu, beta=None):
    """Return one problem's distance and its gradients in (cost, mu, nu). Equal shapes share a compiled program."""
    arrays = (np.array(values, np.float32) for values in (cost, mu, nu))
    return jax.value_and_grad(_compute_distance, (0, 1, 2))(*arrays, beta)


def assert_valid_certificate(solution, cost, mu, nu, optimum, tolerance=3e-6):
    """Assert that the plan and the potentials are feasible, and that they prove the reported bounds on `optimum`."""
    fields = solution.distance, solution.gap, solution.plan, solution.f, solution.g
    distance, gap, plan, f, g = (np.asarray(field, float) for field in fields)
    total_mass = np.sum(mu, axis=-1).max()
    cost_tolerance = tolerance * max(np.abs(optimum).max() / total_mass, np.abs(f).max(), np.abs(g).max())
    distance_tolerance = cost_tolerance * total_mass

    assert plan.min() >= 0
    assert gap.min() >= 0
    np.testing.assert_allclose(plan.sum(axis=-1), mu, atol=tolerance * total_mass)
    np.testing.assert_allclose(plan.sum(axis=-2), nu, atol=tolerance * total_mass)
    assert (f[..., :, None] + g[..., None, :] <= cost + cost_tolerance).all()

    plan_cost = (plan * np.where(plan > 0, cost, 0)).sum(axis=(-1, -2))
    np.testing.assert_allclose(plan_cost, distance, atol=distance_tolerance)
    for potential, masses in ((f, mu), (g, nu)):
        np.testing.assert_allclose((potential * masses).sum(axis=-1), (distance - gap) / 2, atol=distance_tolerance)
    assert (distance - gap <= optimum + distance_tolerance).all()
    assert (optimum <= distance + distance_tolerance).all()
