"""The adapter that a run starts from."""

from dataclasses import replace

import numpy as np
import pytest
import samples
import tiny_models

from corrkg_jax.models import ModelBundle
from corrkg_jax.models.checkpoint.adapter import create_trainable_adapter


@pytest.fixture
def rank_4_bundle(tiny_model_directory, tmp_path):
    return ModelBundle.load(tiny_models.write_adapter(tmp_path / "rank-4", tiny_model_directory, use_rslora=True))


@pytest.fixture
def rank_6_directory(rank_4_bundle, tiny_model_directory, tmp_path):
    adapter = create_trainable_adapter(
        rank_4_bundle.weights, str(tiny_model_directory), rank_4_bundle.adapter, rank=6, alpha=5, seed=0
    )
    replace(rank_4_bundle, adapter=adapter).save(tmp_path / "rank-6")
    return tmp_path / "rank-6"


def test_adapter_of_higher_rank_is_initialized_to_the_same_weights(rank_4_bundle, rank_6_directory):
    actual = ModelBundle.load(rank_6_directory).merge_adapter().weights
    for name, expected in rank_4_bundle.merge_adapter().weights.items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-6)


@pytest.mark.slow
def test_adapter_of_higher_rank_has_the_same_logits_in_peft(rank_6_directory):
    pytest.importorskip("peft")
    from record_references import load_transformers_model, run_transformers_forward

    texts = samples.SOURCES[0], samples.TARGETS[0]
    expected = run_transformers_forward(*load_transformers_model(str(rank_6_directory)), *texts)["logits"]
    bundle = ModelBundle.load(rank_6_directory)
    actual, _ = tiny_models.run_forward_pass(bundle, *(tiny_models.encode_text(bundle, text) for text in texts))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
