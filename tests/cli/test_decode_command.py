"""`corrkg decode` on a tiny model that has memorized six documents."""

import gzip
import io
import json
import shutil
import sys
from itertools import islice

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from samples import RECORDS, parse_json_lines, write_records

from corrkg_jax import KeyphraseGenerator
from corrkg_jax.models import ModelBundle

pytestmark = pytest.mark.slow

SIGINT_EXIT_STATUS = 130


@pytest.fixture
def data_path(training_run_directory):
    return training_run_directory / "data.jsonl"


def interrupt_predict(monkeypatch, record_count):
    """Make `KeyphraseGenerator.predict` raise `KeyboardInterrupt` after `record_count` records."""
    predict = KeyphraseGenerator.predict

    def predict_then_interrupt(generator, documents, **options):
        yield from islice(predict(generator, documents, **options), record_count)
        raise KeyboardInterrupt

    monkeypatch.setattr(KeyphraseGenerator, "predict", predict_then_interrupt)


def test_decode_writes_gzipped_records_that_evaluate_reads(run_decode, run_cli, data_path, tmp_path):
    output_path = tmp_path / "new/predictions.jsonl.gz"

    status, output, _ = run_decode(data_path, "--output", output_path, "--hypotheses", "--beams", "1", "--paper")

    assert (status, output) == (0, "")
    assert parse_json_lines(gzip.decompress(output_path.read_bytes()))[0] == {
        "id": "Wind",
        "keyphrases": [
            {"text": "wind", "score": 1.0, "votes": 1, "present": True, "spans": [[0, 4], [8, 12]]},
            {"text": "air", "score": 1.0, "votes": 1, "present": False, "spans": []},
        ],
        "hypotheses": [" wind; air"],
    }
    scores = json.loads(run_cli("evaluate", "--gold", data_path, "--predictions", output_path)[1])
    assert scores["all"]["f1@m"] == 1


def test_decode_keeps_input_order_and_truncates_only_in_paper_mode(run_decode, tmp_path):
    (tmp_path / "long.txt").write_text("Coral " * 40)
    arguments = tmp_path / "long.txt", "--text", " ", "--text", "Wind. On\nWIND.", "--top", "1"

    status, output, messages = run_decode(*arguments)

    long_record, blank_record, wind_record = parse_json_lines(output)
    assert status == 0
    assert list(long_record) == ["id", "keyphrases"]
    assert blank_record == {"id": "2", "keyphrases": []}
    assert [keyphrase["text"] for keyphrase in wind_record["keyphrases"]] == ["Wind"]
    assert messages == "Read 1 document as text; 0 with no abstract.\n"

    _, output, messages = run_decode(*arguments, "--paper")

    assert parse_json_lines(output)[0]["warnings"] == ["Only the first 160 of the text's 241 tokens were read."]
    assert "Only the first 160" in messages


def test_decode_reads_standard_input_and_escapes_table_markup(run_decode, monkeypatch):
    line = json.dumps(RECORDS[1] | {"id": "[red]x\x1b"})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(line.encode())))
    _, table, _ = run_decode("--table", "--paper")
    assert "[red]x : Basalt" in table
    assert table.index("basalt") < table.index("Suggested") < table.index("rock")


def test_decode_reuse_matches_decoding_without_loading_weights(run_decode, data_path, tmp_path, monkeypatch):
    long_text = " ".join(f"Coral {index}. On CORAL." for index in range(20))
    inputs = data_path, "--text", long_text, "--max-new-tokens=12"
    saved_path, output_path = tmp_path / "saved.jsonl", tmp_path / "reused.jsonl"
    run_decode(*inputs, "--hypotheses", "--output", saved_path)
    saved_records = parse_json_lines(saved_path.read_text())
    assert len(saved_records[-1]["windows"]) > 1
    assert any("cut_off" in record for record in saved_records)
    _, expected, _ = run_decode(*inputs, "--selection=union", "--hypotheses")

    monkeypatch.setattr(ModelBundle, "load", None)
    reuse_arguments = *inputs, "--selection=union", "--hypotheses", "--reuse", saved_path

    assert run_decode(*reuse_arguments, "--output", output_path)[0] == 0
    assert output_path.read_text() == expected
    assert run_decode(*reuse_arguments)[1] == expected
    assert "Give --beams 4" in run_decode(*inputs, "--beams=9", "--reuse", saved_path)[2]


def test_decode_resumes_after_interrupt(run_decode, data_path, tmp_path, monkeypatch):
    output_path, expected_path = tmp_path / "resumed.csv", tmp_path / "uninterrupted.csv"
    output_path.write_text("earlier")
    with monkeypatch.context() as patch:
        interrupt_predict(patch, record_count=4)
        assert run_decode(data_path, "--output", output_path)[0] == SIGINT_EXIT_STATUS
    assert output_path.read_text() == "earlier"
    assert len(parse_json_lines((tmp_path / "resumed.csv.partial").read_text())) == 4
    assert "other settings" in run_decode(data_path, "--output", output_path, "--top=1")[2]

    decoded_documents, predict = [], KeyphraseGenerator.predict

    def record_documents(generator, documents, **options):
        decoded_documents.extend(documents)
        return predict(generator, decoded_documents, **options)

    with monkeypatch.context() as patch:
        patch.setattr(KeyphraseGenerator, "predict", record_documents)
        assert run_decode(data_path, "--output", output_path)[0] == 0

    run_decode(data_path, "--output", expected_path)
    assert [document.id for document in decoded_documents] == ["Fjord", "Quartz"]
    assert output_path.read_text() == expected_path.read_text()
    assert set(tmp_path.iterdir()) == {output_path, expected_path}


def test_decode_resume_keeps_only_records_of_unchanged_documents(run_decode, tmp_path, monkeypatch):
    input_path, output_path = write_records(tmp_path / "data.jsonl", RECORDS), tmp_path / "predictions.jsonl"
    with monkeypatch.context() as patch:
        interrupt_predict(patch, record_count=4)
        assert run_decode(input_path, "--output", output_path)[0] == SIGINT_EXIT_STATUS
    changed_record = RECORDS[5] | {"id": RECORDS[2]["id"]}
    write_records(input_path, [*RECORDS[:2], changed_record, *RECORDS[3:5]])

    assert "Continuing after 2 documents" in run_decode(input_path, "--output", output_path)[2]
    assert output_path.read_text() == run_decode(input_path)[1]


def test_decode_reports_nan_weights(run_decode, training_run_directory, tmp_path):
    model_directory = shutil.copytree(training_run_directory / "completed/model", tmp_path / "model")
    weights = load_file(model_directory / "model.safetensors")
    nan_embeddings = weights["model.shared.weight"] * np.nan
    save_file(weights | {"model.shared.weight": nan_embeddings}, model_directory / "model.safetensors")

    status, output, messages = run_decode("--text", "Wind", "--model", model_directory)

    assert (status, output) == (2, "")
    assert "weights are damaged" in messages


@pytest.mark.jax
@pytest.mark.parametrize("search_option", ["--fast", "--beams=15"])
def test_decode_in_int8_finds_memorized_phrases(
    run_cli, training_run_directory, data_path, search_option, single_device
):
    options = "--model", training_run_directory / "completed/model", "--dtype=int8", "--paper", "--hypotheses"

    status, output, _ = run_cli("decode", data_path, search_option, *options)

    assert status == 0
    for record, gold_record in zip(parse_json_lines(output), RECORDS, strict=True):
        assert len(record["hypotheses"]) == 15
        assert gold_record["title"].lower() in [keyphrase["text"] for keyphrase in record["keyphrases"]]
