import pytest
from model_assertions import TEXT_WITH_SPECIAL_TOKENS, assert_matches_recording, assert_matches_transformers

from corrkg_jax.models import ModelBundle, Tokenizer
from corrkg_jax.models.token_frequency import is_single_token, is_usually_capitalized


@pytest.fixture(scope="module")
def tokenizer(bart_base_directory):
    return Tokenizer.from_pretrained(bart_base_directory)


@pytest.mark.slow
def test_forward_pass_matches_recorded_transformers(bart_base_directory):
    assert_matches_recording(ModelBundle.load(bart_base_directory), "bart-base")


@pytest.mark.slow
def test_saved_bundle_matches_transformers(bart_base_directory, tmp_path):
    pytest.importorskip("peft")
    bundle = ModelBundle.load(bart_base_directory)
    bundle.save(tmp_path)
    assert_matches_transformers(bundle, tmp_path)


def test_tokenizer_encodes_special_tokens_as_characters(tokenizer):
    (encoded,) = tokenizer.encode([TEXT_WITH_SPECIAL_TOKENS])
    assert tokenizer.decode([encoded.token_ids.tolist()]) == [TEXT_WITH_SPECIAL_TOKENS]


@pytest.mark.parametrize(("word", "expected"), [("wind", True), ("nasa", True), ("windz", False)])
def test_is_single_token_accepts_any_capitalization(tokenizer, word, expected):
    assert is_single_token(tokenizer, word) == expected


@pytest.mark.parametrize(("word", "expected"), [("wind", False), ("london", True), ("nasa", True), ("windz", False)])
def test_is_usually_capitalized_detects_names(tokenizer, word, expected):
    assert is_usually_capitalized(tokenizer, word) == expected
