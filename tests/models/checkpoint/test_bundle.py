from dataclasses import replace

import numpy as np
import pytest
import tiny_models
from model_assertions import assert_matches_recording
from safetensors.numpy import load_file

from corrkg_jax import InputError
from corrkg_jax.models import ModelBundle
from corrkg_jax.models.checkpoint.metadata import ModelMetadata


@pytest.mark.jax
def test_save_preserves_weights_tokenizer_and_metadata(tiny_model, tiny_model_directory, tmp_path):
    metadata = ModelMetadata({"phrase_separator": "|"}, {"absent_votes": 5}, ["ldar"], label_word_min_documents=3)
    replace(tiny_model, metadata=metadata).save(tmp_path)
    expected_weights = load_file(tiny_model_directory / "model.safetensors")
    np.testing.assert_equal(load_file(tmp_path / "model.safetensors"), expected_weights)
    loaded = ModelBundle.load(tmp_path)
    assert loaded.config == tiny_models.CONFIG
    assert loaded.metadata == metadata
    assert_matches_recording(loaded, "tiny")


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("config.json", '{"model_type": "t5"}', "not a BART"),
        ("config.json", "{", "damaged"),
        ("config.json", '{"model_type": "bart", "d_model": 64}', r"shared\.weight has shape \(261, 32\), expected"),
        ("config.json", '{"model_type": "bart", "tie_word_embeddings": false}', "tie_word_embeddings"),
        ("config.json", '{"model_type": "bart", "encoder_attention_heads": 0}', "is 0, but should divide d_model"),
        ("config.json", None, "not a model"),
        ("model.safetensors", "junk", "can't be read"),
        ("model.safetensors", None, "never opened"),
        ("vocab.json", None, "no tokenizer"),
        ("corrkg.json", '{"format_version": 99}', "version 99"),
    ],
)
def test_load_reports_invalid_or_missing_file(model_directory, file_name, content, message):
    if content is None:
        (model_directory / file_name).unlink()
    else:
        (model_directory / file_name).write_text(content)
    with pytest.raises(InputError, match=message):
        ModelBundle.load(model_directory)


def test_load_without_decoder_reads_only_encoder_weights(tiny_model_directory, tiny_model):
    weights = ModelBundle.load(tiny_model_directory, needs_decoder=lambda _: False).weights
    assert set(weights) == {name for name in tiny_model.weights if name.startswith(("encoder.", "shared."))}
    for name, array in weights.items():
        np.testing.assert_array_equal(array, tiny_model.weights[name][: len(array)])
