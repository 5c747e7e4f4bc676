import jax
import numpy as np
import pytest
import tiny_models
from flax import nnx
from record_references import run_transformers_bert

from corrkg_jax.models import Bert, build_padding_mask

pytestmark = pytest.mark.jax


@nnx.jit
def run_bert(model, token_ids, lengths, token_type_ids):
    return model(token_ids, *build_padding_mask(token_ids.shape[1], lengths), token_type_ids=token_type_ids)


def assert_states_match(model, expected):
    is_token = expected["attention_mask"].astype(bool)
    actual = np.asarray(run_bert(model, expected["input_ids"], is_token.sum(axis=1), expected["token_type_ids"]))
    expected_states = expected["hidden_states"][model.config.num_hidden_layers]
    np.testing.assert_allclose(actual[is_token], expected_states[is_token], atol=1e-4)


@pytest.fixture(scope="module")
def recording():
    return dict(np.load(tiny_models.RECORDED_DIRECTORY / "bert.npz"))


@pytest.mark.parametrize(("layer_count", "expected_layer_count"), [(None, 2), (1, 1)])
def test_states_match_recorded_transformers(tiny_bert_directory, recording, layer_count, expected_layer_count):
    model = Bert.from_pretrained(tiny_bert_directory, layer_count)
    assert len(model.layers) == expected_layer_count
    assert_states_match(model, recording)


@pytest.mark.slow
def test_states_match_transformers(tiny_bert_directory):
    pytest.importorskip("peft")
    assert_states_match(Bert.from_pretrained(tiny_bert_directory), run_transformers_bert(str(tiny_bert_directory)))


def test_token_types_default_to_zero(tiny_bert_directory, recording):
    model = Bert.from_pretrained(tiny_bert_directory)
    token_ids, lengths = recording["input_ids"], recording["attention_mask"].sum(axis=1)
    expected = run_bert(model, token_ids, lengths, np.zeros_like(token_ids))
    np.testing.assert_allclose(run_bert(model, token_ids, lengths, None), expected, atol=1e-6)


def test_get_weights_returns_constructor_argument(tiny_bert_directory):
    model = Bert.from_pretrained(tiny_bert_directory)
    rebuilt_model = Bert(model.config, model.get_weights())
    np.testing.assert_equal(*jax.device_get([jax.tree.leaves(rebuilt_model), jax.tree.leaves(model)]))
