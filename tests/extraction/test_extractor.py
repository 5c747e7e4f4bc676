"""`KeyphraseExtractor` with TF-IDF and TextRank, and `corrkg extract`."""

import json
import math
from itertools import combinations

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import parse_json_lines, write_records

from corrkg_jax import InputError, KeyphraseExtractor
from corrkg_jax.text.phrase_keys import make_phrase_key

CORPUS = ["Wind, wind and coral.", "Coral or basalt.", "Coral, maize, maize and winds."]
METHODS = ["tfidf", "textrank"]


def index_scores_by_text(phrases):
    return {phrase.text.lower(): phrase.score for phrase in phrases}


@pytest.fixture
def corpus_path(tmp_path):
    return write_records(tmp_path / "corpus.jsonl", [{"text": text, "keyphrases": ["maize"]} for text in CORPUS])


@pytest.fixture
def extractor_directory(run_cli, corpus_path, tmp_path):
    """An unsmoothed TF-IDF extractor saved by the command, whose predictions are in predictions.csv."""
    directory = tmp_path / "extractor"
    output_options = "--save", directory, "--output", tmp_path / "predictions.csv"
    exit_status, _, _ = run_cli("extract", corpus_path, "--plain", "--top=1", *output_options)
    assert exit_status == 0
    return directory


def test_textbook_tfidf_matches_manual_calculation():
    extractor = KeyphraseExtractor(plain=True, candidates="ngrams")
    first_scores, _, third_scores = map(index_scores_by_text, extractor.extract(CORPUS))
    assert first_scores == pytest.approx({"wind": 2 / 3 * math.log(3 / 2), "coral": 0})
    assert third_scores == pytest.approx({"maize": 2 / 4 * math.log(3), "winds": 1 / 4 * math.log(3 / 2), "coral": 0})
    terms = extractor.terms(CORPUS)
    assert [(term.text, term.count) for term in terms] == [("winds", 3), ("coral", 3)]
    assert terms[0].score == pytest.approx(first_scores["wind"] + third_scores["winds"])


@pytest.mark.parametrize("window", [2, 5])
def test_textbook_textrank_equals_networkx_pagerank_times_node_count(window):
    vocabulary = ["wind", "coral", "maize", "fjord", "oak", "reef", "lava"]
    words = np.random.default_rng(0).choice(vocabulary, 40).tolist()
    graph = networkx.Graph()
    for (left_index, left_word), (right_index, right_word) in combinations(enumerate(words), 2):
        if right_index - left_index < window and left_word != right_word:
            weight = graph.get_edge_data(left_word, right_word, {"weight": 0})["weight"]
            graph.add_edge(left_word, right_word, weight=weight + 1)
    ranks = networkx.pagerank(graph, tol=1e-12, max_iter=500)
    expected = {word: len(vocabulary) * rank for word, rank in ranks.items()}

    extractor = KeyphraseExtractor("textrank", plain=True, candidates="ngrams", window=window)
    _, phrases = extractor.extract([CORPUS[0], ", ".join(words)])
    assert index_scores_by_text(phrases) == pytest.approx(expected, rel=1e-5)


def test_textrank_of_path_graph_matches_manual_calculation():
    """The end nodes have rank a = 0.15 + 0.85 b / 2 and the middle node b = 0.15 + 0.85 * 2 a, so 2 a + b = 3."""
    phrases = KeyphraseExtractor("textrank", plain=True, window=2, candidates="ngrams").extract("wind farm, noise")
    end_rank = 0.21375 / 0.2775
    assert index_scores_by_text(phrases) == pytest.approx({"wind farm": 3 - end_rank, "noise": end_rank}, rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("is_textbook", [False, True])
def test_extract_ranks_single_document(method, is_textbook):
    extractor = KeyphraseExtractor(method, plain=is_textbook)
    (phrase,) = extractor.extract("deep sea mining")
    assert phrase.text == "deep sea mining"
    assert math.isfinite(phrase.score)
    if not is_textbook:
        assert phrase.score > 0
    assert len(extractor.extract(["Coral reef surveys."])) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("is_textbook", [False, True])
def test_empty_input_returns_empty_list(method, is_textbook):
    extractor = KeyphraseExtractor(method, plain=is_textbook)
    assert extractor.extract([]) == []
    assert extractor.terms([""]) == []


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("A novel sensor reads a novel.", {"stop_words": ["NOVEL"], "candidates": "ngrams"}, ["sensor reads"]),
        ("Pumps quickly lift cold water.", {}, ["Pumps", "cold water"]),
        ("Pumps quickly lift.", {"candidates": "ngrams", "plain": True}, ["Pumps quickly lift"]),
        ("Real-time systems, or a real time system.", {}, ["real time system"]),
        ("C++, Pd(OAc)2, TCP/IP and COX-2.", {}, ["C++", "Pd(OAc)2", "TCP/IP", "COX-2"]),
        ("हिन्दी भाषा, naïve café", {}, ["हिन्दी भाषा", "naïve café"]),
        ("Wind, coral, oak.", {"exclude": ["winds"], "vocabulary": {"oak": "Quercus"}}, ["coral", "Quercus"]),
    ],
)
def test_predict_returns_expected_candidates(text, options, expected):
    (prediction,) = KeyphraseExtractor(**options).predict([text])
    assert sorted(phrase.text for phrase in prediction.keyphrases) == sorted(expected)


