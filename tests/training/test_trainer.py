"""`corrkg train` in this process: learning, logging, resuming and non-finite steps."""

import json
import os
import shutil
import signal

import numpy as np
import pytest
import samples
from safetensors.numpy import load_file, save_file
from tensorboardX.proto.event_pb2 import Event
from training_fixtures import SHORT_RUN_OVERRIDES
from training_helpers import assert_same_tensors, raise_signal_after_step, read_run_metrics

from corrkg_jax import KeyphraseGenerator
from corrkg_jax.models import ModelBundle
from corrkg_jax.training.trainer import Trainer

pytestmark = pytest.mark.slow

LONG_RECORD = {"text": "long " * 20, "keyphrases": ["x" * 40]}


def read_tensorboard_scalars(output_directory, tag):
    """Return (step, value) pairs. A TFRecord is an 8-byte length, a 4-byte checksum, the event and another checksum."""
    (content,) = (path.read_bytes() for path in (output_directory / "tensorboard").iterdir())
    scalars = []
    while content:
        length = int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        scalars += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return scalars


def read_tensor_dtypes(path):
    return {tensor.dtype.name for tensor in load_file(path).values()}


def corrupt_checkpoint(directory):
    largest_path = max((path for path in directory.rglob("*") if path.is_file()), key=os.path.getsize)
    content = bytearray(largest_path.read_bytes())
    content[2000::997] = bytes(byte ^ 1 for byte in content[2000::997])
    largest_path.write_bytes(content)


@pytest.fixture
def overflow_overrides(training_run_directory, tmp_path):
    """Settings with a model whose position embedding 50, which only `LONG_RECORD` reaches, overflows."""
    model_directory = shutil.copytree(training_run_directory / "base", tmp_path / "base")
    weights = load_file(model_directory / "model.safetensors")
    weights["model.encoder.embed_positions.weight"][50] = 3e38
    save_file(weights, model_directory / "model.safetensors")
    model_overrides = f"model.name={model_directory}", "model.dropout=0", "ot.weight=0"
    return *model_overrides, "train.batch_size=1", "train.max_steps=8", "data.valid="


@pytest.mark.jax
def test_training_reduces_the_losses(training_run_directory):
    first, *_, last = read_run_metrics(training_run_directory / "completed")
    assert first["loss"] > 4
    assert first["valid_loss"] > 4
    assert last["loss"] < 0.3
    assert last["valid_loss"] < 0.3
    assert last["transport"] < first["transport"]
    assert last["valid_present_f1@m"] == 1


def test_every_step_is_logged_in_both_formats(training_run_directory):
    records = read_run_metrics(training_run_directory / "completed")
    assert [record["step"] for record in records] == list(range(401))
    assert [record["step"] for record in records if "valid_loss" in record] == [0, 200, 400]
    assert records[0]["loss"] == records[1]["loss"]
    actual = read_tensorboard_scalars(training_run_directory / "completed", "train/loss")
    assert actual == [(record["step"], record["loss"]) for record in records]


def test_best_model_is_exported_with_its_scores(training_run_directory):
    records = [
        record for record in read_run_metrics(training_run_directory / "completed")[1:] if "valid_loss" in record
    ]
    best_record = max(records, key=lambda record: record["valid_present_f1@m"])
    best_directory = training_run_directory / "completed/best"
    assert json.loads((best_directory / "validation.json").read_text()).items() <= best_record.items()
    assert ModelBundle.load(best_directory).metadata.label_words == []  # Fewer than three documents use each of them.


