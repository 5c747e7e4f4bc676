"""`corrkg calibrate` on saved model outputs whose optimal selection is known."""

import json

import numpy as np
import pytest
from samples import parse_json_lines, write_records
from tiny_models import write_adapter

WORDS = ["wind", "basalt", "coral", "maize", "fjord", "quartz", "tide", "soil", "oak", "reef", "dune", "lava"]
DOCUMENT_COUNT = 60
BEAM_COUNT = 50


def write_gold_and_hypotheses(directory, is_gold_in_title):
    """Five of each text's ten words are gold: those in the title, or else those with at least 30 votes."""
    generator = np.random.default_rng(0)
    gold_records, saved_records = [], []
    for index in range(DOCUMENT_COUNT):
        words = generator.permutation(WORDS)[:10].tolist()
        vote_counts = generator.integers(5, 45, 10) if is_gold_in_title else [30, 32, 35, 40, 45, 29, 25, 20, 15, 14]
        title, body = (words[:5], words[5:]) if is_gold_in_title else ([], generator.permutation(words))
        gold_records.append(
            {"id": index, "title": ", ".join(title), "abstract": ", ".join(body), "keyphrases": words[:5]}
        )
        hypotheses = [
            "; ".join(word for word, votes in zip(words, vote_counts, strict=True) if beam_index < votes)
            for beam_index in range(BEAM_COUNT)
        ]
        saved_records.append({"id": index, "keyphrases": [], "hypotheses": hypotheses})
    return write_records(directory / "gold.jsonl", gold_records), write_records(
        directory / "saved.jsonl", saved_records
    )


@pytest.mark.slow
@pytest.mark.parametrize(("is_gold_in_title", "expected_method"), [(False, "thresholds"), (True, "logistic")])
def test_calibrate_stores_the_better_method_and_decode_uses_it(
    run_cli, tiny_model_directory, tmp_path, is_gold_in_title, expected_method
):
    gold_path, saved_path = write_gold_and_hypotheses(tmp_path, is_gold_in_title)
    model_directory = write_adapter(tmp_path / "adapter", tiny_model_directory)
    output_directory = tmp_path / "calibrated"
    arguments = "--gold", gold_path, "--model", model_directory, "--reuse", saved_path, "--output", output_directory
    report = json.loads(run_cli("calibrate", *arguments)[1])
    assert report["kept"] == expected_method
    assert report["before"]["present"]["f1@m"] < 0.7
    assert report[expected_method]["present"]["f1@m"] > 0.97
    if not is_gold_in_title:
        assert report["present_votes"] == 30
    assert (output_directory / "thresholds.png").read_bytes().startswith(b"\x89PNG")
    assert "never overwritten" in run_cli("calibrate", *arguments)[2]

    records = parse_json_lines(run_cli("decode", gold_path, "--model", output_directory, "--reuse", saved_path)[1])
    for record, document in zip(records, parse_json_lines(gold_path.read_text()), strict=True):
        assert {phrase["text"] for phrase in record["keyphrases"]} == set(document["keyphrases"])
        for phrase in record["keyphrases"]:
            if is_gold_in_title:
                assert 0.5 < phrase["score"] <= 1
            else:
                assert phrase["score"] == phrase["votes"] / BEAM_COUNT


@pytest.fixture
def decode_with_feature(run_cli, tiny_model_directory, tmp_path):
    """Run `decode` with a stored ranker that gives one feature the weight 2."""

    def run_decode(feature_key):
        gold_path, saved_path = write_gold_and_hypotheses(tmp_path, is_gold_in_title=True)
        model_directory = write_adapter(tmp_path / "adapter", tiny_model_directory)
        regression = {"weights": {feature_key: 2}, "cut": 0.6}
        selection = {"ranking": {"present": regression, "absent": regression}}
        (model_directory / "corrkg.json").write_text(json.dumps({"format_version": 1, "selection": selection}))
        return run_cli("decode", gold_path, "--model", model_directory, "--reuse", saved_path)

    return run_decode


def test_stored_ranker_uses_only_its_own_features(decode_with_feature):
    first_record = parse_json_lines(decode_with_feature("in_title")[1])[0]
    expected_score = round(1 / (1 + np.exp(-2)), 4)
    assert [phrase["score"] for phrase in first_record["keyphrases"]] == [expected_score] * 5


def test_stored_ranker_with_unknown_feature_is_rejected(decode_with_feature):
    exit_status, _, error_output = decode_with_feature("a_later_feature")
    assert exit_status == 2
    assert "a_later_feature" in error_output
    assert "Upgrade" in error_output
