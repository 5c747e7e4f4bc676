"""`corrkg decode`, `calibrate` and `explain` with a model that has a span head."""

import csv
import json
import shutil
from collections import Counter

import pytest
from safetensors.numpy import load_file, save_file
from samples import generate_records, parse_json_lines, write_records

from corrkg_jax.inference import runners
from corrkg_jax.models import ModelBundle

pytestmark = pytest.mark.slow

RECORDS = generate_records(24, seed=1)


@pytest.fixture
def data_path(tmp_path):
    return write_records(tmp_path / "data.jsonl", RECORDS)


@pytest.fixture
def run_command(run_cli, span_head_run_directory, single_device):
    """Run a command with the span head model. Its decoder is untrained, so searches are limited to 4 tokens."""
    model_directory = span_head_run_directory / "completed/model"
    options = "--model", model_directory, "--dtype=float32", "--max-new-tokens=4", "--batch-size=4"
    return lambda command, *arguments: run_cli(command, *options, *arguments)


@pytest.fixture
def decode_records(run_command):
    return lambda *arguments: parse_json_lines(run_command("decode", *arguments)[1])


def list_phrases(record):
    return [(keyphrase["text"], keyphrase["present"]) for keyphrase in record["keyphrases"]]


def test_decode_fast_skips_search_and_outputs_probabilities(decode_records, data_path, monkeypatch):
    monkeypatch.setattr(runners, "DecoderRunner", None)
    for record, gold_record in zip(decode_records(data_path, "--fast"), RECORDS, strict=True):
        word, topic = gold_record["keyphrases"]
        assert set(list_phrases(record)) == {(word.lower(), True), (topic, False)}
        for keyphrase in record["keyphrases"]:
            assert keyphrase["votes"] == 0
            assert 0.1 < keyphrase["score"] <= 1


@pytest.mark.parametrize(
    ("options", "beam_count", "is_ranked_by_head"),
    [
        ([], 5, True),
        (["--fast"], 15, True),
        (["--fast", "--beams=5"], 5, True),
        (["--selection=freqfs"], 50, False),
        (["--present-votes=20"], 50, False),
        (["--paper"], 50, False),
    ],
)
def test_decode_options_determine_beam_count_and_ranker(decode_records, options, beam_count, is_ranked_by_head):
    (record,) = decode_records("--text=Coral. We saw the coral.", "--hypotheses", *options)
    assert len(record["hypotheses"]) == beam_count
    assert ("evidence" in record) == is_ranked_by_head
    for keyphrase in record["keyphrases"]:
        assert (keyphrase["score"] != keyphrase["votes"] / beam_count) == is_ranked_by_head


def test_decode_reuse_loads_weights_only_without_evidence(
    run_command, decode_records, data_path, tmp_path, monkeypatch
):
    saved_path = tmp_path / "saved.jsonl"
    run_command("decode", data_path, "--hypotheses", "--output", saved_path)
    expected = parse_json_lines(saved_path.read_text())
    beams_only_path = write_records(tmp_path / "beams.jsonl", [record | {"evidence": None} for record in expected])

    actual = decode_records(data_path, "--reuse", beams_only_path)
    assert list(map(list_phrases, actual)) == list(map(list_phrases, expected))

    monkeypatch.setattr(ModelBundle, "load", None)
    assert decode_records(data_path, "--reuse", saved_path, "--hypotheses") == expected
    assert "Give --beams 5" in run_command("decode", data_path, "--reuse", saved_path, "--selection=union")[2]


@pytest.mark.parametrize("input_name", ["data.jsonl", "data.csv"])
def test_decode_writes_suggestions_to_column_that_evaluate_reads(run_command, run_cli, data_path, tmp_path, input_name):
    with (tmp_path / "data.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "title", "abstract"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(RECORDS)
    output_path = tmp_path / "predictions.csv"

    run_command("decode", tmp_path / input_name, "--fast", "--output", output_path)

    first_row = next(csv.DictReader(output_path.read_text("utf-8-sig").splitlines()))
    word, topic = RECORDS[0]["keyphrases"]
    assert (first_row.get("found_keyphrases") or first_row["keyphrases"]) == word.lower()
    assert first_row["suggested_keyphrases"] == topic
    scores = json.loads(run_cli("evaluate", "--gold", data_path, "--predictions", output_path, "--json")[1])
    assert scores["present"]["f1@m"] == 1
    assert scores["absent"]["f1@m"] == 1


def test_calibrate_on_present_labels_suppresses_absent_phrases(run_command, decode_records, tmp_path):
    present_only_records = [record | {"keyphrases": record["keyphrases"][:1]} for record in RECORDS]
    gold_path, model_directory = write_records(tmp_path / "gold.jsonl", present_only_records), tmp_path / "calibrated"

    report = json.loads(run_command("calibrate", "--gold", gold_path, "--output", model_directory)[1])

    assert report["before"]["all"]["f1@m"] < 0.7
    assert report["logistic"]["all"]["f1@m"] == 1
    expected = [[(record["title"].lower(), True)] for record in RECORDS]
    for options in ([], ["--fast"]):
        records = decode_records(gold_path, "--model", model_directory, *options)
        assert [list_phrases(record) for record in records] == expected


def test_explain_shows_score_head_probability_and_votes(run_command, decode_records, tmp_path):
    text = f"{RECORDS[0]['title']}. {RECORDS[0]['abstract']}"
    (record,) = decode_records("--text", text)

    assert run_command("explain", "--text", text, "--output", tmp_path / "page.html")[0] == 0

    page = (tmp_path / "page.html").read_text()
    assert "span head" in page
    assert f"<td>{record['keyphrases'][0]['score']:.2f}</td>" in page
    assert "<td>0/5</td>" in page


@pytest.mark.parametrize(("format_version", "expected_message"), [("2", "Upgrade"), ("1", "does not match")])
def test_decode_names_unusable_span_head_file(
    run_command, span_head_run_directory, tmp_path, format_version, expected_message
):
    model_directory = shutil.copytree(span_head_run_directory / "completed/model", tmp_path / "model")
    head_path = model_directory / "span_head.safetensors"
    incomplete_weights = dict(list(load_file(head_path).items())[1:])
    save_file(incomplete_weights, head_path, {"format_version": format_version})

    status, _, messages = run_command("decode", "--text=Coral.", "--model", model_directory)

    assert status == 2
    assert expected_message in messages
    assert "span_head.safetensors" in messages


def test_decode_corpus_sums_document_scores_by_term(run_command, decode_records, data_path, tmp_path):
    top_keyphrases = [record["keyphrases"][0] for record in decode_records(data_path, "--fast", "--present-only")]
    title_counts = Counter(record["title"].lower() for record in RECORDS)
    output_path = tmp_path / "terms.jsonl"

    assert run_command("decode", data_path, "--fast", "--corpus", "--top=3", "--output", output_path)[0] == 0

    terms = parse_json_lines(output_path.read_text())
    assert [term["documents"] for term in terms] == [count for _, count in title_counts.most_common(3)]
    for term in terms:
        assert term["documents"] == title_counts[term["text"]]
        assert term["count"] == 2 * term["documents"]
        expected_score = sum(keyphrase["score"] for keyphrase in top_keyphrases if keyphrase["text"] == term["text"])
        assert term["score"] == pytest.approx(expected_score)
