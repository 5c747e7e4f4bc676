"""Encoding detection and decompression limits."""

import gzip
import subprocess
import sys

import pytest
from sample_files import write_and_read

MEMORY_LIMITED_SCRIPT = """
import resource, sys, corrkg_jax
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
list(corrkg_jax.read_documents(sys.argv[1]))
"""


@pytest.mark.parametrize(
    "text", ["é", "Ångström", "深海采矿", "Δx ≈ 0 → ½", "a\u2028b", "\x1b[1m", "\U0001f600", "\u20ac", ""]
)
def test_utf8_is_not_misdetected(tmp_path, text):
    (document,) = write_and_read(tmp_path / "a.txt", text, labelled=False)
    assert document.text == text


@pytest.mark.parametrize(
    ("file_name", "fill_byte"),
    [
        ("a.txt.gz", b"a"),
        ("a.jsonl.gz", b"{"),
        ("a.json.gz", b"["),
        pytest.param("a.csv.gz", b"\n", marks=pytest.mark.slow),
    ],
)
def test_gzip_bomb_is_rejected_within_memory_limit(tmp_path, file_name, fill_byte):
    path = tmp_path / file_name
    path.write_bytes(gzip.compress(fill_byte * 2**24) * 256)  # 4 GiB when decompressed.
    result = subprocess.run([sys.executable, "-c", MEMORY_LIMITED_SCRIPT, path], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith(f"corrkg_jax.errors.InputError: {path}")
