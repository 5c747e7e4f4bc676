"""`corrkg reproduce`, on the tiny trained model."""

import json
import re
import shutil

import pytest
from samples import RECORDS, write_records

from corrkg_jax.tools.reproduce.grid import SYSTEMS, VARIANTS, ExperimentGrid


@pytest.mark.slow
def test_reproduce_trains_decodes_and_prints_tables(run_cli, training_run_directory, tmp_path, monkeypatch):
    # Without overrides, all variants can start from the fixture's run and share its compiled programs.
    monkeypatch.setattr("corrkg_jax.tools.reproduce.grid.VARIANTS", {variant: {} for variant in VARIANTS})
    for variant in VARIANTS:
        shutil.copytree(training_run_directory / "completed", tmp_path / variant / "seed-0")
    shutil.rmtree(tmp_path / "corrkg/seed-0/model")  # This run must resume from its last checkpoint.

    exit_status, output, _ = run_cli(
        "reproduce",
        f"--config={training_run_directory / 'run.yaml'}",
        f"output_dir={tmp_path}",
        f"--test=Six={training_run_directory / 'data.jsonl'}",
        *("--seeds=1", "--beams=4", "--no-bertscore", "--table"),
    )

    assert exit_status == 0
    assert re.findall(r"Table (\d)", output) == ["1", "2", "3", "5"]
    scores = json.loads((tmp_path / "results.json").read_text())["Six"]
    assert scores["BART, greedy"]["all"]["f1@m"] == 1
    assert scores["CorrKG"]["all"]["predicted_count"] > 2
    assert scores["without filtering"]["all"]["f1@m"] == scores["without FreqFS"]["all"]["f1@m"]


def test_build_config_overrides_only_the_variant_setting(tmp_path):
    data_path = write_records(tmp_path / "data.jsonl", RECORDS)
    config_path = tmp_path / "run.yaml"
    config_path.write_text(f"output_dir: {tmp_path}\ndata: {{train: {data_path}}}\ntrain: {{max_steps: 3}}\n")
    grid = ExperimentGrid(config_path, ["ot.weight=0.3", "ot.iterations=7"], test_sets={}, seed_count=1, beam_count=4)

    config_by_variant = {variant: grid.build_config(variant, seed=5) for variant, _ in SYSTEMS.values()}

    base_settings = {"weight": 0.3, "masses": "attention", "markers": True, "iterations": 7}
    assert {variant: dict(config.ot) for variant, config in config_by_variant.items()} == {
        "corrkg": base_settings,
        "no-transport": base_settings | {"weight": 0},
        "uniform-masses": base_settings | {"masses": "uniform"},
        "no-markers": base_settings | {"markers": False},
    }
    for variant, config in config_by_variant.items():
        assert config.seed == 5
        assert config.train == config_by_variant["corrkg"].train
        assert config.output_dir == tmp_path / variant / "seed-5"
