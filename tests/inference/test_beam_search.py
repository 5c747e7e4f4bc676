"""Beam search on lookup-table models, against brute force and against a reference written in plain Python."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from corrkg_jax.inference.beam_search import BeamSearchConfig, run_beam_search

pytestmark = pytest.mark.jax

START_ID = 2
FIRST_ID = 0
END_ID = 2


def run_jitted_search(config, step_function, prefill_logits, carry):
    search = jax.jit(run_beam_search, static_argnums=(0, 1))
    return jax.device_get(search(config, step_function, prefill_logits, carry))


def search_trigram_models(logit_tables, config):
    """Return each table's scores by hypothesis. Logits depend on two tokens, so wrong parent indices change them."""
    row_indices = jnp.arange(len(logit_tables))[:, None]

    def run_step(previous_ids, token_ids, parent_indices, positions, is_active):
        return jnp.asarray(logit_tables)[row_indices, previous_ids[row_indices, parent_indices], token_ids], token_ids

    previous_ids = jnp.full((len(logit_tables), config.beam_count), FIRST_ID)
    finished = run_jitted_search(config, run_step, logit_tables[:, START_ID, FIRST_ID], previous_ids)
    return [
        {
            tuple(token_ids[1 : 1 + length].tolist()): score
            for token_ids, length, score in zip(*row_fields, strict=True)
            if score > -np.inf
        }
        for row_fields in zip(*finished, strict=True)
    ]


def compute_log_probability(table, sequence, max_new_tokens):
    """Sum the unforced tokens of `sequence` in `table` [position, token, token, token]; -inf if a trigram repeats."""
    chosen_ids = sequence[:max_new_tokens]
    trigrams = list(zip(chosen_ids, chosen_ids[1:], chosen_ids[2:], strict=False))
    if len(set(trigrams)) < len(trigrams):
        return -np.inf
    return sum(table[position, *trigram] for position, trigram in enumerate(trigrams, 1))


def run_reference_search(table, beam_count, max_new_tokens):
    """Return the finished sequences, best first, under transformers' rule with length penalty 1."""

    def compute_nll(sequence):
        return -compute_log_probability(table, sequence, max_new_tokens)

    beams, finished = [(START_ID, FIRST_ID)], []
    while len(finished) < beam_count:
        next_ids = [END_ID] if len(beams[0]) == max_new_tokens else range(table.shape[-1])
        candidates = sorted(((*beam, token_id) for beam in beams for token_id in next_ids), key=compute_nll)
        finished += [sequence for sequence in candidates[:beam_count] if sequence[-1] == END_ID]
        beams = [sequence for sequence in candidates[: 2 * beam_count] if sequence[-1] != END_ID][:beam_count]
    return sorted(finished, key=lambda sequence: compute_nll(sequence) / (len(sequence) - 1))[:beam_count]


@pytest.mark.parametrize("length_penalty", [0.0, 1.0, 2.0])
def test_run_beam_search_with_many_beams_matches_brute_force(length_penalty):
    logit_tables = np.random.default_rng(0).normal(size=(2, 3, 3, 3)).astype(np.float32)
    max_new_tokens = 9
    config = BeamSearchConfig(256, max_new_tokens, START_ID, FIRST_ID, END_ID, length_penalty)
    sequences = [
        (FIRST_ID, *inner_ids, END_ID)
        for length in range(max_new_tokens - 1)
        for inner_ids in itertools.product((0, 1), repeat=length)
    ]

    scores_by_row = search_trigram_models(logit_tables, config)

    for table, actual in zip(log_softmax(logit_tables, axis=-1), scores_by_row, strict=True):
        position_table = np.stack([table] * max_new_tokens)
        expected = {}
        for sequence in sequences:
            log_probability = compute_log_probability(position_table, (START_ID, *sequence), max_new_tokens)
            if log_probability > -np.inf:
                expected[sequence] = log_probability / len(sequence) ** length_penalty
        assert 50 < len(expected) < len(sequences)
        assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("beam_count", [1, 2, 5])
def test_run_beam_search_matches_reference_across_vocabulary_blocks(beam_count):
    batch_size, vocab_size, max_new_tokens = 3, 300, 10
    rng = np.random.default_rng(beam_count)
    logit_tables = rng.normal(size=(batch_size, max_new_tokens, vocab_size, vocab_size)).astype(np.float32)
    # A few probable tokens in different blocks make repeated trigrams, and so blocking, frequent.
    logit_tables[..., [5, 140, 299, END_ID]] += 7, 7, 7, 5.5

    def run_step(tables, token_ids, parent_indices, positions, is_active):
        return tables[jnp.arange(batch_size)[:, None], positions[:, None], token_ids], tables

    config = BeamSearchConfig(beam_count, max_new_tokens, START_ID, FIRST_ID, END_ID)
    finished = run_jitted_search(config, run_step, logit_tables[:, 1, FIRST_ID], logit_tables)

    for logit_table, token_ids, lengths in zip(logit_tables, finished.token_ids, finished.lengths, strict=True):
        bigram_table = log_softmax(logit_table, axis=-1)
        trigram_table = np.broadcast_to(bigram_table[:, None], (max_new_tokens, vocab_size, vocab_size, vocab_size))
        actual = [tuple(sequence[: length + 1]) for sequence, length in zip(token_ids, lengths, strict=True)]
        assert actual == run_reference_search(trigram_table, beam_count, max_new_tokens)


@pytest.mark.parametrize(("beam_count", "max_new_tokens", "message"), [(0, 9, "beam_count"), (1, 2, "max_new_tokens")])
def test_beam_search_config_rejects_too_small_values(beam_count, max_new_tokens, message):
    with pytest.raises(ValueError, match=f"{message} must be at least"):
        BeamSearchConfig(beam_count, max_new_tokens, START_ID, FIRST_ID, END_ID)
