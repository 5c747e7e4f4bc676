"""`corrkg calibrate` when it runs the model itself."""

import json

import numpy as np
import pytest


def test_calibrate_requires_20_labelled_documents(run_cli, tiny_model_directory, tmp_path):
    gold_path = tmp_path / "gold.jsonl"
    gold_path.write_text('{"abstract": "Wind farms.", "keyphrases": ["wind"]}\n' * 19)
    arguments = "--gold", gold_path, "--model", tiny_model_directory, "--output", tmp_path / "calibrated"
    exit_status, _, error_output = run_cli("calibrate", *arguments)
    assert exit_status == 2
    assert "at least 20 documents with keyphrases, not 19" in error_output


@pytest.mark.slow
@pytest.mark.usefixtures("single_device")
def test_calibrate_reports_the_scores_that_evaluate_computes(run_cli, training_run_directory, tmp_path):
    gold_path = training_run_directory / "data.jsonl"
    model_directory, output_directory = training_run_directory / "completed/model", tmp_path / "calibrated"
    search_options = "--beams=4", "--dtype=float32"

    def evaluate_model(directory):
        predictions_path = tmp_path / f"{directory.name}.jsonl"
        run_cli("decode", gold_path, "--model", directory, *search_options, "--output", predictions_path)
        return json.loads(run_cli("evaluate", "--gold", gold_path, "--predictions", predictions_path, "--json")[1])

    arguments = "--gold", *[gold_path] * 4, "--model", model_directory, "--output", output_directory
    exit_status, table, _ = run_cli("calibrate", *arguments, *search_options, "--table")
    assert exit_status == 0
    assert "on 24 documents" in table
    assert (output_directory / "model.safetensors").exists()

    report = json.loads((output_directory / "calibration.json").read_text())
    assert report["cuts"] == [1, 2, 3, 4]
    assert np.shape(report["sweep"]) == (4, 3, 2)
    stored_selection = json.loads((output_directory / "corrkg.json").read_text())["selection"]
    for name in ("beams", "present_votes", "absent_votes"):
        assert stored_selection[name] == report[name]
    assert f"{report['before']['all']['f1@m']:.3f}" in table

    # Repeating each document four times leaves the macro-averaged scores unchanged.
    scores_before, scores_after = evaluate_model(model_directory), evaluate_model(output_directory)
    for kind in ("present", "absent", "all"):
        assert report["before"][kind] == pytest.approx(scores_before[kind])
    assert scores_after["all"]["f1@m"] >= scores_before["all"]["f1@m"] > 0.5
