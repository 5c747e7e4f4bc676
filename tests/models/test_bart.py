import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tiny_models
from flax import nnx
from model_assertions import assert_matches_recording, assert_matches_transformers
from record_references import compute_transformers_gradients, load_transformers_model
from samples import SOURCES, TARGETS
from tiny_models import CONFIG, encode_text, run_forward_pass

from corrkg_jax import Document, InputError, KeyphraseGenerator
from corrkg_jax.losses import compute_corrkg_loss
from corrkg_jax.models import Bart, ModelBundle, PackedTokens
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.models.quantization import quantize_weights

pytestmark = pytest.mark.jax

SOURCE_WIDTH = 128
TARGET_WIDTH = 48


@pytest.fixture
def model(tiny_model_directory):
    return Bart.from_pretrained(tiny_model_directory)


@pytest.fixture(scope="module")
def batch(tiny_model):
    source_ids, source_mask = tiny_model.tokenizer.encode_padded(SOURCES, SOURCE_WIDTH)
    target_ids, target_mask = tiny_model.tokenizer.encode_padded(TARGETS, TARGET_WIDTH)
    return source_ids, target_ids, source_mask, target_mask


@nnx.jit
def run_model(model, batch, dropout_key=None):
    return model(*batch, dropout_key=dropout_key)


@nnx.jit
def compute_nll_and_gradients(model, batch):
    def compute_nll(model):
        output = model(*batch)
        _, metrics = compute_corrkg_loss(output.logits, output.cross_attention, model.embedding_matrix, *batch)
        return metrics["nll"]

    return nnx.value_and_grad(compute_nll)(model)


def assert_gradients_match(model, batch, expected):
    """`expected` holds transformers' loss, and its gradients by parameter name."""
    nll, gradients = jax.device_get(compute_nll_and_gradients(model, batch))
    actual = {".".join(map(str, path)): gradient.get_value() for path, gradient in nnx.to_flat_state(gradients)}
    embedding_gradient = actual.pop("encoder.embed_tokens.weight")
    assert not embedding_gradient[CONFIG.vocab_size :].any()
    actual |= {"loss": nll, "shared.weight": embedding_gradient[: CONFIG.vocab_size]}
    assert actual.keys() == expected.keys()
    for name, array in actual.items():
        np.testing.assert_allclose(array, expected[name], atol=1e-5, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["tiny", "variant", "lora", "rslora"])
def test_forward_pass_matches_recorded_transformers(name, tmp_path):
    assert_matches_recording(ModelBundle.load(tiny_models.write_recorded_models(tmp_path)[name]), name)


@pytest.mark.slow
@pytest.mark.parametrize("use_remat", [False, True])
def test_loss_and_gradients_match_recorded_transformers(tiny_model_directory, batch, use_remat):
    model = Bart.from_pretrained(tiny_model_directory, use_remat=use_remat)
    assert_gradients_match(model, batch, dict(np.load(tiny_models.RECORDED_DIRECTORY / "gradients.npz")))


@pytest.mark.slow
def test_loss_and_gradients_match_transformers(model, batch, tiny_model_directory):
    pytest.importorskip("peft")
    expected = compute_transformers_gradients(*load_transformers_model(str(tiny_model_directory)))
    assert_gradients_match(model, batch, expected)


@pytest.mark.slow
def test_optimizer_updates_parameters_but_not_logits_bias(model, batch):
    initial_weights = jax.device_get(model.get_weights())
    _, gradients = compute_nll_and_gradients(model, batch)
    optimizer = nnx.Optimizer(model, optax.chain(optax.add_decayed_weights(1), optax.sgd(0.1)), wrt=nnx.Param)
    nnx.jit(nnx.Optimizer.update)(optimizer, model, gradients)
    updated_weights = jax.device_get(model.get_weights())
    unchanged_names = [name for name, array in updated_weights.items() if (array == initial_weights[name]).all()]
    assert unchanged_names == ["final_logits_bias"]


def test_output_shapes_exclude_vocabulary_padding(model, batch):
    output = run_model(model, batch)
    assert output.logits.shape == (2, TARGET_WIDTH, CONFIG.vocab_size)
    assert output.cross_attention.shape == (2, CONFIG.decoder_attention_heads, TARGET_WIDTH, SOURCE_WIDTH)
    assert model.embedding_matrix.shape == (CONFIG.vocab_size, CONFIG.d_model)
    assert len(model.padded_output_matrix) == output.padded_logits.shape[-1] > CONFIG.vocab_size


@pytest.mark.parametrize("padding_side", ["left", "right"])
def test_padding_does_not_change_outputs(model, batch, tiny_model, padding_side):
    source_ids, target_ids, source_mask, target_mask = batch
    arrays = np.where(source_mask, source_ids, 9), np.where(target_mask, target_ids, -100), source_mask, target_mask
    if padding_side == "left":
        arrays = tuple(np.roll(array, 5, axis=1) for array in arrays)
    output = jax.device_get(run_model(model, arrays))
    is_source_token, is_target_token = arrays[2][0], arrays[3][0]
    pair = encode_text(tiny_model, SOURCES[0]), encode_text(tiny_model, TARGETS[0])
    expected_logits, expected_attention = run_forward_pass(tiny_model, *pair)
    np.testing.assert_allclose(output.logits[0, is_target_token], expected_logits, atol=1e-4)
    actual_attention = output.cross_attention[0][:, is_target_token][..., is_source_token]
    np.testing.assert_allclose(actual_attention, expected_attention, atol=1e-5)
    assert np.isfinite(output.logits).all()


def test_integer_masks_equal_boolean_masks(model, batch):
    integer_batch = tuple(array.astype(np.int32) for array in batch)
    np.testing.assert_array_equal(run_model(model, integer_batch).logits, run_model(model, batch).logits)


