"""Candidate selection from int8 logit estimates."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from corrkg_jax.inference.top_k import BLOCK_SIZE, select_top_candidates
from corrkg_jax.models.config import MASKED_LOGIT
from corrkg_jax.models.output_layer import OutputLayer
from corrkg_jax.runtime.logits import Logits
from corrkg_jax.runtime.matmul import quantize_rows

pytestmark = [pytest.mark.jax, pytest.mark.slow]


def test_select_top_candidates_rescores_int8_estimates_exactly():
    batch_size, beam_count, vocab_size, hidden_size, candidate_count = 3, 6, 1000, 64, 24
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(vocab_size, hidden_size)).astype(np.float32) * 0.3
    bias = rng.normal(size=(1, vocab_size)).astype(np.float32)
    hidden_states = rng.normal(size=(batch_size, beam_count, hidden_size)).astype(np.float32)
    hidden_states[..., 0] = 5  # An outlier dimension, as BART has.
    beam_scores = rng.normal(size=(batch_size, beam_count)).astype(np.float32)
    beam_scores[0, 1] = -np.inf  # A beam that does not exist.
    padding = -vocab_size % BLOCK_SIZE
    padded_embeddings = np.pad(embeddings, [(0, padding), (0, 0)])
    padded_bias = np.pad(bias, [(0, 0), (0, padding)], constant_values=MASKED_LOGIT)

    # Block each beam's second-best token.
    exact_scores = log_softmax(hidden_states @ embeddings.T + bias, axis=-1) + beam_scores[..., None]
    blocked_ids = np.where([False, True, False], np.argsort(-exact_scores, axis=-1)[..., :3], -1)
    np.put_along_axis(exact_scores, blocked_ids[..., 1:2], -np.inf, axis=-1)

    @jax.jit
    def select_with_and_without_rescoring(embeddings, bias):
        output_layer = OutputLayer(vocab_size, "bfloat16", embeddings, *quantize_rows(embeddings), bias)
        estimate = output_layer(jnp.asarray(hidden_states))
        return [
            select_top_candidates(logits, jnp.asarray(beam_scores), blocked_ids, candidate_count)[0]
            for logits in (estimate, Logits(estimate.read_range()))
        ]

    def compute_errors(candidates):
        expected = exact_scores[np.arange(batch_size)[:, None], candidates.parent_indices, candidates.token_ids]
        return candidates.log_probabilities - expected

    rescored, estimated = jax.device_get(select_with_and_without_rescoring(padded_embeddings, padded_bias))
    errors = compute_errors(rescored)
    # Only a beam's normalizer is still an estimate, so candidates of one beam have the same error.
    has_same_parent = rescored.parent_indices[:, :, None] == rescored.parent_indices[:, None]
    assert np.abs(errors[:, :, None] - errors[:, None])[has_same_parent].max() < 1e-4
    assert np.abs(errors).mean() < np.abs(compute_errors(estimated)).mean() / 3 < 0.02
    # The better half of the candidates, which become the beams, are exact and in the exact order.
    actual_indices = rescored.parent_indices * vocab_size + rescored.token_ids
    expected_indices = np.argsort(-exact_scores.reshape(batch_size, -1), axis=-1)
    kept_count = candidate_count // 2
    np.testing.assert_array_equal(actual_indices[:, :kept_count], expected_indices[:, :kept_count])
