import shutil

import pytest
import samples
from filelock import FileLock

pytestmark = pytest.mark.slow


@pytest.fixture
def output_directory(training_run_directory, tmp_path):
    """A copy of the completed run, whose model the test must not rewrite."""
    directory = shutil.copytree(training_run_directory / "completed", tmp_path / "run")
    model_path = directory / "model/model.safetensors"
    modification_time = model_path.stat().st_mtime_ns
    yield directory
    assert model_path.stat().st_mtime_ns == modification_time


def test_finished_run_is_not_repeated(run_train, output_directory):
    exit_status, _, stderr = run_train()
    assert exit_status == 0
    assert "already finished" in stderr


@pytest.mark.parametrize("key", ["data.train", "data.valid"])
def test_run_with_other_data_is_rejected(run_train, output_directory, tmp_path, key):
    data_path = samples.write_records(tmp_path / "other.jsonl", samples.RECORDS[1:])
    exit_status, _, stderr = run_train(f"{key}={data_path}")
    assert exit_status == 2
    assert f"{key} was" in stderr


def test_locked_directory_is_rejected(run_train, output_directory):
    with FileLock(output_directory / "run.lock"):
        assert "Another run" in run_train()[2]


def test_directory_with_results_and_no_run_json_is_rejected(run_train, output_directory):
    (output_directory / "run.json").unlink()
    assert "not this run's" in run_train()[2]
