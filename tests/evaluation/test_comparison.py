"""Evaluation of prediction files, through `corrkg evaluate`."""

import csv
import json

import pytest
from samples import write_records

GOLD_RECORDS = [
    {"id": "a", "text": "Neural nets.", "keyphrases": ["neural net"]},
    {"id": "b", "text": "Ore", "keyphrases": ["x"]},
]


def run_evaluate(run_cli, *arguments):
    """Return the scores of a successful `corrkg evaluate`, which must log only its input summary."""
    exit_status, output, messages = run_cli("evaluate", "--json", *arguments)
    assert exit_status == 0
    assert all(line.startswith("Read ") for line in messages.splitlines())
    return json.loads(output)


def get_tokenized_paths(shared_directory, dataset):
    """Return the source file and the gold file of a tokenized test set."""
    prefix = "kp20k_test_1k" if dataset == "kp20k" else f"{dataset}_test"
    directory = shared_directory / "data/tokenized"
    return directory / f"{prefix}_src.txt", directory / f"{prefix}_trg.txt"


def test_predictions_are_matched_by_id_or_by_line(run_cli, tmp_path):
    gold_path = write_records(tmp_path / "gold.jsonl", GOLD_RECORDS)
    reordered_records = [{"id": "b", "keyphrases": []}, {"id": "a", "keyphrases": [{"text": "Neural nets"}]}]
    write_records(tmp_path / "predictions.jsonl", reordered_records)
    (tmp_path / "predictions.txt").write_text("neural nets\n\n\n")
    for file_name in ("predictions.jsonl", "predictions.txt"):
        scores = run_evaluate(run_cli, "--gold", gold_path, "--predictions", tmp_path / file_name)
        assert scores["present"]["f1@m"] == 0.5


@pytest.mark.parametrize(
    ("ids", "expected_message"), [("a", "has 1 documents"), ("abc", "has 3"), ("ac", "'b'"), ("aa", "'b'")]
)
def test_mismatched_predictions_are_rejected(run_cli, tmp_path, ids, expected_message):
    gold_path = write_records(tmp_path / "gold.jsonl", GOLD_RECORDS)
    records = [{"id": record_id, "keyphrases": ["x"]} for record_id in ids]
    predictions_path = write_records(tmp_path / "predictions.jsonl", records)
    exit_status, output, message = run_cli("evaluate", "--gold", gold_path, "--predictions", predictions_path)
    assert (exit_status, output) == (2, "")
    assert expected_message in message


def test_tokenized_files_are_aligned_by_line(run_cli, tmp_path):
    content_by_option = {
        "source": "deep <eos> sea mining\nore\n\n \n",
        "gold": "deep sea;<peos>;rocks\nore\n",
        "predictions": "deep sea\n\n",
    }
    arguments = []
    for option, content in content_by_option.items():
        (tmp_path / f"{option}.txt").write_text(content)
        arguments += [f"--{option}", tmp_path / f"{option}.txt"]
    scores = run_evaluate(run_cli, *arguments)
    assert (scores["present"]["f1@m"], scores["absent"]["gold_count"]) == (0.5, 0.5)

    (tmp_path / "predictions.txt").write_text("deep sea\n")
    exit_status, _, _ = run_cli("evaluate", *arguments)
    assert exit_status == 2


def test_multiple_runs_are_averaged_and_compared_with_baseline(run_cli, tmp_path):
    gold_path = write_records(tmp_path / "gold.jsonl", [{"text": "a b", "keyphrases": ["a"]}] * 2)
    for name, content in (("all", "a\na\n"), ("half", "a\nb\n"), ("none", "b\nb\n")):
        (tmp_path / f"{name}.txt").write_text(content)
    run_options = "--predictions", tmp_path / "all.txt", tmp_path / "half.txt", "--against", tmp_path / "none.txt"
    _, output, _ = run_cli("evaluate", "--gold", gold_path, *run_options)
    scores = json.loads(output)
    assert (scores["runs"], scores["present"]["f1@m"], scores["against"]["present"]["f1@m"]) == (2, 0.75, 0)
    assert scores["deviation"]["present"]["f1@m"] == pytest.approx(0.125**0.5)
    assert scores["bootstrap"]["present"]["f1@m"]["difference"] == 0.75


@pytest.mark.slow
def test_published_predictions_match_reference_scores(run_cli, shared_directory):
    directory = shared_directory / "data/predictions"
    rows = list(csv.DictReader((directory / "recomputed_scores.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        path = directory / row.pop("file")
        dataset = path.stem.partition("_")[0]
        source_path, gold_path = path.with_name(f"{dataset}_context.txt"), path.with_name(f"{dataset}_keyphrases.txt")
        if not source_path.exists():
            source_path, gold_path = get_tokenized_paths(shared_directory, dataset)
        options = ["--stemmed-gold"] if dataset == "semeval" else []
        scores = run_evaluate(run_cli, "--source", source_path, "--gold", gold_path, "--predictions", path, *options)
        for column, expected in row.items():
            kind, metric = column.lower().split("_")
            assert scores[kind][metric] == pytest.approx(float(expected), abs=1e-4), (path, column)


@pytest.mark.parametrize(("dataset", "expected"), [("inspec", (7.20, 2.57)), ("nus", (5.65, 5.15))])
def test_gold_counts_match_table_6(run_cli, shared_directory, dataset, expected):
    source_path, gold_path = get_tokenized_paths(shared_directory, dataset)
    scores = run_evaluate(run_cli, "--source", source_path, "--gold", gold_path, "--predictions", gold_path)
    assert (scores["present"]["gold_count"], scores["absent"]["gold_count"]) == pytest.approx(expected, abs=0.03)
