"""Gaussian embeddings (Vilnis and McCallum, 2015): a hinge loss ranks a token's true context above a random one.

The energy is the log of the expected likelihood, and means and variances are clipped. Two departures from the paper
prevent a rarely updated token from getting a large divergence: contexts have a separate embedding table, and all tokens
are initialized to the same Gaussian.
"""

from functools import partial
from math import ceil
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from corrkg_jax.extraction.divergences import Gaussian, Mixture, closed_kl, variational_kl
from corrkg_jax.extraction.kl.contexts import ContextData
from corrkg_jax.progress import track_progress

_EMBEDDING_DIMENSION = 32
_BATCH_SIZE = 1024
_CONTEXTS_PER_OCCURRENCE = 4
_STEPS_PER_CALL = 32
_MIN_CALL_COUNT = 8
_HINGE_MARGIN = 1.0
_INITIAL_LEARNING_RATE = 0.7
_INITIAL_ACCUMULATOR = 300.0
_CONTEXT_MEAN_STDDEV = 0.1
_MAX_MEAN_NORM = 4.0
_MIN_VARIANCE = 0.25
_MAX_VARIANCE = 2.0
_SUBSAMPLING_THRESHOLD = 1e-4
"""As in word2vec, occurrences of tokens above this relative frequency are dropped at random."""


class _EmbeddingTable(NamedTuple):
    parameters: Float[Array, "token 2 dimension"]
    """The mean and the variance, before clipping."""
    accumulators: Float[Array, " token"]
    """AdaGrad's sum of squared gradients, one for each row."""

    def apply_gradients(self, token_ids: Array, gradients: Array, learning_rate: Array) -> "_EmbeddingTable":
        """Return the table after a sparse AdaGrad update of the rows `token_ids`."""
        squared_norms = jnp.square(gradients).mean(axis=(1, 2)) * _EMBEDDING_DIMENSION
        accumulators = self.accumulators.at[token_ids].add(squared_norms)
        updates = -learning_rate * gradients * lax.rsqrt(accumulators[token_ids])[:, None, None]
        return _EmbeddingTable(self.parameters.at[token_ids].add(updates), accumulators)


class _EmbeddingTables(NamedTuple):
    tokens: _EmbeddingTable
    contexts: _EmbeddingTable


def _initialize_table(row_count: int, mean_stddev: float, rng: np.random.Generator) -> _EmbeddingTable:
    shape = (row_count, _EMBEDDING_DIMENSION)
    parameters = np.stack([rng.normal(0, mean_stddev, shape), np.ones(shape)], axis=1)
    return _EmbeddingTable(jnp.asarray(parameters, jnp.float32), jnp.full(row_count, _INITIAL_ACCUMULATOR, jnp.float32))


def _clip_parameters(parameters: Float[Array, "... 2 dimension"]) -> Gaussian:
    mean, variance = parameters[..., 0, :], parameters[..., 1, :]
    scale = lax.rsqrt(jnp.maximum(jnp.square(mean).sum(axis=-1, keepdims=True) / _MAX_MEAN_NORM**2, 1))
    return Gaussian(mean * scale, jnp.clip(variance, _MIN_VARIANCE, _MAX_VARIANCE))


def _compute_energy(token: Gaussian, context: Gaussian) -> Array:
    variance = jnp.add(token.variance, context.variance)
    return -(jnp.log(variance) + jnp.square(jnp.subtract(token.mean, context.mean)) / variance).sum(axis=-1) / 2


def _compute_hinge_loss(
    token_parameters: Float[Array, "batch 2 dimension"],
    context_parameters: Float[Array, "batch context 2 dimension"],
    context_mask: Array,
) -> Array:
    """Return the summed loss. Each token's negative samples are the contexts of the next token in the batch."""
    tokens, contexts = _clip_parameters(token_parameters[:, None]), _clip_parameters(context_parameters)
    rolled_tokens = Gaussian(*(jnp.roll(field, 1, axis=0) for field in tokens))
    negative_energy = jnp.roll(_compute_energy(rolled_tokens, contexts), -1, axis=0)
    return (jax.nn.relu(_HINGE_MARGIN - _compute_energy(tokens, contexts) + negative_energy) * context_mask).sum()