def test_run_resumes_exactly_after_signals_and_a_damaged_checkpoint(
    run_train, short_run_directory, tmp_path, monkeypatch
):
    output_directory = tmp_path / "run"
    with raise_signal_after_step(signal.SIGINT, step=8):
        exit_status, _, stderr = run_train(*SHORT_RUN_OVERRIDES)
    assert exit_status == 130
    assert "saved after step 9" in stderr
    assert "6 training documents have the title or" in stderr
    assert "seed was 0 and is now 1" in run_train(*SHORT_RUN_OVERRIDES, "seed=1")[2]

    validate_model = Trainer._validate_model

    def raise_signal_and_validate(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return validate_model(*arguments)

    corrupt_checkpoint(output_directory / "checkpoints/9")
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_validate_model", raise_signal_and_validate)
        exit_status, _, stderr = run_train(*SHORT_RUN_OVERRIDES)
    assert exit_status == 143
    assert "9 is damaged" in stderr
    assert "Resuming after step 6" in stderr
    assert "Tokenizing" not in stderr
    assert (output_directory / "damaged-9-1").is_dir()

    exit_status, _, stderr = run_train(*SHORT_RUN_OVERRIDES)
    assert exit_status == 0
    assert "Resuming after step 16" in stderr
    assert_same_tensors(output_directory, short_run_directory)
    assert read_run_metrics(output_directory) == read_run_metrics(short_run_directory)


def test_non_finite_step_is_skipped(run_train, overflow_overrides, tmp_path):
    records = [*samples.RECORDS[:3], LONG_RECORD, {"text": "a", "keyphrases": []}]
    data_path = samples.write_records(tmp_path / "data.jsonl", records)
    exit_status, _, stderr = run_train(f"data.train={data_path}", *overflow_overrides)
    assert exit_status == 0
    assert "4 documents. Truncated: 1 sources at 64 tokens and 1 targets at 32" in stderr
    assert "no keyphrases: 1" in stderr
    assert stderr.count("so that step is skipped") == 2
    assert [record["loss"] for record in read_run_metrics(tmp_path / "run") if record.get("skipped")] == [None, None]
    assert all(np.isfinite(tensor).all() for tensor in load_file(tmp_path / "run/model/model.safetensors").values())


def test_consecutive_non_finite_steps_stop_the_run_without_a_checkpoint(run_train, overflow_overrides, tmp_path):
    data_path = samples.write_records(tmp_path / "data.jsonl", [LONG_RECORD])
    exit_status, _, stderr = run_train(f"data.train={data_path}", *overflow_overrides, "train.checkpoint_every=1")
    assert exit_status == 2
    assert "not finite from step 1 on" in stderr
    assert not (tmp_path / "run/model").exists()
    assert not list((tmp_path / "run/checkpoints").iterdir())


@pytest.mark.jax
def test_bfloat16_metrics_are_close_to_float32_metrics(run_train, training_run_directory, tmp_path):
    """The first 10 steps are the warm-up, whose learning rates do not depend on the length of the run."""
    assert run_train("model.dtype=bfloat16", "train.max_steps=10", "data.valid=")[0] == 0
    bfloat16_records = read_run_metrics(tmp_path / "run")
    float32_records = read_run_metrics(training_run_directory / "completed")[1:11]
    for name in ("likelihood", "transport", "gradient_norm"):
        actual = [record[name] for record in bfloat16_records]
        expected = [record[name] for record in float32_records]
        assert actual == pytest.approx(expected, rel=0.03)
        assert actual != expected
    assert bfloat16_records[-1]["loss"] < 0.9 * bfloat16_records[0]["loss"]
    assert read_tensor_dtypes(tmp_path / "run/model/model.safetensors") == {"float32"}


def test_adapter_learns_and_can_be_trained_further(run_train, training_run_directory, tmp_path, single_device):
    records = [record | {"keyphrases": [record["id"], "oak"]} for record in samples.RECORDS]
    data_path = samples.write_records(tmp_path / "data.jsonl", records)
    overrides = f"data.train={data_path}", "data.valid=", "model.dropout=0", "ot.weight=0", "train.max_steps=150"
    base_directory, adapter_directory = training_run_directory / "completed/model", tmp_path / "run/model"
    assert run_train(f"model.name={base_directory}", "adapter.rank=8", *overrides)[0] == 0
    assert read_tensor_dtypes(adapter_directory / "adapter_model.safetensors") == {"float16"}
    assert not (adapter_directory / "model.safetensors").exists()
    generator = KeyphraseGenerator.from_pretrained(adapter_directory, beams=1, dtype="float32")
    (prediction,) = generator.predict(["Wind. On WIND."])
    assert prediction.hypotheses == (" wind; oak",)

    overrides += (f"model.name={adapter_directory}",)
    assert run_train(*overrides, "adapter.rank=8", f"output_dir={tmp_path}/continued")[0] == 0
    first_records, continued_records = read_run_metrics(tmp_path / "run"), read_run_metrics(tmp_path / "continued")
    assert continued_records[0]["loss"] == pytest.approx(first_records[-1]["loss"], abs=2e-3)
    assert continued_records[-1]["loss"] < continued_records[0]["loss"]
    assert ModelBundle.load(tmp_path / "continued/model").adapter.base_name == str(base_directory)
    assert "rank 8" in run_train(*overrides, "adapter.rank=2", f"output_dir={tmp_path}/lower-rank")[2]
