import jax
import numpy as np
import pytest
from scipy.special import erf, expit

from corrkg_jax import InputError
from corrkg_jax.losses import compute_span_loss
from corrkg_jax.models import SpanHead, build_padding_mask
from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX, SPAN_KIND, SPAN_LABEL
from corrkg_jax.models.span_head import check_head_weights, init_head_weights
from corrkg_jax.preprocessing.span_table import pack_spans

pytestmark = pytest.mark.jax

# The spans of "Wind farms hum. A wind farm.", in which phrase 1, "wind farm", is the keyphrase.
SPAN_TABLE = np.array(
    [
        [1, 4, 2, 0, 0],
        [1, 10, 6, 1, 1],
        [1, 14, 10, 2, 0],
        [6, 10, 2, 3, 0],
        [6, 14, 6, 4, 0],
        [12, 14, 2, 5, 0],
        [19, 22, 0, 0, 0],
        [19, 27, 4, 1, 1],
        [24, 27, 0, 3, 0],
    ],
    np.int32,
)
TOKEN_COUNT = 30


def compute_reference_logits(head_weights, states, table):
    """Evaluate a head without transformer layers in NumPy, one phrase at a time."""
    weights = {name.removeprefix("head."): array for name, array in head_weights.items()}

    def apply_linear(name, inputs):
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def gelu(inputs):
        return inputs * (1 + erf(inputs / np.sqrt(2))) / 2

    normalized = (states - states.mean(1, keepdims=True)) / np.sqrt(states.var(1, keepdims=True) + 1e-5)
    hidden_states = apply_linear("narrow", normalized) + weights["positions"][np.arange(len(states)) // 8]
    start_features, end_features, pooled_features = np.split(apply_linear("ends", hidden_states), 3, axis=1)

    def embed_span(first, last, kind):
        mean_vector = pooled_features[first : last + 1].mean(axis=0)
        return gelu(start_features[first] + end_features[last] + mean_vector + weights["kinds"][kind])

    logits = []
    for phrase_index in range(table[:, PHRASE_INDEX].max() + 1):
        spans = table[table[:, PHRASE_INDEX] == phrase_index][:, [FIRST_TOKEN, LAST_TOKEN, SPAN_KIND]]
        phrase_vector = sum(embed_span(*span) for span in spans) / np.sqrt(len(spans))
        activations = gelu(apply_linear("mix", phrase_vector) + weights["counts"][len(spans)])
        logits.append(apply_linear("output", activations)[0])
    return np.array(logits)


def test_logits_and_loss_match_numpy_reference_in_padded_batch():
    weights = init_head_weights(encoder_width=32, width=16, layer_count=0, seed=1)
    states = np.random.default_rng(0).normal(size=(2, 40, 32)).astype("f4")
    spans = pack_spans([SPAN_TABLE], row_indices=[1], column_offsets=[0], row_count=2, capacity=16)
    positions, mask = build_padding_mask(40, np.array([0, TOKEN_COUNT]))

    @jax.jit
    def compute_logits_and_loss(weights):
        logits = SpanHead(weights)(states, positions, mask, spans)
        return logits, compute_span_loss(logits, spans[..., PHRASE_INDEX], spans[..., SPAN_LABEL])

    actual_logits, actual_loss = jax.device_get(compute_logits_and_loss(weights))
    expected_logits = compute_reference_logits(weights, states[1], SPAN_TABLE)
    np.testing.assert_allclose(actual_logits[1, : len(expected_logits)], expected_logits, atol=1e-4)
    is_keyphrase = np.arange(len(expected_logits)) == 1
    label_probabilities = np.where(is_keyphrase, expit(expected_logits), 1 - expit(expected_logits))
    assert actual_loss == pytest.approx(-np.log(label_probabilities).sum(), rel=1e-4)


def test_check_head_weights_names_mismatched_tensor():
    weights = init_head_weights(encoder_width=32, width=16, layer_count=1, seed=0)
    check_head_weights(weights, encoder_width=32)
    with pytest.raises(InputError, match=r"head\.norm\.weight has shape \(32,\), expected \(24,\)"):
        check_head_weights(weights, encoder_width=24)
