"""KL divergences between Gaussians and between Gaussian mixtures. They broadcast, and support jit, vmap and grad."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike
from jaxtyping import Float

__all__ = ["FullGaussian", "Gaussian", "Mixture", "closed_kl", "variational_kl"]


class Gaussian(NamedTuple):
    """A Gaussian with diagonal covariance.

    Attributes:
        mean: [..., dimension].
        variance: [..., dimension], positive.
    """

    mean: ArrayLike
    variance: ArrayLike


class FullGaussian(NamedTuple):
    """A Gaussian with full covariance.

    Attributes:
        mean: [..., dimension].
        covariance: [..., dimension, dimension]. The divergences are NaN unless it is positive definite.
    """

    mean: ArrayLike
    covariance: ArrayLike


class Mixture(NamedTuple):
    """A mixture of Gaussians.

    Attributes:
        weights: [..., component], not necessarily normalized. A component of weight zero is padding, and may be any
            valid Gaussian.
        components: Gaussians whose last batch axis is the component axis.
    """

    weights: ArrayLike
    components: Gaussian | FullGaussian


def _promote_to_float(values: ArrayLike) -> Array:
    array = jnp.asarray(values)
    return array.astype(jnp.result_type(array, jnp.float32))


def _compute_cholesky_factor(gaussian: Gaussian | FullGaussian) -> Float[Array, "... dimension dimension"]:
    if isinstance(gaussian, Gaussian):
        variance = _promote_to_float(gaussian.variance)
        return jnp.sqrt(variance)[..., None] * jnp.eye(variance.shape[-1], dtype=variance.dtype)
    return jnp.linalg.cholesky(_promote_to_float(gaussian.covariance))


def closed_kl(p: Gaussian | FullGaussian, q: Gaussian | FullGaussian) -> Float[Array, "..."]:
    """Compute the KL divergence between two Gaussians in closed form.

    KL(p || q) = (tr(Sq^-1 Sp) + (mq - mp)' Sq^-1 (mq - mp) - k + log(det Sq / det Sp)) / 2, for means m, covariances S
    and dimension k.

    Args:
        p: Gaussians with any batch shape.
        q: Gaussians of the same dimension, whose batch shape broadcasts with that of `p`.

    Returns:
        KL(p || q) in nats, with the broadcast batch shape.
    """
    with jax.numpy_rank_promotion("allow"):
        mean_difference = _promote_to_float(q.mean) - _promote_to_float(p.mean)
        if isinstance(p, Gaussian) and isinstance(q, Gaussian):
            q_variance = _promote_to_float(q.variance)
            variance_ratio = _promote_to_float(p.variance) / q_variance
            return (variance_ratio - 1 - jnp.log(variance_ratio) + mean_difference**2 / q_variance).sum(axis=-1) / 2

        p_factor, q_factor, difference_columns = jnp.broadcast_arrays(
            _compute_cholesky_factor(p), _compute_cholesky_factor(q), mean_difference[..., None]
        )
        whitened_factor = solve_triangular(q_factor, p_factor, lower=True)
        whitened_difference = solve_triangular(q_factor, difference_columns[..., :1], lower=True)
        trace = (whitened_factor**2).sum(axis=(-2, -1))
        squared_mahalanobis = (whitened_difference**2).sum(axis=(-2, -1))
        log_determinant = jnp.log(jnp.diagonal(whitened_factor, axis1=-2, axis2=-1)).sum(axis=-1)
        return (trace + squared_mahalanobis - whitened_factor.shape[-1]) / 2 - log_determinant


def _insert_batch_axis(gaussian: Gaussian | FullGaussian, axis: int) -> Gaussian | FullGaussian:
    """Insert a batch axis of size 1 at the negative index `axis`, where -1 is the last batch axis."""
    mean, covariance = map(_promote_to_float, gaussian)
    covariance_rank = 1 if isinstance(gaussian, Gaussian) else 2
    return type(gaussian)(jnp.expand_dims(mean, axis - 1), jnp.expand_dims(covariance, axis - covariance_rank))


def _normalize_weights(mixture: Mixture) -> Float[Array, "... component"]:
    weights = _promote_to_float(mixture.weights)
    return weights / weights.sum(axis=-1, keepdims=True)


def _compute_log_similarity(f: Mixture, g: Mixture) -> Float[Array, "... component"]:
    """Return log sum_b w_b exp(-KL(f_a || g_b)) for each component a of `f`."""
    divergences = closed_kl(_insert_batch_axis(f.components, -1), _insert_batch_axis(g.components, -2))
    weights = _normalize_weights(g)[..., None, :]
    # The inner `where` keeps the gradient finite for components of weight zero.
    log_weights = jnp.where(weights > 0, jnp.log(jnp.where(weights > 0, weights, 1)), -jnp.inf)
    return jax.nn.logsumexp(log_weights - divergences, axis=-1)


def variational_kl(f: Mixture, g: Mixture) -> Float[Array, "..."]:
    """Compute Hershey and Olsen's (2007) variational approximation of the KL divergence between two mixtures.

    D(f || g) = sum_a pi_a log(sum_a' pi_a' exp(-KL(f_a || f_a')) / sum_b w_b exp(-KL(f_a || g_b))), for the weights pi
    of `f` and w of `g`. It equals `closed_kl` for single Gaussians and is zero for f = g, but it can be negative.

    Args:
        f: Mixtures with any batch shape.
        g: Mixtures of the same dimension and any number of components, whose batch shape broadcasts with that of `f`.

    Returns:
        D(f || g) in nats, with the broadcast batch shape.
    """
    with jax.numpy_rank_promotion("allow"):
        return (_normalize_weights(f) * (_compute_log_similarity(f, f) - _compute_log_similarity(f, g))).sum(axis=-1)