@partial(jax.jit, donate_argnums=0)
def _run_training_steps(
    tables: _EmbeddingTables, data: ContextData, key: Array, learning_rate: Array
) -> _EmbeddingTables:
    def run_step(tables: _EmbeddingTables, samples: tuple[Array, Array]) -> tuple[_EmbeddingTables, None]:
        occurrence_indices, random_offsets = samples
        token_ids, sentence_indices = data.occurrences[occurrence_indices].T
        starts = data.sentence_offsets[sentence_indices][:, None]
        ends = data.sentence_offsets[sentence_indices + 1][:, None]
        context_ids = data.word_ids[starts + random_offsets % (ends - starts)]
        # A token's constituent words are not its context.
        context_mask = (context_ids[..., None] != data.token_words[token_ids][:, None]).all(axis=-1)
        token_gradients, context_gradients = jax.grad(_compute_hinge_loss, (0, 1))(
            tables.tokens.parameters[token_ids], tables.contexts.parameters[context_ids], context_mask
        )
        context_gradients = context_gradients.reshape(-1, 2, _EMBEDDING_DIMENSION)
        return _EmbeddingTables(
            tables.tokens.apply_gradients(token_ids, token_gradients, learning_rate),
            tables.contexts.apply_gradients(context_ids.ravel(), context_gradients, learning_rate),
        ), None

    occurrence_key, context_key = jax.random.split(key)
    shape = (_STEPS_PER_CALL, _BATCH_SIZE)
    occurrence_indices = jax.random.randint(occurrence_key, shape, 0, len(data.occurrences))
    random_offsets = jax.random.randint(context_key, (*shape, _CONTEXTS_PER_OCCURRENCE), 0, 2**30)
    tables, _ = lax.scan(run_step, tables, (occurrence_indices, random_offsets))
    return tables


def _subsample_occurrences(occurrences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    token_ids = occurrences[:, 0]
    token_counts = np.maximum(np.bincount(token_ids), 1)
    keep_probabilities = np.sqrt(_SUBSAMPLING_THRESHOLD * len(token_ids) / token_counts).astype(np.float32)
    return occurrences[rng.random(len(token_ids), np.float32) < keep_probabilities[token_ids]]


def train_embeddings(data: ContextData, word_count: int, epoch_count: int, seed: int) -> Gaussian:
    """Return the [token, dimension] Gaussians. The first `word_count` tokens are the words, which serve as contexts."""
    rng = np.random.default_rng(seed)
    occurrences = _subsample_occurrences(data.occurrences, rng)
    device_data = jax.device_put(data._replace(occurrences=occurrences))
    tables = _EmbeddingTables(
        tokens=_initialize_table(len(data.token_words), 0, rng),
        contexts=_initialize_table(word_count, _CONTEXT_MEAN_STDDEV, rng),
    )
    call_count = max(_MIN_CALL_COUNT, ceil(epoch_count * len(occurrences) / (_BATCH_SIZE * _STEPS_PER_CALL)))
    with track_progress("Training embeddings", call_count, documents_per_step=0) as progress_bar:
        for call_index in range(call_count):
            key = jax.random.fold_in(jax.random.key(seed), call_index)
            learning_rate = np.float32(_INITIAL_LEARNING_RATE * (1 - call_index / call_count))
            tables = jax.block_until_ready(_run_training_steps(tables, device_data, key, learning_rate))
            progress_bar.update(call_index + 1)
    return _clip_parameters(tables.tokens.parameters)


@jax.jit
def compute_divergences(
    embeddings: Gaussian, ngram_ids: Int[Array, " ngram"], ngram_words: Int[Array, "ngram max_words"]
) -> list[Float[Array, " ngram"]]:
    """Return the closed and then the variational KL, each with the n-gram as first and then as second argument."""

    def gather_embeddings(token_ids: Array) -> Gaussian:
        return jax.tree.map(lambda field: field[token_ids], embeddings)

    ngrams, tilda_tokens = gather_embeddings(ngram_ids), gather_embeddings(ngram_ids + len(ngram_ids))
    ngram_mixtures = Mixture(np.ones(1), gather_embeddings(ngram_ids[:, None]))
    word_mixtures = Mixture(ngram_words >= 0, gather_embeddings(ngram_words))
    return [
        closed_kl(ngrams, tilda_tokens),
        closed_kl(tilda_tokens, ngrams),
        variational_kl(ngram_mixtures, word_mixtures),
        variational_kl(word_mixtures, ngram_mixtures),
    ]
