"""Helpers for the tests of training."""

import signal
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import samples
from safetensors.numpy import load_file

from corrkg_jax.training.data.example import MENTION_COLUMN_COUNT, Example
from corrkg_jax.training.run_directory.metrics_log import MetricsLog


class InMemoryExamples(list):
    """A substitute for `ExampleStore` that holds pairs of token id arrays."""

    def __init__(self, sources, targets):
        no_mentions = np.zeros((0, MENTION_COLUMN_COUNT), int)
        super().__init__(Example(source, target, no_mentions) for source, target in zip(sources, targets, strict=True))
        self.metadata = {
            "source_length": np.array([len(source) for source in sources]),
            "target_length": np.array([len(target) for target in targets]),
            "distinct_source_token_count": np.array([len(set(source)) for source in sources]),
        }


def read_run_metrics(output_directory):
    return samples.parse_json_lines((output_directory / "metrics.jsonl").read_text())


def assert_same_tensors(actual_directory, expected_directory, file_name="model/model.safetensors"):
    np.testing.assert_equal(load_file(actual_directory / file_name), load_file(expected_directory / file_name))


@contextmanager
def raise_signal_after_step(signal_number, step):
    """Raise a signal when `step` is logged. The next step is already running, so the run stops after `step + 1`."""
    write_record = MetricsLog.write

    def write_and_raise_signal(log, record):
        write_record(log, record)
        if record["step"] == step:
            signal.raise_signal(signal_number)

    with patch.object(MetricsLog, "write", write_and_raise_signal):
        yield
