"""Files that earlier releases stored still open, and give the results that those releases gave."""

import json
import shutil
from pathlib import Path

import pytest
from released import inputs
from samples import parse_json_lines

from corrkg_jax import KeyphraseExtractor

RELEASES = ["0.1.0", "0.2.0"]


@pytest.fixture
def expected_results(release, tmp_path, monkeypatch):
    """The contents of expected.json, with the files of `release` and their inputs in the working directory."""
    shutil.copytree(Path(__file__).parent / release, tmp_path, dirs_exist_ok=True)
    inputs.write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def run_command(run_cli, *arguments):
    exit_status, output, _ = run_cli(*arguments)
    assert exit_status == 0
    return parse_json_lines(output)


def index_phrases_by_text(record):
    return {phrase["text"]: phrase for phrase in record["keyphrases"]}


@pytest.mark.parametrize(
    ("release", "command"),
    [
        ("0.1.0", "calibrated"),
        ("0.1.0", "paper"),
        ("0.1.0", "closed-kl"),
        ("0.2.0", "span-head-reuse"),
        ("0.2.0", "paper"),
        ("0.2.0", "closed-kl"),
        ("0.2.0", "tfidf"),
    ],
)
def test_stored_files_give_identical_records(run_cli, expected_results, command):
    expected = expected_results[command]
    assert all(record["keyphrases"] for record in expected)
    assert run_command(run_cli, *inputs.COMMANDS[command])[:5] == expected


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.1.0"])
def test_model_calibrated_on_votes_decodes(run_cli, expected_results, single_device):
    arguments = "decode", "--model=calibrated", "--text=Basalt.", "--max-new-tokens=6", "--dtype=float32"
    (phrase,) = run_command(run_cli, *arguments)[0]["keyphrases"]
    assert phrase["text"] == "Basalt"
    assert phrase["score"] != phrase["votes"] / 50


@pytest.mark.jax
@pytest.mark.slow
@pytest.mark.parametrize(("release", "command"), [("0.2.0", "span-head"), ("0.2.0", "span-head-fast")])
def test_span_head_model_gives_the_same_phrases(run_cli, expected_results, single_device, command):
    actual_records = run_command(run_cli, *inputs.COMMANDS[command])[:5]
    for actual, expected in zip(actual_records, expected_results[command], strict=True):
        assert expected["keyphrases"]
        assert actual["keyphrases"] == [
            phrase | {"score": pytest.approx(phrase["score"], abs=1e-3)} for phrase in expected["keyphrases"]
        ]


@pytest.mark.parametrize("release", RELEASES)
def test_saved_tfidf_keeps_its_frequencies_and_ignored_settings(run_cli, expected_results):
    """Release 0.1.0 had other candidates, which scales all scores of a document by one factor."""
    expected = index_phrases_by_text(expected_results["tfidf"][0])
    actual = index_phrases_by_text(run_command(run_cli, *inputs.COMMANDS["tfidf"])[0])
    assert set(actual) == set(expected)
    assert set(actual) >= {"Quercus", "Parkinson's disease", "COX-2", "real time system", "maize"}
    scale = actual["maize"]["score"] / expected["maize"]["score"]
    for text, phrase in actual.items():
        assert phrase["score"] == pytest.approx(scale * expected[text]["score"])

    KeyphraseExtractor.load("tfidf").save("saved_again")
    (record,) = run_command(run_cli, "extract", "--text", inputs.TEXT, "--load=saved_again")
    assert record["keyphrases"] == list(actual.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "run_name"),
    [
        ("0.1.0", "run"),
        ("0.2.0", "run"),
        ("0.2.0", "head_run"),
        pytest.param("0.2.0", "joint_run", marks=pytest.mark.jax),
    ],
)
def test_interrupted_run_resumes_with_the_same_losses(run_cli, expected_results, release, run_name):
    exit_status, _, messages = run_cli("train", f"--config={run_name}.yaml")
    assert exit_status == 0
    assert "Resuming after step 6" in messages
    assert Path(run_name, "model/adapter_config.json").exists()
    actual = [record["loss"] for record in parse_json_lines(Path(run_name, "metrics.jsonl").read_text())]
    expected = expected_results["losses"] if release == "0.1.0" else expected_results["losses"][run_name]
    assert actual == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("release", RELEASES)
def test_interrupted_extraction_resumes(run_cli, expected_results):
    logged_records = parse_json_lines(Path("found.jsonl.partial").read_text())
    exit_status, _, messages = run_cli("extract", "gold.jsonl", "--output=found.jsonl")
    assert exit_status == 0
    assert "Continuing after 2" in messages
    records = parse_json_lines(Path("found.jsonl").read_text())
    assert len(records) == 30
    assert [record["keyphrases"] for record in records[:2]] == [record["keyphrases"] for record in logged_records]
