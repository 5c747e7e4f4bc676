"""Fine-tuning a BERT under a span head, and using the result. The file shares one run, on four devices."""

import json
import pickle
import signal

import numpy as np
import pytest
import samples
import tiny_models
from training_fixtures import create_run_once
from training_helpers import assert_same_tensors, raise_signal_after_step, read_run_metrics

from corrkg_jax import Document, InputError, KeyphraseGenerator
from corrkg_jax.models import Bart, ModelBundle

pytestmark = pytest.mark.slow

RECORDS = samples.generate_records(100)
DOCUMENT = Document("a", RECORDS[0]["abstract"], RECORDS[0]["title"])


def write_span_model_inputs(directory):
    data_path = str(samples.write_records(directory / "data.jsonl", RECORDS))
    return {
        "model": {"name": str(tiny_models.write_bert(directory / "base")), "dtype": "float32", "dropout": 0},
        "head": {"width": 32, "layers": 0},
        "data": {"train": data_path, "valid": 0.1, "max_source_tokens": 128, "short_texts": 0.2},
        "train": {"max_steps": 150, "batch_size": 8, "learning_rate": 6e-3, "warmup_steps": 5, "checkpoint_every": 50},
        "validation": {"every": 1000},
    }


@pytest.fixture(scope="module")
def run_directory(session_directory):
    return create_run_once(session_directory / "span_model_run", write_span_model_inputs)


@pytest.fixture
def model_directory(run_directory):
    return run_directory / "completed/model"


@pytest.fixture
def run_train(run_cli, run_directory, tmp_path):
    config_path = run_directory / "run.yaml"
    return lambda *arguments: run_cli("train", f"output_dir={tmp_path}/run", "--config", config_path, *arguments)


@pytest.mark.jax
def test_training_changes_the_encoder_and_learns_the_labels(run_directory, model_directory):
    first, *_, last = read_run_metrics(run_directory / "completed")
    assert first["valid_present_f1@m"] < 0.6
    assert last["valid_present_f1@m"] > 0.9
    assert last["loss"] == last["head"]
    assert "likelihood" not in last
    initial, trained = ModelBundle.load(run_directory / "base"), ModelBundle.load(model_directory)
    assert not np.allclose(initial.weights["layers.0.fc1.weight"], trained.weights["layers.0.fc1.weight"], atol=1e-3)
    assert trained.config.marks_capitals
    assert not np.allclose(*trained.weights["embed_token_types.weight"], atol=1e-3)
    assert trained.metadata.label_words == []


def test_resumed_run_equals_the_uninterrupted_one(run_train, run_directory, tmp_path):
    with raise_signal_after_step(signal.SIGTERM, step=140):
        assert run_train()[0] == 143
    exit_status, _, stderr = run_train()
    assert exit_status == 0
    assert "Resuming after step 141" in stderr
    for file_name in ("model/model.safetensors", "model/span_head.safetensors"):
        assert_same_tensors(tmp_path / "run", run_directory / "completed", file_name)


def test_transformers_loads_the_trained_encoder(model_directory):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch")
    model, report = transformers.AutoModel.from_pretrained(model_directory, output_loading_info=True)
    assert all(name.startswith("pooler") for name in report["missing_keys"])
    bundle = ModelBundle.load(model_directory)
    np.testing.assert_array_equal(
        model.encoder.layer[1].output.dense.weight.detach(), bundle.weights["layers.1.fc2.weight"]
    )
    token_ids = transformers.AutoTokenizer.from_pretrained(model_directory)("wind farms").input_ids
    assert token_ids == bundle.tokenizer.encode(["wind farms"])[0].token_ids.tolist()


def test_generator_runs_without_a_search_and_pickles(model_directory):
    generator = KeyphraseGenerator.from_pretrained(model_directory, dtype="float32")
    (prediction,) = generator.predict([DOCUMENT])
    present_label = RECORDS[0]["title"].lower()
    assert prediction.keyphrases[0].text.lower() == present_label
    assert prediction.beams == ()
    assert pickle.loads(pickle.dumps(generator)).generate(DOCUMENT) == list(prediction.keyphrases)


def test_saved_scores_are_reused_and_explained(run_cli, model_directory, tmp_path):
    input_path = samples.write_records(tmp_path / "input.jsonl", RECORDS[:1])
    arguments = [input_path, "--model", model_directory, "--dtype=float32", "--fast"]
    exit_status, saved_output, _ = run_cli("decode", *arguments, "--hypotheses")
    assert exit_status == 0
    saved_record = json.loads(saved_output)
    assert saved_record["hypotheses"] == []
    (tmp_path / "saved.jsonl").write_text(saved_output)
    reused_output = run_cli("decode", *arguments, "--reuse", tmp_path / "saved.jsonl")[1]
    assert json.loads(reused_output)["keyphrases"] == saved_record["keyphrases"]

    assert run_cli("explain", *arguments, "--output", tmp_path / "page.html")[0] == 0
    page_html = (tmp_path / "page.html").read_text()
    assert f"<td>{saved_record['keyphrases'][0]['text']}</td>" in page_html
    assert "Transport plan" not in page_html


@pytest.mark.parametrize("options", [{"beams": 5}, {"paper": True}, {"present_votes": 3}])
def test_search_options_are_rejected(model_directory, options):
    with pytest.raises(InputError, match="need a decoder"):
        KeyphraseGenerator.from_pretrained(model_directory, **options)


def test_encoder_without_a_head_or_a_decoder_is_rejected(run_directory):
    with pytest.raises(InputError, match="an encoder without a span head"):
        KeyphraseGenerator.from_pretrained(run_directory / "base")
    with pytest.raises(InputError, match="is not a BART"):
        Bart.from_pretrained(run_directory / "base")


@pytest.mark.parametrize(
    "override", ["adapter.rank=4", "masking.documents=0.5", "validation.beams=3", "head.train=none"]
)
def test_decoder_setting_is_rejected(run_train, override):
    exit_status, _, stderr = run_train(override)
    assert exit_status == 2
    assert override.partition("=")[0] in stderr
    assert "needs a BART" in stderr
