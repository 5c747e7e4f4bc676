"""`corrkg train` in subprocesses: on several devices and processes, after SIGKILL, and on a full disk."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time

import pytest
from samples import PROJECT_DIRECTORY
from training_fixtures import SHORT_RUN_OVERRIDES
from training_helpers import assert_same_tensors, read_run_metrics

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 600
POLL_INTERVAL_SECONDS = 0.002
# Dropout masks depend on the batch's shape, and so on the number of devices.
DETERMINISTIC_OVERRIDES = [
    *("model.dropout=0", "data.valid="),
    *("train.max_steps=24", "train.batch_size=5", "train.learning_rate=1e-3"),
]


@pytest.fixture
def start_training(training_run_directory):
    """Start `corrkg train` in a subprocess, which is killed at the end of the test."""
    processes = []

    def start_process(output_directory, *arguments, device_count=4):
        command = [sys.executable, "-m", "corrkg_jax", "train", "--config", training_run_directory / "run.yaml"]
        command += [*arguments, f"output_dir={output_directory}"]
        environment = os.environ | {
            "JAX_NUM_CPU_DEVICES": str(device_count),
            "JAX_PLATFORMS": "cpu",
            "JAX_NUMPY_RANK_PROMOTION": "raise",
        }
        processes.append(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()


def wait_for_exit(process, expected_status=0):
    """Return the standard error of `process`."""
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == expected_status, stderr
    return stderr


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(POLL_INTERVAL_SECONDS)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_losses(output_directory):
    return [record["loss"] for record in read_run_metrics(output_directory)]


def test_losses_agree_on_one_device_four_devices_and_two_processes(start_training, run_train, tmp_path):
    """Also with accumulation, rematerialization, a sharded optimizer, and resuming on another number of devices."""
    single_device_process = start_training(tmp_path / "single", *DETERMINISTIC_OVERRIDES, device_count=1)
    assert run_train(*DETERMINISTIC_OVERRIDES, "train.accumulate=2", "train.rematerialise=true")[0] == 0
    wait_for_exit(single_device_process)
    expected = read_losses(tmp_path / "single")
    assert expected[-1] < 0.9 * expected[0]
    assert read_losses(tmp_path / "run") == pytest.approx(expected, rel=1e-4)

    output_directory = tmp_path / "distributed"
    arguments = [*DETERMINISTIC_OVERRIDES, "train.shard_optimiser=true", "train.checkpoint_every=4"]
    arguments += [f"--coordinator=127.0.0.1:{find_free_port()}", "--processes=2"]
    first_process, second_process = (
        start_training(output_directory, *arguments, f"--process-id={index}", device_count=2) for index in (0, 1)
    )
    wait_until((output_directory / "checkpoints/4").exists, first_process)
    second_process.terminate()
    first_stderr, second_stderr = wait_for_exit(first_process, 143), wait_for_exit(second_process, 143)
    assert "on 4 x cpu" in first_stderr
    assert "Stopped and saved" in first_stderr
    assert "on 4 x cpu" not in second_stderr
    assert "Training" not in second_stderr
    resumed_process = start_training(output_directory, *DETERMINISTIC_OVERRIDES, device_count=1)
    assert "Resuming after step" in wait_for_exit(resumed_process)
    assert read_losses(output_directory) == pytest.approx(expected, rel=1e-4)


def test_run_resumes_exactly_after_sigkill_during_a_save_and_a_full_disk(
    start_training, run_train, short_run_directory, tmp_path
):
    output_directory = tmp_path / "run"
    checkpoint_directory = output_directory / "checkpoints"
    process = start_training(output_directory, *SHORT_RUN_OVERRIDES)
    wait_until(lambda: any(checkpoint_directory.glob("12.*tmp*")), process)
    process.kill()
    wait_for_exit(process, -signal.SIGKILL)
    assert (checkpoint_directory / "6").exists()
    assert not (checkpoint_directory / "12").exists()

    # A write beyond this limit fails as on a full disk. The metrics and the best model still fit.
    max_file_bytes = (short_run_directory / "model/model.safetensors").stat().st_size + 1000
    process = start_training(output_directory, *SHORT_RUN_OVERRIDES, "train.checkpoint_every=2")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    stderr = wait_for_exit(process, 2)
    assert "Resuming after step 6" in stderr
    assert "could not be written" in stderr
    assert "Traceback" not in stderr

    exit_status, _, stderr = run_train(*SHORT_RUN_OVERRIDES)
    assert exit_status == 0
    assert "Resuming after step 6" in stderr
    assert_same_tensors(output_directory, short_run_directory)
    assert read_losses(output_directory) == read_losses(short_run_directory)


@pytest.mark.parametrize("override", ["train.epoch=1", "data.train=missing.jsonl"])
def test_invalid_override_is_reported_before_jax_is_imported(override):
    command = [sys.executable, "-X", "importtime", PROJECT_DIRECTORY / "train.py", "--config", "quickstart", override]
    result = subprocess.run(command, capture_output=True, text=True)
    (message,) = (line for line in result.stderr.splitlines() if not line.startswith("import time:"))
    assert result.returncode == 2
    assert override.partition("=")[0] in message
    assert "jaxlib" not in result.stderr
