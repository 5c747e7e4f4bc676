"""The default's plan, which is the gradient, is as accurate with offsets in the costs as without."""

import jax
import jax.numpy as jnp
import numpy as np
import ot
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ot.ipot import ipot

pytestmark = pytest.mark.slow

POINT_COUNT = 64
MAX_DIMENSION = 50
MASSES = ot.unif(POINT_COUNT)


@jax.jit
def compute_gradient_and_solution(sources, targets, added_cost, relative_tolerance):
    def compute_distance(sources):
        cost = jnp.square(sources[:, None] - targets[None]).sum(axis=-1) + added_cost
        solution = ipot(cost, relative_tolerance=relative_tolerance)
        return solution.distance, solution

    return jax.grad(compute_distance, has_aux=True)(sources)


def generate_clouds(seed, dimension):
    """Return two Gaussian samples, padded with zero coordinates so that all dimensions share one program."""
    clouds = np.random.default_rng(seed).normal(size=(2, POINT_COUNT, dimension))
    return np.pad(clouds, [(0, 0), (0, 0), (0, MAX_DIMENSION - dimension)])


@settings(max_examples=20)
@example(seed=0, dimension=2, shift=0, scale_exponent=0)
@example(seed=0, dimension=2, shift=30, scale_exponent=0)
@given(
    seed=st.integers(0, 1000),
    dimension=st.sampled_from([1, 2, 3, MAX_DIMENSION]),
    shift=st.floats(-30, 30),
    scale_exponent=st.integers(-6, 6),
)
def test_position_gradient_matches_pot_at_any_shift_scale_and_order(seed, dimension, shift, scale_exponent):
    sources, targets = generate_clouds(seed, dimension) * 10.0**scale_exponent
    plan = ot.emd(MASSES, MASSES, ot.dist(sources, targets) / 100.0**scale_exponent)
    expected = 2 * (sources / POINT_COUNT - plan @ targets)
    translation = shift * 10.0**scale_exponent * (np.arange(MAX_DIMENSION) < min(dimension, 3))
    source_order, target_order = np.random.default_rng(seed).permuted(np.tile(np.arange(POINT_COUNT), (2, 1)), axis=1)

    gradient, solution = compute_gradient_and_solution(
        sources[source_order], targets[target_order] + translation, np.zeros_like(plan), 1e-3
    )

    assert solution.converged
    # The translation's own term is removed, because it would dominate the norm and hide any error.
    error = np.asarray(gradient) + 2 * translation / POINT_COUNT - expected[source_order]
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize("forbidden_cost", [0, 1e6, np.inf])
@pytest.mark.parametrize(("constant", "deviation"), [(0, 0), (1000, 0), (-1000, 0), (0, 100)])
def test_plan_matches_pot_with_row_and_column_offsets(constant, deviation, forbidden_cost):
    sources, targets = generate_clouds(1, 2)
    rng = np.random.default_rng(1)
    penalties = np.where(rng.random((POINT_COUNT, POINT_COUNT)) < 0.2, forbidden_cost, 0)
    offsets = constant + deviation * (rng.normal(size=(POINT_COUNT, 1)) + rng.normal(size=POINT_COUNT))
    expected = ot.emd(MASSES, MASSES, ot.dist(sources, targets) + np.minimum(penalties, 1e4))

    _, solution = compute_gradient_and_solution(sources, targets, penalties + offsets, 1e-3)

    assert solution.converged
    assert np.abs(solution.plan - expected).sum() < 0.05


def test_relative_tolerance_sets_accuracy_of_distance_and_plan():
    sources, targets = generate_clouds(0, 2)
    cost = ot.dist(sources, targets)
    expected_plan = ot.emd(MASSES, MASSES, cost)
    step_counts, plan_errors = [], []
    for relative_tolerance in (1e-1, 1e-3, 1e-5):
        _, solution = compute_gradient_and_solution(sources, targets, np.zeros_like(cost), relative_tolerance)
        assert solution.converged
        assert float(solution.distance) == pytest.approx((expected_plan * cost).sum(), rel=relative_tolerance)
        step_counts.append(int(solution.iterations))
        plan_errors.append(np.abs(solution.plan - expected_plan).sum())
    assert step_counts[0] < step_counts[1] < step_counts[2]
    assert plan_errors[0] > plan_errors[1] > plan_errors[2]
