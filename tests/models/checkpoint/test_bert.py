import json
from dataclasses import replace

import jax
import numpy as np
import pytest
import tiny_models
from safetensors.numpy import load_file, save_file

from corrkg_jax import InputError
from corrkg_jax.models import Bert, ModelBundle, Tokenizer, build_padding_mask


@pytest.fixture(scope="module")
def recording():
    return dict(np.load(tiny_models.RECORDED_DIRECTORY / "bert_family.npz"))


def write_recorded_checkpoint(directory, recording, model_type, **config_entries):
    directory.mkdir()
    entries = json.loads(str(recording[f"{model_type}/config"]))
    (directory / "config.json").write_text(json.dumps(entries | config_entries))
    (directory / "vocab.txt").write_text("\n".join(tiny_models.BERT_VOCABULARY))
    prefix = f"{model_type}/weights/"
    weights = {name.removeprefix(prefix): array for name, array in recording.items() if name.startswith(prefix)}
    save_file(weights, directory / "model.safetensors")
    return directory


@jax.jit
def run_bert(model, token_ids):
    return model(token_ids, *build_padding_mask(token_ids.shape[1], np.array([token_ids.shape[1]])))


@pytest.mark.jax
@pytest.mark.parametrize("model_type", ["distilbert", "electra", "roberta", "xlm-roberta", "camembert"])
def test_converted_checkpoint_matches_transformers(recording, model_type, tmp_path):
    ModelBundle.load(write_recorded_checkpoint(tmp_path / "original", recording, model_type)).save(tmp_path / "saved")
    assert json.loads((tmp_path / "saved/config.json").read_text())["model_type"] == "bert"
    states = run_bert(Bert.from_pretrained(tmp_path / "saved"), recording["token_ids"])
    np.testing.assert_allclose(states, recording[f"{model_type}/states"], atol=1e-4)


def test_factorized_embeddings_are_rejected(recording, tmp_path):
    with pytest.raises(InputError, match="embedding_size differs"):
        ModelBundle.load(write_recorded_checkpoint(tmp_path / "model", recording, "electra", embedding_size=4))


@pytest.mark.parametrize("is_uncased", [True, False])
def test_vocabulary_file_follows_do_lower_case(recording, tmp_path, is_uncased):
    directory = write_recorded_checkpoint(tmp_path / "model", recording, "electra")
    (directory / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": is_uncased}))
    tokenizer = Tokenizer.from_pretrained(directory)
    assert tokenizer.is_uncased == is_uncased
    tokens = [tiny_models.BERT_VOCABULARY[token_id] for token_id in tokenizer.encode(["Ab"])[0].token_ids]
    assert tokens == (["[CLS]", "a", "##b", "[SEP]"] if is_uncased else ["[CLS]", "[UNK]", "[SEP]"])


def test_saved_weights_have_the_names_of_transformers(tiny_bert_directory, tmp_path):
    ModelBundle.load(tiny_bert_directory).save(tmp_path)
    original = load_file(tiny_bert_directory / "model.safetensors")
    expected = {name: array for name, array in original.items() if not name.startswith("pooler")}
    np.testing.assert_equal(load_file(tmp_path / "model.safetensors"), expected)


def test_int8_storage_rounds_once(tiny_bert_directory, tmp_path):
    original = ModelBundle.load(tiny_bert_directory)
    replace(original, is_stored_in_int8=True).save(tmp_path / "first")
    assert not (tmp_path / "first/model.safetensors").exists()
    first = ModelBundle.load(tmp_path / "first")
    for name, array in original.weights.items():
        max_errors = np.abs(array).max(axis=1, keepdims=True) / 253 if array.ndim == 2 else 0
        assert (np.abs(first.weights[name] - array) <= max_errors).all(), name
    first.save(tmp_path / "second")
    for name, array in load_file(tmp_path / "second/model_int8.safetensors").items():
        np.testing.assert_allclose(array, load_file(tmp_path / "first/model_int8.safetensors")[name], rtol=1e-6)


@pytest.mark.jax
def test_capital_letters_get_token_type_1(tiny_bert_directory):
    bundle = ModelBundle.load(tiny_bert_directory)
    tokenizer = bundle.tokenizer.with_config(replace(bundle.config, marks_capitals=True))
    marked_ids = tokenizer.encode(["aB É c"])[0].token_ids[None]
    assert tokenizer.decode(marked_ids.tolist()) == ["ab e c"]
    model = Bert.from_pretrained(tiny_bert_directory)
    token_ids = bundle.tokenizer.encode(["ab e c"])[0].token_ids[None]
    positions, mask = build_padding_mask(6, np.array([6]))
    expected = model(token_ids, positions, mask, token_type_ids=np.array([[0, 0, 1, 1, 0, 0]]))
    np.testing.assert_allclose(model(marked_ids, positions, mask), expected, atol=1e-6)
