"""BART's encoder and BERT behind the `Encoder` protocol."""

from functools import partial

import jax
import numpy as np
import pytest
from samples import SOURCES

from corrkg_jax.models import ModelBundle, SpanHead, Tokenizer, build_encoder, build_padding_mask
from corrkg_jax.models.checkpoint.bert import load_bert
from corrkg_jax.models.quantization import quantize_weights
from corrkg_jax.models.span_columns import SPAN_COLUMN_COUNT
from corrkg_jax.models.span_head import init_head_weights

pytestmark = pytest.mark.jax

SOURCE_WIDTH = 32
SPAN_COUNT = 4


@pytest.fixture(params=["bart", "bert"])
def encoder_inputs(request, tiny_model_directory, tiny_bert_directory):
    """An encoder's config and weights, and the token ids and lengths of a batch."""
    if request.param == "bart":
        directory = tiny_model_directory
        bundle = ModelBundle.load(directory, needs_decoder=lambda _: False)
        config, weights = bundle.config, bundle.weights
    else:
        directory = tiny_bert_directory
        config, weights = load_bert(directory)
    token_ids, mask = Tokenizer.from_pretrained(directory).encode_padded(SOURCES, SOURCE_WIDTH)
    return config, weights, token_ids, mask.sum(axis=1)


@partial(jax.jit, static_argnums=0)
def run_encoder(config, weights, token_ids, lengths):
    return build_encoder(config, weights)(token_ids, *build_padding_mask(SOURCE_WIDTH, lengths))


@pytest.mark.slow
def test_int8_states_are_close_to_float32(encoder_inputs):
    config, weights, token_ids, lengths = encoder_inputs
    quantized_weights = quantize_weights(config, weights, "float32", use_int8_layers=True)
    actual = np.asarray(run_encoder(config, quantized_weights, token_ids, lengths))
    expected = np.asarray(run_encoder(config, weights, token_ids, lengths))
    assert 0 < np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def test_span_head_accepts_encoder_output(encoder_inputs):
    config, weights, token_ids, lengths = encoder_inputs
    head_weights = init_head_weights(config.hidden_size, width=16, layer_count=1, seed=0)
    spans = np.zeros((len(SOURCES), SPAN_COUNT, SPAN_COLUMN_COUNT), np.int32)

    @jax.jit
    def score_phrases(head_weights, states):
        return SpanHead(head_weights)(states, *build_padding_mask(SOURCE_WIDTH, lengths), spans)

    logits = score_phrases(head_weights, run_encoder(config, weights, token_ids, lengths))
    assert logits.shape == (len(SOURCES), SPAN_COUNT)
    assert np.isfinite(logits).all()
