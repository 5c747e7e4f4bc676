"""The decoder runner, against transformers' recorded beams and against the model without a KV cache."""

import json
from dataclasses import replace
from itertools import count, islice

import jax
import numpy as np
import pytest
import tiny_models
from samples import SOURCES
from scipy.special import log_softmax

from corrkg_jax.inference import runners
from corrkg_jax.inference.batching import Source
from corrkg_jax.inference.shortlist import MAX_REQUIRED_FRACTION
from corrkg_jax.preprocessing.required_tokens import collect_required_tokens

pytestmark = [pytest.mark.jax, pytest.mark.slow]

RECORDED_SEARCHES = json.loads((tiny_models.RECORDED_DIRECTORY / "beams.json").read_text())
DEFAULT_OPTIONS = {
    "beam_count": tiny_models.BEAM_COUNT,
    "max_new_tokens": tiny_models.MAX_NEW_TOKENS,
    "dtype": "float32",
    "batch_size": 2,
}


def decode_texts(bundle, texts, **options):
    """Yield each text's index and hypotheses, in completion order."""
    decoder = runners.create_runners(bundle, **DEFAULT_OPTIONS | options).decoder
    sources = (Source(tiny_models.encode_text(bundle, text)) for text in texts)
    return ((index, output.hypotheses) for index, output in decoder.decode_sources(sources))


def sum_unforced_log_probabilities(logits, token_ids, max_new_tokens):
    """The first token is forced, and so is the one at `max_new_tokens`."""
    return log_softmax(logits, axis=-1)[np.arange(len(token_ids)), token_ids][1 : max_new_tokens - 1].sum()


@pytest.mark.parametrize("recorded", RECORDED_SEARCHES, ids=lambda recorded: recorded["beams"])
def test_decode_sources_matches_transformers_while_slots_are_reused(tiny_model, recorded, monkeypatch):
    device_count = 1 if recorded["length_penalty"] else 2
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:device_count])
    source_indices = [0, 1, 1, 0, 1, 0, 1]
    texts = [SOURCES[source_index] for source_index in source_indices]

    actual = dict(
        decode_texts(tiny_model, texts, beam_count=recorded["beams"], length_penalty=recorded["length_penalty"])
    )

    for index, source_index in enumerate(source_indices):
        expected = recorded["found"][source_index]
        assert [hypothesis.token_ids for hypothesis in actual[index]] == expected["tokens"]
        if expected["scores"]:
            assert [hypothesis.score for hypothesis in actual[index]] == pytest.approx(expected["scores"], abs=1e-3)


@pytest.mark.parametrize("has_shortlist", [False, True])
def test_decode_sources_scores_match_uncached_model_over_allowed_tokens(tiny_model, monkeypatch, has_shortlist):
    """The output bias is zero, as in real models, which takes another path through the output layer."""
    shortlist_size, max_new_tokens = 60, 8
    monkeypatch.setattr(runners, "SHORTLIST_SIZE", shortlist_size)
    is_padding = tiny_model.weights["final_logits_bias"] < -1e20
    zero_bias = np.where(is_padding, -1e30, 0).astype(np.float32)
    bundle = replace(tiny_model, weights=tiny_model.weights | {"final_logits_bias": zero_bias})
    source_ids = tiny_models.encode_text(bundle, SOURCES[1])

    ((_, hypotheses),) = decode_texts(
        bundle, SOURCES[1:], fast=has_shortlist, max_new_tokens=max_new_tokens, length_penalty=0
    )

    longest = next(hypothesis for hypothesis in hypotheses if hypothesis.is_truncated)
    assert len(longest.token_ids) == max_new_tokens
    logits, _ = tiny_models.run_forward_pass(bundle, source_ids, np.array(longest.token_ids))
    if has_shortlist:
        required_ids = collect_required_tokens(bundle.tokenizer, source_ids, ";")
        assert len(required_ids) <= shortlist_size * MAX_REQUIRED_FRACTION
        allowed_ids = list(dict.fromkeys([*required_ids, *np.argsort(-logits[1])]))[:shortlist_size]
        assert {token_id for hypothesis in hypotheses for token_id in hypothesis.token_ids} <= set(allowed_ids)
        logits = np.where(np.isin(np.arange(logits.shape[1]), allowed_ids), logits, -np.inf)
    expected = sum_unforced_log_probabilities(logits, longest.token_ids, max_new_tokens)
    assert longest.score == pytest.approx(expected, abs=1e-3)


def test_decode_sources_in_bfloat16_approximates_uncached_scores(tiny_model, monkeypatch, single_device):
    """The KV cache stores bfloat16 as uint16. Three texts in two slots also force a slot to be reused."""
    monkeypatch.setattr(runners, "choose_fastest_dtype", lambda: "bfloat16")
    texts, max_new_tokens = [*SOURCES, SOURCES[1]], 10
    outputs = decode_texts(tiny_model, texts, dtype="bfloat16", max_new_tokens=max_new_tokens, length_penalty=0)

    relative_errors = []
    for index, hypotheses in outputs:
        source_ids = tiny_models.encode_text(tiny_model, texts[index])
        for hypothesis in hypotheses[-2:]:
            logits, _ = tiny_models.run_forward_pass(tiny_model, source_ids, np.array(hypothesis.token_ids))
            expected = sum_unforced_log_probabilities(logits, hypothesis.token_ids, max_new_tokens)
            relative_errors.append(abs(hypothesis.score / expected - 1))

    assert len(relative_errors) == 6
    assert 1e-5 < max(relative_errors) < 0.02


def test_decode_sources_bounds_read_ahead_on_infinite_stream(tiny_model, single_device):
    """The tiny model's shortlist holds its entire vocabulary, so the beams must equal transformers'."""
    recorded = next(search for search in RECORDED_SEARCHES if search["beams"] == tiny_models.BEAM_COUNT)
    chunk_size, result_count = 32, 40
    read_counter = count()
    texts = (SOURCES[index % 2] for index in read_counter)

    outputs = decode_texts(tiny_model, texts, fast=True, length_penalty=recorded["length_penalty"])
    actual = dict(islice(outputs, result_count))

    assert max(actual) >= chunk_size
    assert next(read_counter) <= result_count + 2 * chunk_size
    for index, hypotheses in actual.items():
        assert [hypothesis.token_ids for hypothesis in hypotheses] == recorded["found"][index % 2]["tokens"]
