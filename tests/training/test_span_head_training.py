"""Training a span head and a keyword classifier, alone and jointly with an adapter."""

import signal

import numpy as np
import pytest
from training_helpers import assert_same_tensors, raise_signal_after_step, read_run_metrics

from corrkg_jax.models import ModelBundle

pytestmark = pytest.mark.slow


@pytest.fixture
def run_train(run_cli, span_head_run_directory, tmp_path, single_device):
    """Run `corrkg train` with the config of `span_head_run_directory`, and `tmp_path / "run"` as output_dir."""
    config_path = span_head_run_directory / "run.yaml"
    return lambda *arguments: run_cli("train", f"output_dir={tmp_path}/run", "--config", config_path, *arguments)


@pytest.mark.jax
def test_head_only_training_learns_and_keeps_the_base_weights(span_head_run_directory):
    output_directory = span_head_run_directory / "completed"
    first, *_, last = read_run_metrics(output_directory)
    assert first["step"] == 0
    assert first["valid_present_f1@m"] < 0.6
    assert last["valid_head"] < 0.2 < first["valid_head"]
    assert last["valid_present_f1@m"] > 0.9
    assert last["valid_absent_f1@m"] > 0.9
    assert_same_tensors(output_directory / "model", span_head_run_directory / "base", "model.safetensors")
    assert not (output_directory / "scratch").exists()


def test_resumed_run_reuses_its_scratch_files(run_train, span_head_run_directory, tmp_path, monkeypatch):
    with raise_signal_after_step(signal.SIGTERM, step=60):
        assert run_train()[0] == 143
    monkeypatch.setattr("corrkg_jax.training.data.encoder_states.create_runners", None)
    exit_status, _, stderr = run_train()
    assert exit_status == 0
    assert "Resuming after step 61" in stderr
    assert "most frequent keywords" not in stderr
    expected_directory = span_head_run_directory / "completed"
    for file_name in ("model/span_head.safetensors", "model/keywords.safetensors"):
        assert_same_tensors(tmp_path / "run", expected_directory, file_name)
    assert read_run_metrics(tmp_path / "run") == read_run_metrics(expected_directory)


def test_joint_training_backpropagates_the_head_loss_to_the_adapter(run_train, span_head_run_directory, tmp_path):
    """The initial model has a head, so it is trained by default. In two microbatches its loss is as it was alone."""
    initial_directory = span_head_run_directory / "completed"
    overrides = [
        f"model.name={initial_directory}/model",
        *("keywords.count=0", "adapter.rank=2", "model.dropout=0", "masking.documents=0.5", "ot.iterations=5"),
        *("train.max_steps=3", "train.accumulate=2", "validation.f1_documents=0"),
    ]
    assert run_train(*overrides, "head.train=", "head.weight=0.5")[0] == 0
    baseline, first, *_ = read_run_metrics(tmp_path / "run")
    assert first["loss"] == pytest.approx(first["likelihood"] + 0.1 * first["transport"] + 0.5 * first["head"])
    assert baseline["valid_head"] == pytest.approx(read_run_metrics(initial_directory)[-1]["valid_head"], abs=0.01)
    initial, joint = ModelBundle.load(initial_directory / "model"), ModelBundle.load(tmp_path / "run/model")
    assert not np.array_equal(initial.head_weights["head.mix.weight"], joint.head_weights["head.mix.weight"])
    np.testing.assert_equal(joint.keyword_weights, initial.keyword_weights)

    assert run_train(*overrides, "head.train=none", f"output_dir={tmp_path}/headless")[0] == 0
    headless = ModelBundle.load(tmp_path / "headless/model")
    assert not headless.has_span_head
    assert not headless.keyword_weights
    factor_name = "encoder.layers.0.fc1.lora_B.weight"
    assert not np.allclose(headless.adapter.factors[factor_name], joint.adapter.factors[factor_name], atol=1e-4)


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [
        ("adapter.rank=4", "adapter.rank has no effect"),
        ("head.train=none", "keywords.count needs a span head"),
        ("data.valid=10", "a fraction between 0 and 1"),
        ("data.valid=0.999", "leaves none of the 100"),
    ],
)
def test_conflicting_setting_is_rejected(run_train, override, expected_message):
    exit_status, _, stderr = run_train(override)
    assert exit_status == 2
    assert expected_message in stderr
