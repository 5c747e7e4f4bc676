import re
import runpy
import sys
from functools import partial

import pytest
from samples import PROJECT_DIRECTORY

from corrkg_jax import inference


@pytest.mark.slow
def test_example_reduces_both_losses_and_decodes(tiny_model_directory, single_device, monkeypatch, capsys):
    script_path = str(PROJECT_DIRECTORY / "examples/fine_tune_bart.py")
    options = [f"--model={tiny_model_directory}", "--steps=20", "--learning-rate=0.01"]
    monkeypatch.setattr(sys, "argv", [script_path, *options])
    # The tiny model rarely ends a beam, so every search would run to the default limit.
    monkeypatch.setattr(inference, "generate_hypotheses", partial(inference.generate_hypotheses, max_new_tokens=6))
    runpy.run_path(script_path, run_name="__main__")
    output = capsys.readouterr().out

    losses = re.findall(r"nll ([\d.]+), transport ([\d.]+)", output)
    (initial_nll, initial_transport), (final_nll, final_transport) = map(float, losses[0]), map(float, losses[-1])
    assert final_nll < 0.7 * initial_nll
    assert final_transport < initial_transport
    assert len(re.findall(r"\.\.\. \[.*\]$", output, re.MULTILINE)) == 4
