import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_decode_offline_without_cached_base_model_prints_one_error(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "corrkg_jax", "decode", "--text", "Wind farms."]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert "facebook/bart-base is not on this machine yet" in result.stderr
