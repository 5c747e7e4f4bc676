"""`ipot` with default options converges on every family of problems in benchmarks/families.py."""

import runpy
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from ot.ipot import ipot
from samples import PROJECT_DIRECTORY

pytestmark = [pytest.mark.jax, pytest.mark.slow]

families = SimpleNamespace(**runpy.run_path(PROJECT_DIRECTORY / "benchmarks/families.py"))


def stack_problems(problems):
    """Return the batched cost, mu and nu of `problems`, and their exact distances."""
    cost, mu, nu = (np.stack(arrays) for arrays in zip(*problems, strict=True))
    return cost, mu, nu, np.array([families.compute_exact_distance(*problem) for problem in problems])


@pytest.fixture(scope="module")
def family_batch():
    problems = [families.generate_point_clouds(64, dimension) for dimension in (1, 2, 3, 50)]
    problems += [families.generate_images(8), families.generate_banded_problem(64, 3)]
    problems += [families.generate_forbidden_entries(64, 64, forbidden_cost) for forbidden_cost in (1e3, 1e6, np.inf)]
    return stack_problems(problems)


def test_default_reaches_relative_tolerance_on_every_family(family_batch):
    cost, mu, nu, expected = family_batch
    solution = ipot(cost, mu, nu)
    assert solution.converged.all()
    np.testing.assert_allclose(solution.distance, expected, rtol=1e-3)
    # The point clouds and the images would need far more steps without the adaptive step size.
    assert solution.iterations[:5].max() < 400


def test_default_reaches_relative_tolerance_under_jit_vmap_and_grad(family_batch):
    cost, mu, nu, expected = family_batch
    distance, plan = jax.jit(jax.vmap(jax.value_and_grad(lambda *problem: ipot(*problem).distance)))(cost, mu, nu)
    np.testing.assert_allclose(distance, expected, rtol=1e-3)
    np.testing.assert_allclose((plan * np.where(plan > 0, cost, 0)).sum(axis=(1, 2)), expected, rtol=1e-3)


def test_active_set_solves_large_problems():
    """Includes a cost with many ties, where an active set easily drops needed entries, and zero masses."""
    rng = np.random.default_rng(0)
    side_length = 18
    size = side_length**2
    pixels = np.stack(np.meshgrid(range(side_length), range(side_length)), axis=-1).reshape(-1, 2)
    chebyshev_cost = np.abs(pixels[:, None] - pixels).max(axis=-1)
    first_masses, second_masses = rng.dirichlet(np.full(size, 5), 2)
    sparse_masses = first_masses * (rng.random(size) < 0.5)
    point_clouds = families.generate_point_clouds(size, 2)
    cost, mu, nu, expected = stack_problems(
        [
            point_clouds,
            families.generate_images(side_length),
            families.generate_banded_problem(size, 8),
            families.generate_forbidden_entries(size, size),
            (chebyshev_cost, first_masses, second_masses),
            (point_clouds[0], sparse_masses / sparse_masses.sum(), second_masses),
        ]
    )

    solution = jax.jit(ipot)(cost, mu, nu)
    assert solution.converged.all()
    assert solution.iterations.max() < 20_000
    np.testing.assert_allclose(solution.distance, expected, rtol=1e-3)
    np.testing.assert_allclose(solution.plan.sum(axis=1), nu, atol=2e-6)
    np.testing.assert_allclose(solution.plan.sum(axis=2), mu, atol=2e-6)
