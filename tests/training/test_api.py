"""`train_model` on documents in memory."""

import logging
import shutil
import signal
from dataclasses import replace

import pytest
import yaml
from training_fixtures import SHORT_RUN_OVERRIDES
from training_helpers import assert_same_tensors, raise_signal_after_step, read_run_metrics

from corrkg_jax import InputError, read_documents, train_model
from corrkg_jax.errors import TrainingInterrupted
from corrkg_jax.training.config_loading import parse_overrides


def get_process_state():
    """Return the signal handlers, and the level and handlers of the root logger and the package's logger."""
    loggers = [logging.getLogger(), logging.getLogger("corrkg_jax")]
    signal_handlers = [signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)]
    return signal_handlers, [(logger.level, list(logger.handlers)) for logger in loggers]


@pytest.mark.slow
def test_train_model_on_documents_resumes_and_equals_the_cli_on_files(
    training_run_directory, short_run_directory, tmp_path, monkeypatch, capsys
):
    config = yaml.safe_load((training_run_directory / "run.yaml").read_text())
    documents = list(read_documents(training_run_directory / "data.jsonl"))
    overrides = parse_overrides(SHORT_RUN_OVERRIDES) | {"output_dir": tmp_path, "data.valid": documents}
    monkeypatch.setattr(logging.getLogger(), "handlers", [])  # As in a program that has not configured logging.
    expected_state = get_process_state()
    capsys.readouterr()

    with raise_signal_after_step(signal.SIGINT, step=8), pytest.raises(TrainingInterrupted, match="after step 9"):
        train_model(config, overrides | {"data.train": documents})
    assert get_process_state() == expected_state
    result = train_model(config, overrides | {"data.train": (replace(document) for document in documents)})
    assert get_process_state() == expected_state

    stdout, stderr = capsys.readouterr()
    assert not stdout
    assert "Resuming" not in stderr
    assert (result.model_directory, result.best_model_directory) == (tmp_path / "model", tmp_path / "best")
    assert result.metrics == read_run_metrics(short_run_directory)
    assert_same_tensors(result.output_directory, short_run_directory)
    assert documents[0].title not in (tmp_path / "run.json").read_text()

    relabelled = [replace(documents[0], keyphrases=("oak",)), *documents[1:]]
    with pytest.raises(InputError, match=r"holds another run: data\.train was"):
        train_model(config, overrides | {"data.train": relabelled})
    assert train_model(config, overrides | {"data.train": documents}) == result


@pytest.mark.slow
def test_train_model_returns_the_result_of_a_finished_run(training_run_directory, tmp_path, caplog):
    output_directory = shutil.copytree(training_run_directory / "completed", tmp_path / "run")
    with caplog.at_level(logging.INFO, "corrkg_jax"):
        result = train_model(training_run_directory / "run.yaml", {"output_dir": output_directory})
    assert "already finished" in caplog.text
    assert result.model_directory == output_directory / "model"
    assert result.metrics == read_run_metrics(output_directory)


def test_invalid_setting_is_rejected_before_output_dir_is_created(run_cli, tmp_path):
    exit_status, _, stderr = run_cli(
        "train", "--config=quickstart", f"output_dir={tmp_path}/run", "validation.beams=600"
    )
    assert exit_status == 2
    assert "can't be 600" in stderr
    assert not (tmp_path / "run").exists()
