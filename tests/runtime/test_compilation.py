import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.jax

PROGRAM = """
import jax
from corrkg_jax.runtime.compilation import enable_compilation_cache
enable_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.jit(lambda x: x + 1)(1))
"""
TRUNCATED_BYTE_COUNT = 100


def assert_program_runs_without_warnings(cache_home):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["XDG_CACHE_HOME"] = str(cache_home)
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert result.stderr == ""
    assert result.stdout == "2\n"


@pytest.mark.slow
def test_truncated_cache_entry_is_replaced_and_valid_entry_is_kept(tmp_path):
    assert_program_runs_without_warnings(tmp_path)
    (entry_path,) = (tmp_path / "corrkg/jax").glob("*lambda*-cache")
    content = entry_path.read_bytes()
    valid_entry_path = entry_path.with_name("valid-cache")
    valid_entry_path.write_bytes(content)
    entry_path.write_bytes(content[:TRUNCATED_BYTE_COUNT])

    assert_program_runs_without_warnings(tmp_path)
    assert entry_path.stat().st_size > TRUNCATED_BYTE_COUNT
    assert valid_entry_path.exists()
