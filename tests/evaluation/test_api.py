"""`evaluate_keyphrases`: its scores on cases calculated manually, and its argument checks."""

import json
import re

import pytest
from samples import write_records

from corrkg_jax import Document, InputError, Keyphrase, Prediction, evaluate_keyphrases

SOURCE = "a b c d e f x y z"
DOCUMENTS = [
    Document("first", SOURCE, keyphrases=("a", "b")),
    Document("second", SOURCE, keyphrases=("c", "d", "e", "f")),
    Document("third", SOURCE, keyphrases=()),
]
PHRASE_LISTS = [["a", "x", "y"], ["c"], ["z"]]


def test_scores_match_manual_calculation():
    actual = evaluate_keyphrases(DOCUMENTS, PHRASE_LISTS)["present"]
    assert (actual["f1@5"], actual["f1@m"]) == pytest.approx((0.1739, 0.32), abs=1e-4)
    assert (actual["precision@m"], actual["recall@m"], actual["precision@5"]) == pytest.approx((4 / 9, 1 / 4, 2 / 15))
    assert (actual["gold_count"], actual["predicted_count"]) == pytest.approx((2, 5 / 3))


@pytest.mark.parametrize(
    ("averaging", "expected"), [("macro", 0.32), ("skip-empty", 0.48), ("mean-f1", 0.2667), ("micro", 0.3636)]
)
def test_averaging_modes_match_manual_calculation(averaging, expected):
    scores = evaluate_keyphrases(DOCUMENTS, PHRASE_LISTS, averaging=averaging)
    assert scores["present"]["f1@m"] == pytest.approx(expected, abs=1e-4)


def test_predictions_are_filtered_by_kind_before_cutoff():
    scores = evaluate_keyphrases([Document("1", "a b c d e", keyphrases=("q",))], [list("abcdeq")])
    assert (scores["absent"]["recall@5"], scores["all"]["recall@5"], scores["all"]["recall@m"]) == (1, 0, 1)


@pytest.mark.parametrize(("is_stemmed", "expected"), [(True, 1), (False, 0)])
def test_stemmed_gold_is_not_stemmed_again(is_stemmed, expected):
    scores = evaluate_keyphrases([Document("1", "", keyphrases=("databas",))], [["database"]], stemmed_gold=is_stemmed)
    assert scores["all"]["f1@m"] == expected


@pytest.mark.parametrize(("is_tokenized", "expected"), [(True, 0), (False, 1)])
def test_tokenized_text_is_split_only_at_whitespace(is_tokenized, expected):
    documents = [Document("1", "", keyphrases=("real-time",))]
    assert evaluate_keyphrases(documents, [["real time"]], tokenized=is_tokenized)["all"]["f1@m"] == expected


def test_strings_keyphrases_and_predictions_give_equal_scores():
    keyphrase_lists = [[Keyphrase(text, 1.0, 1, True, ()) for text in texts] for texts in PHRASE_LISTS]
    predictions = map(Prediction, [document.id for document in DOCUMENTS], keyphrase_lists)
    expected = evaluate_keyphrases(DOCUMENTS, PHRASE_LISTS)
    assert evaluate_keyphrases(DOCUMENTS, keyphrase_lists) == expected
    assert evaluate_keyphrases(iter(DOCUMENTS), predictions) == expected


def test_result_equals_command_output(run_cli, tmp_path):
    def write_phrase_lists(file_name, phrase_lists):
        return write_records(tmp_path / file_name, [{"text": SOURCE, "keyphrases": texts} for texts in phrase_lists])

    baseline = [["b"], [], ["q"]]
    _, output, _ = run_cli(
        "evaluate",
        f"--gold={write_phrase_lists('gold.jsonl', [document.keyphrases for document in DOCUMENTS])}",
        f"--predictions={write_phrase_lists('system.jsonl', PHRASE_LISTS)}",
        f"--against={write_phrase_lists('baseline.jsonl', baseline)}",
        "--json",
    )
    assert evaluate_keyphrases(DOCUMENTS, PHRASE_LISTS, against=baseline) == json.loads(output)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"predictions": PHRASE_LISTS[:2]}, "predictions has length 2, but documents has length 3"),
        ({"against": []}, "against has length 0"),
        ({"predictions": "abc"}, "predictions should be a list of phrase lists or Predictions, not str"),
        ({"predictions": {"first": [], "second": [], "third": []}}, "not dict"),
        ({"predictions": [["a"], "c; d", []]}, "predictions[1] should be a list of phrases, not str"),
        ({"predictions": [[("a", 0.5)], [], []]}, "predictions[0][0] should be a str or a Keyphrase, not tuple"),
        ({"predictions": [[], Prediction("third", []), []]}, "has id 'third', but its document has id 'second'"),
        ({"documents": []}, "documents is empty"),
        ({"documents": "gold.jsonl"}, "documents should be a list of Documents, not str"),
        ({"documents": [SOURCE]}, "documents[0] should be a Document"),
        ({"documents": [DOCUMENTS[0], Document("7", SOURCE)]}, "documents[1] (id '7') is unlabelled"),
        ({"documents": [Document("7", SOURCE, keyphrases="a; b")]}, "keyphrases should be a tuple of strings"),
        ({"averaging": "weighted"}, "not 'weighted'"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, expected_message):
    with pytest.raises(InputError, match=re.escape(expected_message)):
        evaluate_keyphrases(**{"documents": DOCUMENTS, "predictions": PHRASE_LISTS} | arguments)
