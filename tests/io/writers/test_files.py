"""Output path validation, atomic replacement, and reading every output format back."""

import csv
import json

import pytest
from filelock import FileLock
from sample_files import SAMPLES_DIRECTORY
from samples import write_records

CSV_TEXT = 'Export\nYear;Title;Note;Note;Keywords\n-5;Wind farms;=1+1;"a;b";wind farms\n2020;Café noise;@x;;noise\n'


@pytest.fixture
def input_path(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(CSV_TEXT, "cp1252")
    return path


def test_csv_output_keeps_input_columns_and_escapes_formulas(run_cli, input_path, tmp_path):
    vocabulary_path = tmp_path / "terms.csv"
    vocabulary_path.write_text("wind farms,=SUM(A1)\n")
    output_path = tmp_path / "out.csv"
    assert run_cli("extract", input_path, "--vocabulary", vocabulary_path, "--output", output_path)[0] == 0
    assert list(csv.reader(output_path.read_text("cp1252").splitlines(), delimiter=";")) == [
        ["Export"],
        ["Year", "Title", "Note", "Note", "Keywords", "found_keyphrases"],
        ["-5", "Wind farms", "'=1+1", "a;b", "wind farms", "'=SUM(A1)"],
        ["2020", "Café noise", "'@x", "", "noise", "Café noise"],
    ]


@pytest.mark.parametrize("file_name", ["signed-numbers.csv", "missing-id.csv"])
def test_csv_output_preserves_cells_and_can_be_evaluated(run_cli, tmp_path, file_name):
    header, *rows = (SAMPLES_DIRECTORY / file_name).read_text().splitlines()
    gold_lines = [f"{header},keywords", *(f"{row},wind farms; wind" for row in rows)]
    gold_path = tmp_path / file_name
    gold_path.write_text("\n".join(gold_lines))
    output_path = tmp_path / "out.csv"
    run_cli("extract", gold_path, "--output", output_path)
    assert [line.rpartition(",")[0] for line in output_path.read_text("utf-8-sig").splitlines()] == gold_lines
    _, stdout, _ = run_cli("evaluate", "--gold", gold_path, "--predictions", output_path)
    assert json.loads(stdout)["all"]["recall@m"] >= 0.25


@pytest.mark.parametrize("file_name", ["out.jsonl", "out.json", "out.txt.gz", "out.csv", "out.tsv", "out.xlsx"])
def test_every_output_format_can_be_evaluated(run_cli, input_path, tmp_path, file_name):
    run_cli("extract", input_path, "--output", tmp_path / file_name)
    _, stdout, _ = run_cli("evaluate", "--gold", input_path, "--predictions", tmp_path / file_name)
    assert json.loads(stdout)["all"]["f1@m"] == 0.5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", file_name]


def test_conflicting_or_unsupported_output_path_is_rejected(run_cli, input_path, tmp_path):
    (tmp_path / "link.csv").symlink_to(input_path)
    for file_name in ("a_src.txt", "a_trg.txt", "stop.txt"):
        (tmp_path / file_name).write_text("wind\n")
    for arguments, output_name, expected_message in (
        ([input_path], "link.csv", "also an input"),
        ([tmp_path / "a_src.txt"], "a_trg.txt", "also an input"),
        ([input_path, "--stop-words", tmp_path / "stop.txt"], "stop.txt", "also an input"),
        ([tmp_path], "new.csv", "inside the input directory"),
        ([input_path], "a.docx", ".jsonl"),
    ):
        exit_status, _, stderr = run_cli("extract", *arguments, "--output", tmp_path / output_name)
        assert exit_status == 2
        assert expected_message in stderr
    assert input_path.read_text("cp1252") == CSV_TEXT


def test_existing_output_survives_failure_and_keeps_permissions(run_cli, input_path, tmp_path):
    output_path = tmp_path / "out.xlsx"
    output_path.write_text("earlier")
    output_path.chmod(0o600)
    with FileLock(tmp_path / "out.xlsx.lock"):
        assert "Another run" in run_cli("extract", input_path, "--output", output_path)[2]
    oversized_path = write_records(tmp_path / "long.jsonl", [{"title": "wind " * 8000}])
    assert "longer than a workbook's cell" in run_cli("extract", oversized_path, "--output", output_path)[2]
    assert output_path.read_text() == "earlier"
    (tmp_path / "out.xlsx.partial").unlink()
    assert run_cli("extract", input_path, "--output", output_path)[0] == 0
    assert output_path.stat().st_mode & 0o777 == 0o600
