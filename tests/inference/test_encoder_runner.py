"""The encoder runner on a tiny BERT, against unpadded calls of the encoder and the span head."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tiny_models

from corrkg_jax.inference.batching import Source
from corrkg_jax.inference.dispatch import ReplicatedWeights
from corrkg_jax.inference.encoder_runner import EncoderRunner
from corrkg_jax.models.attention import build_padding_mask
from corrkg_jax.models.bert import Bert
from corrkg_jax.models.checkpoint.bert import load_bert
from corrkg_jax.models.span_head import SpanHead, init_head_weights
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.preprocessing.document import preprocess_with_windows
from corrkg_jax.preprocessing.span_table import align_spans
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.types import Document

pytestmark = [pytest.mark.jax, pytest.mark.slow]

TEXTS = ["Tidal turbines and blade fatigue.", "Blade noise."]


@pytest.fixture(scope="module")
def bert_directory(tmp_path_factory):
    return tiny_models.write_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def config_and_weights(bert_directory):
    config, encoder_weights = load_bert(bert_directory)
    return config, encoder_weights | init_head_weights(config.hidden_size, width=16, layer_count=1, seed=0)


@pytest.fixture(scope="module")
def sources(bert_directory):
    tokenizer = Tokenizer.from_pretrained(bert_directory)
    sources = []
    for text in TEXTS:
        document = preprocess_with_windows(
            Document("", text), tokenizer, TextFormat(), tokenizer.config.max_position_embeddings
        )
        (window,) = document.windows
        sources.append(Source(window.token_ids, align_spans(document.phrase_spans, window).table))
    return sources


@pytest.fixture(scope="module")
def expected_outputs(config_and_weights, sources):
    """Each source's states and phrase logits, computed without padding."""
    config, weights = config_and_weights

    @jax.jit
    def run_unpadded(weights, token_ids, span_table):
        positions, mask = build_padding_mask(len(token_ids), jnp.array([len(token_ids)]))
        states = Bert(config, weights)(token_ids[None], positions, mask)
        return states[0], SpanHead(weights, "float32")(states, positions, mask, span_table[None])[0]

    return [jax.device_get(run_unpadded(weights, source.token_ids, source.span_table)) for source in sources]


def test_score_spans_runs_span_head_on_bert_across_devices(config_and_weights, sources, expected_outputs, monkeypatch):
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:2])
    config, weights = config_and_weights
    runner = EncoderRunner(config, ReplicatedWeights(weights), has_span_head=True, batch_size=8)
    repeated_sources = sources * 5

    actual = dict(runner.score_spans([*repeated_sources, Source(np.empty(0, np.int32))]))

    assert len(actual.pop(len(repeated_sources))) == 0
    assert sorted(actual) == list(range(len(repeated_sources)))
    for index, phrase_logits in actual.items():
        _, expected = expected_outputs[index % len(sources)]
        assert np.ptp(expected) > 0.01
        np.testing.assert_allclose(phrase_logits[: len(expected)], expected, atol=1e-4)


def test_compute_states_transforms_and_unpads_states(config_and_weights, sources, expected_outputs):
    config, weights = config_and_weights
    runner = EncoderRunner(config, ReplicatedWeights(weights), batch_size=8)
    token_id_arrays = [source.token_ids for source in sources]

    actual = dict(runner.compute_states(token_id_arrays, lambda states: {"negated": -states}))

    for index, (expected, _) in enumerate(expected_outputs):
        np.testing.assert_allclose(actual[index]["negated"], -expected, atol=1e-4)


def test_compute_states_raises_worker_thread_exception(config_and_weights, sources):
    def raise_error(states):
        raise ZeroDivisionError

    config, weights = config_and_weights
    runner = EncoderRunner(config, ReplicatedWeights(weights), batch_size=8)
    with pytest.raises(ZeroDivisionError):
        list(runner.compute_states([source.token_ids for source in sources], raise_error))
