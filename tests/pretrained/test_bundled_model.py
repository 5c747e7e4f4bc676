"""Lower bounds on the accuracy of the bundled model, which detect corrupted weights or broken inference."""

import json

import pytest
from samples import PROJECT_DIRECTORY

from corrkg_jax import read_documents
from corrkg_jax.models.checkpoint.file_names import KEYWORD_CLASSIFIER_FILE
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, resolve_model_directory
from corrkg_jax.models.checkpoint.weights import read_component
from corrkg_jax.models.keyword_classifier import KeywordClassifier
from corrkg_jax.text.matching import PhraseIndex
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.segmentation import segment_documents
from corrkg_jax.text.word_parts import split_word_parts

pytestmark = pytest.mark.slow


def test_fast_decoding_exceeds_min_f1_on_example_data(run_cli, bart_base_directory, single_device, tmp_path):
    """The example data is model-labelled and easy, so this score is not a benchmark."""
    gold_path = PROJECT_DIRECTORY / "examples/train.jsonl"
    predictions_path = tmp_path / "predictions.jsonl"
    run_cli("decode", gold_path, "--fast", "--output", predictions_path)
    _, stdout, _ = run_cli("evaluate", "--gold", gold_path, "--predictions", predictions_path)
    assert json.loads(stdout)["present"]["f1@m"] > 0.74


def test_keyword_classifier_exceeds_min_precision_on_absent_keywords(shared_directory):
    classifier = KeywordClassifier(read_component(resolve_model_directory(DEFAULT_MODEL) / KEYWORD_CLASSIFIER_FILE))
    is_correct = []
    for document in read_documents(shared_directory / "data/valid/sciences_valid.jsonl.gz"):
        words = segment_documents([normalize_document(document)])
        index = PhraseIndex(split_word_parts(words))
        (keyword_scores,) = classifier.score_keywords(words)
        absent_keywords = (keyword for keyword in keyword_scores if not index.find_mentions(keyword))
        top_keyword = next(absent_keywords, "")
        is_correct.append(make_phrase_key(top_keyword) in map(make_phrase_key, document.keyphrases))
    assert sum(is_correct) / len(is_correct) > 0.06
