"""The losses of CorrKG as pure functions of arrays, for any sequence-to-sequence model.

`compute_corrkg_loss` is the paper's objective (Eq. 10),

    loss = nll + transport_weight * transport,

where `transport` is the optimal transport distance between a source's token embeddings, weighted by cross-attention,
and the embeddings that the decoder predicts. The other functions are its components, which the packed training step
also calls. All of them work under `jax.jit` and `jax.grad`.

A mask is boolean or integer, and is zero for padding. A mask of None means that there is no padding.
"""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from corrkg_jax.runtime.matmul import matmul
from corrkg_jax.runtime.segments import sum_row_segments
from corrkg_jax.transport import Solution, ipot

__all__ = [
    "compute_attention_masses",
    "compute_corrkg_loss",
    "compute_cosine_cost",
    "compute_expected_embeddings",
    "compute_span_loss",
    "compute_token_nll",
    "compute_transport_loss",
    "solve_transport",
]

_DEFAULT_ITERATIONS = 50
"""The paper gives no count. OT-Seq2Seq and UNITER, two public IPOT losses for text, use 50."""
_MIN_SQUARED_NORM = 1e-20


def compute_corrkg_loss(
    logits: Float[Array, "batch target vocab"],
    cross_attention: Float[Array, "batch head target source"],
    embedding_matrix: Float[Array, "vocab hidden"],
    source_ids: Int[ArrayLike, "batch source"],
    target_ids: Int[ArrayLike, "batch target"],
    source_mask: ArrayLike | None = None,
    target_mask: ArrayLike | None = None,
    transport_weight: ArrayLike = 0.1,
    *,
    masses: Literal["attention", "uniform"] = "attention",
    nll_reduction: Literal["mean", "sum"] = "mean",
    iterations: int = _DEFAULT_ITERATIONS,
    dtype: str = "float32",
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Compute the negative log-likelihood plus the weighted transport loss (Eq. 10).

    By default the negative log-likelihood is a mean over target tokens, as in transformers, on which the paper built.
    Eq. 2 writes a sum. The transport loss is a mean over documents. A row whose target is all padding contributes to
    neither.

    Args:
        logits: The decoder's logits under teacher forcing. `logits[:, t]` predicts `target_ids[:, t]`.
        cross_attention: The last decoder layer's attention weights.
        embedding_matrix: The token embeddings.
        source_ids: The source tokens.
        target_ids: The target tokens, unshifted.
        source_mask: [batch, source].
        target_mask: [batch, target].
        transport_weight: The weight of the transport loss. The paper's is 0.1.
        masses: The source tokens' masses: "attention" (Eq. 5), or "uniform" as in the paper's ablation.
        nll_reduction: "mean" over all target tokens, or "sum" over each target and then the mean over documents.
        iterations: The number of IPOT iterations.
        dtype: The dtype in which the probabilities are multiplied by `embedding_matrix`.

    Returns:
        The loss, and a dictionary of its unweighted terms, "nll" and "transport".

    Raises:
        ValueError: If the shapes are inconsistent, or `masses` or `nll_reduction` has another value.
    """
    if masses not in ("attention", "uniform"):
        raise ValueError(f"masses is {masses!r}; expected 'attention' or 'uniform'.")
    if nll_reduction not in ("mean", "sum"):
        raise ValueError(f"nll_reduction is {nll_reduction!r}; expected 'mean' or 'sum'.")
    source_ids, target_ids = jnp.asarray(source_ids), jnp.asarray(target_ids)
    is_source_token = _convert_mask(source_mask, source_ids.shape)
    is_target_token = _convert_mask(target_mask, target_ids.shape)
    _check_shapes(
        logits=(logits, "batch target vocab"),
        cross_attention=(cross_attention, "batch head target source"),
        embedding_matrix=(embedding_matrix, "vocab hidden"),
        source_ids=(source_ids, "batch source"),
        target_ids=(target_ids, "batch target"),
        source_mask=(is_source_token, "batch source"),
        target_mask=(is_target_token, "batch target"),
    )
    logits, embedding_matrix = jnp.asarray(logits, jnp.float32), jnp.asarray(embedding_matrix, jnp.float32)
    document_count = jnp.maximum(is_target_token.any(axis=-1).sum(), 1)
    token_count = jnp.maximum(is_target_token.sum(), 1)

    log_normalizers = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    nll_sum = jnp.where(is_target_token, compute_token_nll(logits, target_ids, log_normalizers), 0).sum()
    nll = nll_sum / (token_count if nll_reduction == "mean" else document_count)

    expected_embeddings = compute_expected_embeddings(logits, embedding_matrix, log_normalizers, dtype)
    cost = compute_cosine_cost(embedding_matrix[source_ids], expected_embeddings)
    source_masses = compute_attention_masses(cross_attention, is_target_token) if masses == "attention" else None
    distances = compute_transport_loss(cost, source_masses, is_source_token, is_target_token, iterations=iterations)
    transport = distances.sum() / document_count

    return nll + transport_weight * transport, {"nll": nll, "transport": transport}


def compute_token_nll(
    logits: Float[Array, "*batch vocab"],
    target_ids: Int[Array, " *batch"],
    log_normalizers: Float[Array, "*batch 1"] | None = None,
) -> Float[Array, " *batch"]:
    """Compute the negative log-likelihood of each target token (the terms of Eq. 2).

    Args:
        logits: Unnormalized log-probabilities.
        target_ids: The correct tokens.
        log_normalizers: `logsumexp(logits, axis=-1, keepdims=True)`. Pass it here and to
            `compute_expected_embeddings`, so that the softmax and its gradient are computed once.

    Returns:
        The negative log-probability of each of `target_ids`, padding included.
    """
    if log_normalizers is None:
        log_normalizers = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    # The gradient of a masked sum fuses with the softmax's. That of a gather would be a separate scatter.
    is_target = lax.broadcasted_iota(jnp.int32, logits.shape, logits.ndim - 1) == target_ids[..., None]
    return log_normalizers[..., 0] - jnp.where(is_target, logits, 0).sum(axis=-1)


def compute_expected_embeddings(
    logits: Float[Array, "*batch vocab"],
    embedding_matrix: Float[Array, "vocab hidden"],
    log_normalizers: Float[Array, "*batch 1"] | None = None,
    dtype: str = "float32",
) -> Float[Array, "*batch hidden"]:
    """Compute `softmax(logits) @ embedding_matrix`, a differentiable relaxation of the predicted token's embedding.

    Args:
        logits: Unnormalized log-probabilities.
        embedding_matrix: The token embeddings.
        log_normalizers: See `compute_token_nll`.
        dtype: The dtype of the matrix multiplication, which accumulates in float32.

    Returns:
        The probability-weighted mean embedding at each position.
    """
    if log_normalizers is None:
        log_normalizers = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    return matmul(jnp.exp(logits - log_normalizers), embedding_matrix, dtype)


def compute_cosine_cost(
    source_embeddings: Float[Array, "*batch source hidden"], target_embeddings: Float[Array, "*batch target hidden"]
) -> Float[Array, "*batch source target"]:
    """Compute the cosine distance between each source and each target embedding (Eq. 7 and 8).

    Args:
        source_embeddings: The source tokens' embeddings.
        target_embeddings: The predicted embeddings, from `compute_expected_embeddings`.

    Returns:
        One minus the cosine similarity. A zero vector has cost 1 and a finite gradient.
    """
    unit_vectors = _normalize_vectors(source_embeddings), _normalize_vectors(target_embeddings)
    return 1 - jnp.einsum("...md,...nd->...mn", *unit_vectors, precision=lax.Precision.HIGHEST)


def compute_attention_masses(
    cross_attention: Float[Array, "batch head target source"],
    target_mask: ArrayLike | None = None,
    source_mask: ArrayLike | None = None,
    *,
    normalize: bool = True,
) -> Float[Array, "batch source"]:
    """Compute each source token's mass: its cross-attention averaged over heads and target tokens (Eq. 5).

    The paper calls the masses learned, so the gradient flows through them.

    Args:
        cross_attention: The last decoder layer's attention weights, before dropout.
        target_mask: [batch, target].
        source_mask: [batch, source]. It is redundant if `cross_attention` is zero for padding.
        normalize: Whether each row sums to 1. Otherwise it is the sum over target tokens, which suits packed rows,
            whose documents are normalized separately.

    Returns:
        The masses. A row without target tokens is zero.
    """
    mean_attention = jnp.asarray(cross_attention, jnp.float32).mean(axis=-3)
    is_target_token = _convert_mask(target_mask, mean_attention.shape[:-1])
    masses = jnp.where(is_target_token[..., None], mean_attention, 0).sum(axis=-2)
    if source_mask is not None:
        masses = jnp.where(jnp.asarray(source_mask, bool), masses, 0)
    return _normalize_masses(masses) if normalize else masses


def solve_transport(
    cost: Float[Array, "*batch source target"],
    source_masses: Float[Array, "*batch source"] | None = None,
    source_mask: ArrayLike | None = None,
    target_mask: ArrayLike | None = None,
    *,
    iterations: int = _DEFAULT_ITERATIONS,
) -> Solution:
    """Solve each document's transport problem (Eq. 4) with IPOT. The target tokens have uniform masses.

    Args:
        cost: The cost of moving mass from each source token to each target token.
        source_masses: Non-negative weights, which are normalized to sum to 1 over the unmasked tokens. None means
            uniform masses.
        source_mask: [*batch, source].
        target_mask: [*batch, target].
        iterations: The number of IPOT iterations.

    Returns:
        The result of `corrkg_jax.transport.ipot`, with each document's `plan` and `distance`.

    Raises:
        ValueError: If the shapes are inconsistent.
    """
    cost = jnp.asarray(cost)
    is_source_token = _convert_mask(source_mask, cost.shape[:-1])
    is_target_token = _convert_mask(target_mask, cost.shape[:-2] + cost.shape[-1:])
    # A document without target tokens is padding, and moves no mass.
    is_source_token &= is_target_token.any(axis=-1, keepdims=True)
    masses = _normalize_masses(jnp.where(is_source_token, 1.0 if source_masses is None else source_masses, 0))
    return ipot(cost, masses, iterations=iterations, row_mask=is_source_token, column_mask=is_target_token)


def compute_transport_loss(
    cost: Float[Array, "*batch source target"],
    source_masses: Float[Array, "*batch source"] | None = None,
    source_mask: ArrayLike | None = None,
    target_mask: ArrayLike | None = None,
    *,
    iterations: int = _DEFAULT_ITERATIONS,
) -> Float[Array, " *batch"]:
    """Compute each document's transport distance (Eq. 9).

    By the envelope theorem, its gradient is the plan with respect to `cost` and the dual potential with respect to the
    masses. Memory therefore does not grow with `iterations`.

    Args:
        cost: The cost matrices, from `compute_cosine_cost`.
        source_masses: The masses, from `compute_attention_masses`. None means uniform masses.
        source_mask: [*batch, source].
        target_mask: [*batch, target].
        iterations: The number of IPOT iterations.

    Returns:
        The distances. A document whose source or target is all padding has distance and gradient zero.

    Raises:
        ValueError: If the shapes are inconsistent.
    """
    return solve_transport(cost, source_masses, source_mask, target_mask, iterations=iterations).distance


def compute_span_loss(
    phrase_logits: Float[Array, "row span"], phrase_indices: Int[Array, "row span"], span_labels: Int[Array, "row span"]
) -> Float[Array, ""]:
    """Compute the span head's binary cross-entropy. This loss is not in the paper.

    Args:
        phrase_logits: The output of `SpanHead`, by phrase index.
        phrase_indices: The phrase that each span mentions, or -1 for padding.
        span_labels: 1 for a span of a gold keyphrase, and otherwise 0. A phrase is positive if any of its spans is.

    Returns:
        The sum over all phrases of the batch.
    """
    is_phrase = sum_row_segments(jnp.ones_like(phrase_indices), phrase_indices) > 0
    is_keyphrase = sum_row_segments(span_labels, phrase_indices) > 0
    phrase_losses = jax.nn.softplus(jnp.where(is_keyphrase, -phrase_logits, phrase_logits))
    return jnp.where(is_phrase, phrase_losses, 0).sum()


def _convert_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    return jnp.ones(shape, bool) if mask is None else jnp.asarray(mask, bool)


def _normalize_masses(masses: Array) -> Array:
    totals = masses.sum(axis=-1, keepdims=True)
    return masses / jnp.where(totals > 0, totals, 1)


def _normalize_vectors(vectors: Array) -> Array:
    squared_norms = jnp.square(vectors).sum(axis=-1, keepdims=True)
    return vectors * lax.rsqrt(jnp.where(squared_norms > _MIN_SQUARED_NORM, squared_norms, 1))


def _check_shapes(**arguments: tuple[Array, str]) -> None:
    """Raise `ValueError` unless each argument has its named axes, and each axis has one size in all arguments."""
    size_by_axis: dict[str, int] = {}
    for name, (array, axis_names) in arguments.items():
        axes = axis_names.split()
        expected_shape = tuple(size_by_axis.get(axis, size) for axis, size in zip(axes, array.shape, strict=False))
        if array.ndim != len(axes) or array.shape != expected_shape:
            expected_axes = (f"{axis}={size_by_axis[axis]}" if axis in size_by_axis else axis for axis in axes)
            raise ValueError(f"{name} has shape {array.shape}; expected [{', '.join(expected_axes)}].")
        size_by_axis |= dict(zip(axes, array.shape, strict=True))
