"""Completed training runs of the tiny model. Each is built once and shared by all workers, so tests must not modify it.

A fixture's directory has run.yaml, data.jsonl, the initial model in base/ and the run in completed/.
"""

import jax
import pytest
import samples
import yaml
from filelock import FileLock

SHORT_RUN_OVERRIDES = ("train.max_steps=24", "train.checkpoint_every=6", "validation.every=16")


def create_run_once(directory, write_inputs):
    """Train with the config that `write_inputs(directory)` returns, unless another worker has done so."""
    from corrkg_jax.cli.main import main

    directory.mkdir(exist_ok=True)
    with FileLock(directory / "fixture.lock"):
        if not (directory / "completed/model").exists():
            config = {"output_dir": str(directory / "completed"), **write_inputs(directory)}
            (directory / "run.yaml").write_text(yaml.safe_dump(config))
            assert main(["train", "--config", str(directory / "run.yaml")]) == 0
    return directory


def write_generator_inputs(directory):
    import tiny_models

    data_path = str(samples.write_records(directory / "data.jsonl", samples.RECORDS))
    base_directory = tiny_models.write_model(directory / "base", tiny_models.TRAINING_CONFIG, standard_deviation=0.05)
    return {
        "model": {"name": str(base_directory), "dtype": "float32"},
        "data": {"train": data_path, "valid": data_path, "max_source_tokens": 64, "max_target_tokens": 32},
        "train": {
            "max_steps": 400,
            "batch_size": 6,
            "learning_rate": 6e-3,
            "warmup_steps": 10,
            "checkpoint_every": 150,
        },
        "ot": {"iterations": 10},
        "validation": {"every": 200, "beams": 1},
    }


def write_span_head_inputs(directory):
    import tiny_models

    data_path = str(samples.write_records(directory / "data.jsonl", samples.generate_records(100)))
    base_directory = tiny_models.write_model(directory / "base", tiny_models.TRAINING_CONFIG, standard_deviation=0.15)
    return {
        "model": {"name": str(base_directory), "dtype": "float32"},
        "head": {"train": "alone", "width": 32},
        "keywords": {"count": 50, "epochs": 20},
        "data": {"train": data_path, "valid": 0.1, "max_source_tokens": 128, "max_target_tokens": 32},
        "train": {"max_steps": 120, "batch_size": 8, "learning_rate": 5e-3, "warmup_steps": 5, "checkpoint_every": 50},
        "validation": {"every": 1000, "beams": 1},
    }


@pytest.fixture(scope="session")
def training_run_directory(session_directory):
    """A run in which the tiny model memorizes `samples.RECORDS`."""
    return create_run_once(session_directory / "generator_run", write_generator_inputs)


@pytest.fixture(scope="session")
def short_run_directory(training_run_directory, session_directory):
    """The output directory of an uninterrupted run with `SHORT_RUN_OVERRIDES`: the reference for tests of resuming."""
    from corrkg_jax.cli.main import main

    directory = session_directory / "short_run"
    arguments = ["--config", str(training_run_directory / "run.yaml"), f"output_dir={directory}", *SHORT_RUN_OVERRIDES]
    with FileLock(session_directory / "short_run.lock"):
        if not (directory / "model").exists():
            assert main(["train", *arguments]) == 0
    return directory


@pytest.fixture(scope="session")
def span_head_run_directory(session_directory):
    """A run that trains a span head and a keyword classifier on the tiny model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "local_devices", lambda: jax.devices()[:1])
        return create_run_once(session_directory / "span_head_run", write_span_head_inputs)


@pytest.fixture
def run_train(run_cli, training_run_directory, tmp_path):
    """Run `corrkg train` with the config of `training_run_directory`, and `tmp_path / "run"` as output_dir."""
    config_path = training_run_directory / "run.yaml"
    return lambda *arguments: run_cli("train", f"output_dir={tmp_path}/run", "--config", config_path, *arguments)


@pytest.fixture
def run_decode(run_cli, training_run_directory):
    """Run `corrkg decode` with the model of `training_run_directory`."""
    model_directory = training_run_directory / "completed/model"
    return lambda *arguments: run_cli("decode", "--model", model_directory, "--beams=4", "--dtype=float32", *arguments)