@given(st.lists(st.text("ab é深-'.,\n\u0301\ufb01<>&1", max_size=40), max_size=4), st.sampled_from(METHODS))
def test_predict_returns_sorted_finite_scores_and_valid_spans(texts, method):
    for text, prediction in zip(texts, KeyphraseExtractor(method).predict(texts), strict=True):
        scores = [phrase.score for phrase in prediction.keyphrases]
        assert scores == sorted(scores, reverse=True)
        assert np.isfinite(scores).all()
        is_already_normalized = text.isascii() and set("\n&<").isdisjoint(text)
        for phrase in prediction.keyphrases:
            assert all(0 <= start < end <= len(text) for start, end in phrase.spans)
            if is_already_normalized:
                span_keys = {make_phrase_key(text[start:end]) for start, end in phrase.spans}
                assert span_keys == {make_phrase_key(phrase.text)}


def test_results_are_independent_of_batch_size(monkeypatch):
    extractor = KeyphraseExtractor()
    expected_phrases, expected_terms = extractor.extract(CORPUS), extractor.terms(CORPUS)
    monkeypatch.setattr("corrkg_jax.extraction.extractor._MAX_BATCH_CHARACTERS", 1)
    assert extractor.extract(CORPUS) == expected_phrases
    assert extractor.terms(CORPUS) == expected_terms


@pytest.mark.parametrize("method", METHODS)
def test_terms_are_shared_specific_and_not_dominated_by_titles(method):
    template = (
        "This paper is an article on {0}. The article finds that {0} and soil erosion harm crops, roads and wells. "
        "Soil erosion is rising."
    )
    abstracts = [template.format(f"zone{letter}") for letter in "abcd"]
    titles = ["Coral reefs", "Coral reefs", "Basalt columns", "Maize yields"]
    term_by_text = {term.text.lower(): term for term in KeyphraseExtractor(method).terms(abstracts + titles)}
    assert next(iter(term_by_text)) == "soil erosion"
    assert term_by_text["soil erosion"].count == 8
    assert term_by_text["coral reefs"].documents == 2
    assert {"paper", "article", "zonea", "basalt columns", "reefs", "soil"}.isdisjoint(term_by_text)


def test_terms_accepts_single_document_corpus():
    assert KeyphraseExtractor().terms(["Deep sea mining."])[0].text == "Deep sea mining"


@pytest.mark.parametrize("method", METHODS)
def test_min_count_filters_phrases_and_terms(method):
    phrase_lists = KeyphraseExtractor(method, min_count=2).extract([CORPUS[0], CORPUS[2]])
    assert [list(index_scores_by_text(phrases)) for phrases in phrase_lists] == [["wind"], ["maize"]]
    terms = KeyphraseExtractor(method, min_count=4, candidates="ngrams").terms([*CORPUS, "Coral."])
    assert [term.text for term in terms] == ["coral"]


@pytest.mark.usefixtures("extractor_directory")
def test_command_output_can_be_evaluated(run_cli, corpus_path, tmp_path):
    _, output, _ = run_cli("evaluate", "--gold", corpus_path, "--predictions", tmp_path / "predictions.csv")
    assert json.loads(output)["present"]["precision@m"] == pytest.approx(1 / 3)


def test_command_applies_saved_statistics_and_settings(run_cli, extractor_directory):
    _, output, _ = run_cli("extract", "--text", "Wind, wind and oak.", "--load", extractor_directory)
    (record,) = parse_json_lines(output)
    actual = [(phrase["text"], phrase["score"]) for phrase in record["keyphrases"]]
    assert actual == [("oak", pytest.approx(math.log(3) / 3))]


def test_command_writes_corpus_term_records(run_cli, corpus_path):
    _, output, _ = run_cli("extract", corpus_path, "--corpus")
    assert list(parse_json_lines(output)[0]) == ["text", "score", "count", "documents"]


def test_command_rejects_override_of_fitted_setting(run_cli, corpus_path, extractor_directory):
    _, _, message = run_cli("extract", corpus_path, "--load", extractor_directory, "--max-words=2")
    assert "max_words = 4" in message


def test_command_does_not_overwrite_saved_extractor(run_cli, corpus_path, extractor_directory):
    _, _, message = run_cli("extract", corpus_path, "--save", extractor_directory)
    assert "never overwritten" in message


def test_command_rejects_small_corpus_for_kl_method(run_cli, corpus_path):
    _, _, message = run_cli("extract", corpus_path, "--method=closed-kl")
    assert "at least 10,000 words" in message


def test_load_rejects_damaged_statistics(extractor_directory):
    (extractor_directory / "statistics.npz").write_text("not a zip archive")
    with pytest.raises(InputError, match="damaged"):
        KeyphraseExtractor.load(extractor_directory)


def test_load_rejects_different_method(extractor_directory):
    with pytest.raises(InputError, match="method = tfidf"):
        KeyphraseExtractor.load(extractor_directory, "textrank")


@pytest.mark.parametrize(
    ("options", "setting_name"),
    [
        (["--window=3"], "window"),
        (["--epochs=5"], "epochs"),
        (["--method=textrank", "--seed=1"], "seed"),
        (["--method=closed-kl", "--window=4"], "window"),
    ],
)
def test_command_rejects_option_unused_by_method(run_cli, options, setting_name):
    exit_status, _, message = run_cli("extract", "--text", "Wind.", *options)
    assert exit_status == 2
    assert f"{setting_name} has no effect" in message
