"""The KL divergences, against Monte Carlo estimates, identities and finite differences."""

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from corrkg_jax.extraction.divergences import FullGaussian, Gaussian, Mixture, closed_kl, variational_kl

pytestmark = pytest.mark.jax

DIMENSION = 3
SAMPLE_COUNT = 400_000

jitted_closed_kl = jax.jit(closed_kl)
jitted_variational_kl = jax.jit(variational_kl)


def make_diagonal_gaussian(seed, *batch_shape):
    rng, shape = np.random.default_rng(seed), (*batch_shape, DIMENSION)
    return Gaussian(rng.normal(size=shape), rng.uniform(0.5, 2, shape))


def make_full_gaussian(seed, *batch_shape):
    rng, shape = np.random.default_rng(seed), (*batch_shape, DIMENSION)
    factor = rng.normal(size=(*shape, DIMENSION))
    return FullGaussian(rng.normal(size=shape), factor @ factor.swapaxes(-1, -2) + np.eye(DIMENSION))


def make_separated_mixture(seed, weights):
    """Return a mixture whose three components are hundreds of standard deviations apart."""
    mean, variance = make_diagonal_gaussian(seed, 3)
    return Mixture(np.array(weights), Gaussian(mean + np.array([[0.0], [500], [1000]]), variance))


def compute_log_density(mixture, samples):
    components = zip(*mixture.components, strict=True)
    log_densities = [multivariate_normal(mean, variance).logpdf(samples) for mean, variance in components]
    return logsumexp(log_densities, axis=0, b=mixture.weights[:, None])


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (make_diagonal_gaussian(0), make_diagonal_gaussian(1)),
        (make_full_gaussian(0), make_full_gaussian(1)),
        (make_diagonal_gaussian(0), make_full_gaussian(1)),
    ],
    ids=["diagonal", "full", "mixed"],
)
def test_closed_kl_matches_monte_carlo_estimate(p, q):
    p_distribution, q_distribution = multivariate_normal(*p), multivariate_normal(*q)
    samples = p_distribution.rvs(SAMPLE_COUNT, random_state=0)
    expected = np.mean(p_distribution.logpdf(samples) - q_distribution.logpdf(samples))
    assert jitted_closed_kl(p, q) == pytest.approx(expected, rel=0.01)


def test_closed_kl_accepts_integer_lists():
    assert closed_kl(Gaussian([0], [1]), Gaussian([1], [4])) == pytest.approx(np.log(2) - 1 / 4)


def test_divergences_broadcast_and_agree_on_single_diagonal_gaussians():
    gaussians = make_diagonal_gaussian(0, 4, 1), make_diagonal_gaussian(1, 5)
    expected = jitted_closed_kl(*gaussians)
    assert expected.shape == (4, 5)
    full_gaussians = [FullGaussian(mean, variance[..., None] * np.eye(DIMENSION)) for mean, variance in gaussians]
    np.testing.assert_allclose(jitted_closed_kl(*full_gaussians), expected, rtol=1e-4)
    mixtures = [
        Mixture(np.ones(1), Gaussian(mean[..., None, :], variance[..., None, :])) for mean, variance in gaussians
    ]
    np.testing.assert_allclose(jitted_variational_kl(*mixtures), expected, rtol=1e-5)


def test_divergences_are_zero_for_equal_arguments():
    gaussian = make_full_gaussian(0, 4)
    np.testing.assert_allclose(jitted_closed_kl(gaussian, gaussian), 0, atol=1e-5)
    mixture = Mixture(np.array([1.0, 2, 3]), make_full_gaussian(0, 2, 3))
    np.testing.assert_allclose(jitted_variational_kl(mixture, mixture), 0, atol=1e-6)


def test_variational_kl_matches_monte_carlo_estimate_for_separated_components():
    """The approximation is exact for separated components, where exponentials outside logsumexp would underflow."""
    f, g = make_separated_mixture(0, [0.2, 0.8, 0]), make_separated_mixture(1, [0.5, 0.3, 0.2])
    rng = np.random.default_rng(0)
    component_indices = rng.choice(3, SAMPLE_COUNT, p=f.weights)
    samples = rng.normal(f.components.mean[component_indices], f.components.variance[component_indices] ** 0.5)
    expected = np.mean(compute_log_density(f, samples) - compute_log_density(g, samples))
    assert jitted_variational_kl(f, g) == pytest.approx(expected, rel=0.01)


def test_variational_kl_gradients_are_finite_for_distant_mixtures_with_zero_weight():
    f = make_separated_mixture(0, [0.2, 0.8, 0])
    weights, (mean, variance) = make_separated_mixture(1, [0.5, 0.3, 0.2])
    g = Mixture(weights, Gaussian(mean + 100, variance))
    value_and_gradients = jax.jit(jax.value_and_grad(variational_kl, (0, 1)))(f, g)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(value_and_gradients))


@pytest.mark.parametrize("make_gaussian", [make_diagonal_gaussian, make_full_gaussian])
def test_variational_kl_gradients_match_finite_differences(make_gaussian):
    mixtures = [Mixture(np.array([1.0, 2]), make_gaussian(seed, 2)) for seed in (0, 1)]
    with jax.enable_x64():
        check_grads(jitted_variational_kl, mixtures, order=1, modes=["rev"])
