"""Hub models, against a mock server on the loopback interface. The files' contents do not matter."""

import json
import subprocess
import sys

import pytest
from mock_hub import MAIN_COMMIT, serve_mock_hub

pytestmark = pytest.mark.slow

OLD_COMMIT = "b" * 40
ADAPTER_FILES = {
    "adapter_config.json": json.dumps(
        {"peft_type": "LORA", "base_model_name_or_path": "owner/base", "lora_alpha": 1, "revision": OLD_COMMIT}
    ).encode(),
    "adapter_model.safetensors": b"factors",
    "span_head.safetensors": b"head",
    "corrkg.json": b"{}",
}
BASE_FILES = {"config.json": b'{"transformers_version": "5"}', "tokenizer.json": b"{}", "model.safetensors": b"new"}
SHARDED_FILES = {"config.json": b"{}", "model.safetensors.index.json": b"{}", "model-1.safetensors": b"shard"}
FILES = {
    ("adapter", MAIN_COMMIT): ADAPTER_FILES,
    ("base", MAIN_COMMIT): BASE_FILES | {"pytorch_model.bin": b"pickle"},
    ("base", OLD_COMMIT): BASE_FILES | {"model.safetensors": b"old"},
    ("plain", MAIN_COMMIT): BASE_FILES,
    ("sharded", MAIN_COMMIT): SHARDED_FILES,
    ("bart-base", MAIN_COMMIT): BASE_FILES,
}
SCRIPT_HEADER = """
import hashlib, json
from huggingface_hub import constants, hf_hub_download
from corrkg_jax import InputError
from corrkg_jax.models.checkpoint import download
from corrkg_jax.models.checkpoint.metadata import resolve_model_directories

results = {}

def record(label, name, revision=None, offline=False):
    constants.HF_HUB_OFFLINE = offline
    try:
        directory = download.fetch_model(name, revision)
        results[label] = sorted(path.name for path in directory.iterdir())
        return directory
    except InputError as error:
        results[label] = str(error)
    finally:
        constants.HF_HUB_OFFLINE = False
"""
SCRIPT = """
for name in ("adapter_config.json", "adapter_model.safetensors"):
    hf_hub_download("owner/adapter", name)
record("partial offline", "owner/adapter", offline=True)
directory = record("partial online", "owner/adapter")
results["base weights"] = (resolve_model_directories("owner/adapter")[1] / "model.safetensors").read_text()
(directory / "span_head.safetensors").unlink()
record("interrupted offline", "owner/adapter", offline=True)

for name in ("config.json", "tokenizer.json", "model.safetensors"):
    hf_hub_download("owner/plain", name)
record("cached by transformers", "owner/plain", offline=True)
record("without pickles", "owner/base")
record("sharded", "owner/sharded")
download.download_files, download_files = None, download.download_files
record("sharded from the cache", "owner/sharded")
download.download_files = download_files

(pin,) = download._WEIGHTS_SHA256_BY_REVISION
record("mirror with other weights", *pin)
download._WEIGHTS_SHA256_BY_REVISION[pin] = hashlib.sha256(b"new").hexdigest()
record("mirror with the same weights", *pin)
record("forbidden", "owner/status-403")
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with serve_mock_hub(FILES, tmp_path_factory.mktemp("hub")) as environment:
        command = [sys.executable, "-c", SCRIPT_HEADER + SCRIPT]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_partly_cached_model_is_completed_or_rejected(results):
    assert results["partial online"] == sorted(ADAPTER_FILES)
    assert "only partly downloaded" in results["partial offline"]
    assert "only partly downloaded" in results["interrupted offline"]


def test_complete_cached_model_needs_no_request(results):
    assert results["sharded from the cache"] == sorted(SHARDED_FILES)
    assert results["cached by transformers"] == sorted(BASE_FILES)
    assert results["without pickles"] == sorted(BASE_FILES)


def test_base_revision_is_honoured(results):
    assert results["base weights"] == "old"
    assert results["mirror with the same weights"] == sorted(BASE_FILES)
    assert "revision aadd2ab" in results["mirror with other weights"]


def test_error_names_the_http_status(results):
    assert "HTTP 403" in results["forbidden"]
