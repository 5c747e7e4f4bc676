"""Families of transport problems that are hard in different ways. Each generator returns (cost, mu, nu)."""

import numpy as np

BLOB_COUNT = 4
FORBIDDEN_FRACTION = 0.2
MAX_FINITE_COST = 1e4
"""Replaces larger costs for solvers that do not accept infinite ones."""


def _compute_squared_distances(sources, targets):
    return np.square(sources[:, None] - targets[None]).sum(axis=-1)


def generate_point_clouds(point_count, dimension, seed=0):
    """Two uniform samples of the unit cube, with the squared Euclidean cost."""
    sources, targets = np.random.default_rng(seed).random((2, point_count, dimension))
    masses = np.full(point_count, 1 / point_count)
    return _compute_squared_distances(sources, targets), masses, masses


def generate_images(side_length, seed=0):
    """Two Gaussian mixtures, as histograms on one square grid."""
    rng = np.random.default_rng(seed)
    coordinates = np.linspace(0, 1, side_length)
    pixels = np.stack(np.meshgrid(coordinates, coordinates), axis=-1).reshape(-1, 2)

    def generate_histogram():
        centers = rng.random((BLOB_COUNT, 2))
        variances = rng.uniform(0.05, 0.2, BLOB_COUNT) ** 2
        components = np.exp(-_compute_squared_distances(pixels, centers) / (2 * variances))
        intensities = components @ rng.random(BLOB_COUNT) + 1e-3
        return intensities / intensities.sum()

    return _compute_squared_distances(pixels, pixels), generate_histogram(), generate_histogram()


def generate_banded_problem(size, bandwidth, seed=0):
    """Random costs, infinite where |i - j| > `bandwidth`. The masses are the marginals of a random banded plan."""
    rng = np.random.default_rng(seed)
    indices = np.arange(size)
    is_allowed = np.abs(indices[:, None] - indices[None]) <= bandwidth
    plan = is_allowed * rng.random((size, size))
    plan /= plan.sum()
    return np.where(is_allowed, rng.random((size, size)), np.inf), plan.sum(axis=1), plan.sum(axis=0)


def generate_forbidden_entries(row_count, column_count, forbidden_cost=np.inf, seed=0):
    """Random costs, of which a random fifth are set to `forbidden_cost`."""
    rng = np.random.default_rng(seed)
    shape = row_count, column_count
    cost = np.where(rng.random(shape) < FORBIDDEN_FRACTION, forbidden_cost, rng.random(shape))
    return cost, rng.dirichlet(np.full(row_count, 2)), rng.dirichlet(np.full(column_count, 2))


def compute_exact_distance(cost, mu, nu):
    """Solve the problem in float64 with POT's network simplex."""
    import ot

    cost, mu, nu = (np.asarray(array, float) for array in (cost, mu, nu))
    return ot.emd2(mu / mu.sum(), nu / nu.sum(), np.minimum(cost, MAX_FINITE_COST), numItermax=10**9)
