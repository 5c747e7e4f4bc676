"""Hub data sets, against a mock server on the loopback interface."""

import json
import subprocess
import sys

import pytest
from mock_hub import MAIN_COMMIT, serve_mock_hub
from samples import RECORDS

JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS[:2]).encode()
PATHS_BY_REPOSITORY = {
    "set": ["train.json", "raw/dev-00000.jsonl", "raw/dev-00001.jsonl", "loader.py"],
    "parts": ["train.jsonl", "train-1.jsonl", "train_2.jsonl", "pretrain.jsonl", "testing/a/shard_0.jsonl"],
    "languages": ["en/train.jsonl", "fr/train.jsonl"],
}
COUNT_SCRIPT = """
import sys, corrkg_jax
for address in sys.argv[1:]:
    try:
        print(len(list(corrkg_jax.read_documents(f"hf://datasets/owner/{address}", labelled=True))))
    except corrkg_jax.InputError as error:
        print(error)
"""
EXPECTED_OUTPUT_BY_ADDRESS = {
    "set/train": "2",
    "set/validation": "4",
    "set/train.json": "2",
    "set/test": "has no file test.jsonl",
    "parts/train": "6",
    "parts/test": "2",
    "languages/train": "several directories: en, fr",
    "languages/fr/*.jsonl": "2",
    "status-403/train": "forbidden (HTTP 403)",
}


def count_documents(environment, *addresses):
    """Return a subprocess's document count, or its error message, for each address."""
    command = [sys.executable, "-c", COUNT_SCRIPT, *addresses]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.slow
def test_splits_are_downloaded_without_scripts_and_cached_for_offline_use(tmp_path):
    files = {(name, MAIN_COMMIT): dict.fromkeys(paths, JSON_LINES) for name, paths in PATHS_BY_REPOSITORY.items()}
    with serve_mock_hub(files, tmp_path) as environment:
        outputs = count_documents(environment, *EXPECTED_OUTPUT_BY_ADDRESS)
    for output, expected in zip(outputs, EXPECTED_OUTPUT_BY_ADDRESS.values(), strict=True):
        assert output == expected if expected.isdigit() else expected in output
    assert not list(tmp_path.rglob("*.py"))

    next(tmp_path.rglob("train_2.jsonl")).unlink()
    complete, partial = count_documents(environment | {"HF_HUB_OFFLINE": "1"}, "set/validation", "parts/train")
    assert complete == "4"
    assert "did not supply" in partial