def pack_into_one_row(token_ids, mask):
    segment_ids, positions = np.nonzero(mask)
    return PackedTokens(token_ids[mask][None], positions[None], segment_ids[None])


def test_packed_row_matches_padded_batch(model, batch):
    source_ids, target_ids, source_mask, target_mask = batch
    source, target = pack_into_one_row(source_ids, source_mask), pack_into_one_row(target_ids, target_mask)
    actual = nnx.jit(Bart.run_teacher_forcing)(model, source, target).logits
    expected = np.asarray(run_model(model, batch).logits)[target_mask]
    np.testing.assert_allclose(np.asarray(actual)[0], expected, atol=1e-4)


@pytest.mark.slow
def test_dropout_key_determines_logits(model, batch):
    first, repeated, other = (np.asarray(run_model(model, batch, jax.random.key(seed)).logits) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other, atol=0.1)
    assert not np.allclose(first, run_model(model, batch).logits, atol=0.1)


@pytest.mark.slow
def test_bfloat16_logits_are_close_to_float32(tiny_model):
    pair = encode_text(tiny_model, SOURCES[0]), encode_text(tiny_model, TARGETS[0])
    expected, actual = (run_forward_pass(tiny_model, *pair, dtype)[0] for dtype in ("float32", "bfloat16"))
    assert 0 < np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source_ids": np.zeros(5, int)}, r"source_ids has shape \(5,\); expected a non-empty \[batch, source\]"),
        ({"target_ids": np.zeros((2, 0), int)}, r"target_ids has shape \(2, 0\)"),
        ({"target_ids": np.zeros((3, 4), int)}, "expected the same batch size"),
        ({"source_ids": np.zeros((2, 5))}, "source_ids has dtype float32"),
        ({"source_ids": np.zeros((2, 161), int)}, "source_ids has length 161; max_position_embeddings is 160"),
        ({"target_mask": np.ones((2, 5))}, r"target_mask has shape \(2, 5\); expected \(2, 4\)"),
    ],
)
def test_call_rejects_invalid_batch(model, arguments, message):
    valid_arguments = {"source_ids": np.zeros((2, 5), int), "target_ids": np.zeros((2, 4), int)}
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(lambda: model(**valid_arguments | arguments))


def test_from_pretrained_merges_adapter(tiny_model_directory, tmp_path):
    adapter_directory = tiny_models.write_adapter(tmp_path, tiny_model_directory)
    actual = jax.device_get(Bart.from_pretrained(adapter_directory).get_weights())
    np.testing.assert_equal(actual, ModelBundle.load(adapter_directory).merge_adapter().weights)


def test_save_pretrained_keeps_modified_weights_and_text_format(model_directory, tmp_path):
    ModelMetadata({"phrase_separator": "|"}, {"absent_votes": 5}, ["ldar"], label_word_min_documents=3).write(
        model_directory
    )
    model = Bart.from_pretrained(model_directory)
    model.decoder.layers[0].fc1.bias[...] = jnp.ones(CONFIG.decoder_ffn_dim)
    model.save_pretrained(tmp_path / "saved")

    saved = ModelBundle.load(tmp_path / "saved")
    np.testing.assert_equal(saved.weights, jax.device_get(model.get_weights()))
    assert (saved.weights["decoder.layers.0.fc1.bias"] == 1).all()
    assert saved.metadata == ModelMetadata({"phrase_separator": "|"}, {}, ["ldar"], label_word_min_documents=3)
    assert KeyphraseGenerator.from_pretrained(tmp_path / "saved").pipeline.text_format.phrase_separator == "|"


@pytest.mark.slow
def test_save_pretrained_matches_transformers(model, tiny_model, tmp_path):
    model.save_pretrained(tmp_path)
    assert_matches_transformers(tiny_model, tmp_path)


def test_save_pretrained_requires_tokenizer_for_constructed_model(tiny_model, tmp_path):
    model = Bart(CONFIG, tiny_model.weights)
    with pytest.raises(ValueError, match="tokenizer is required"):
        model.save_pretrained(tmp_path)
    model.save_pretrained(tmp_path, tiny_model.tokenizer)
    np.testing.assert_equal(ModelBundle.load(tmp_path).weights, tiny_model.weights)


def test_save_pretrained_rejects_quantized_weights(tiny_model, tmp_path):
    model = Bart(CONFIG, quantize_weights(CONFIG, tiny_model.weights, "bfloat16"))
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save_pretrained(tmp_path, tiny_model.tokenizer)


def test_save_pretrained_rejects_adapter_directory(model, tiny_model_directory, tmp_path):
    with pytest.raises(InputError, match=r"contains another model's adapter_config\.json"):
        model.save_pretrained(tiny_models.write_adapter(tmp_path, tiny_model_directory))


@pytest.mark.slow
def test_special_token_separators_and_forced_first_token_survive_saving(model_directory, tmp_path, single_device):
    ModelMetadata({"title_separator": "<s>", "phrase_separator": "<mask>"}).write(model_directory)
    a_id, b_id = map(tiny_models.VOCABULARY.index, "ab")
    (model_directory / "generation_config.json").write_text(json.dumps({"forced_bos_token_id": b_id}))
    ModelBundle.load(model_directory).save(tmp_path / "saved")
    generator = KeyphraseGenerator.from_pretrained(tmp_path / "saved", paper=True, beams=2, max_new_tokens=4)

    (window,) = generator.pipeline.preprocess(Document("1", abstract="b", title="a")).windows
    assert window.token_ids.tolist() == [0, a_id, 0, b_id, 2]
    assert [hypothesis[0] for hypothesis in next(generator.predict(["a"])).hypotheses] == ["b", "b"]
