"""A process whose results are only partly consumed must exit without hanging or printing a traceback."""

import subprocess
import sys

import pytest
from samples import RECORDS, write_records

SIGPIPE_EXIT_STATUS = 141
PARTIAL_CONSUMER_SCRIPT = """
import itertools, sys, corrkg_jax
generator = corrkg_jax.KeyphraseGenerator.from_pretrained(sys.argv[1], beams=2, max_new_tokens=4, batch_size=1)
predictions = generator.predict(itertools.repeat("Tidal turbines."))
print(len(next(predictions).beams))
"""


@pytest.mark.jax
@pytest.mark.slow
def test_script_exits_cleanly_with_unconsumed_predictions(tiny_model_directory):
    command = [sys.executable, "-c", PARTIAL_CONSUMER_SCRIPT, tiny_model_directory]
    process = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (process.returncode, process.stdout, process.stderr) == (0, "2\n", "")


@pytest.mark.slow
def test_cli_exits_silently_when_output_pipe_closes(tmp_path):
    input_path = write_records(tmp_path / "data.jsonl", RECORDS * 500)
    command = [sys.executable, "-m", "corrkg_jax", "extract", input_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.readline().startswith(b"Read 3,000 documents")
        assert process.stderr.read() == b""
        assert process.wait() == SIGPIPE_EXIT_STATUS
