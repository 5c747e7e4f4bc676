import pickle
import subprocess
import sys

import numpy as np
import pytest
from model_assertions import TEXT_WITH_SPECIAL_TOKENS
from tiny_models import BERT_VOCABULARY, CONFIG, VOCABULARY

from corrkg_jax.models import Tokenizer


@pytest.fixture(params=["tiny_model_directory", "tiny_bert_directory"])
def tokenizer(request):
    return Tokenizer.from_pretrained(request.getfixturevalue(request.param))


def test_bart_special_tokens_in_text_are_encoded_as_characters(tiny_model):
    (encoded,) = tiny_model.tokenizer.encode([TEXT_WITH_SPECIAL_TOKENS])
    assert tiny_model.tokenizer.decode([encoded.token_ids.tolist()]) == [TEXT_WITH_SPECIAL_TOKENS]


def test_bert_special_tokens_are_added_only_at_boundaries(tiny_bert_directory):
    tokenizer = Tokenizer.from_pretrained(tiny_bert_directory)
    (encoded,) = tokenizer.encode(["A [SEP]"])
    actual = [BERT_VOCABULARY[token_id] for token_id in encoded.token_ids]
    assert actual == ["[CLS]", "a", "[", "s", "##e", "##p", "]", "[SEP]"]
    assert tokenizer.mask_token_id == BERT_VOCABULARY.index("[MASK]")


def test_decode_keeps_special_token_separators_except_at_boundaries(tiny_model_directory):
    tokenizer = Tokenizer(tiny_model_directory, CONFIG, separators=("<s>", "<mask>"))
    token_ids = [VOCABULARY.index(token) for token in ("<s>", "a", "<mask>", "b", "</s>")]
    assert tokenizer.decode([token_ids]) == ["a<mask>b"]


@pytest.mark.parametrize(("max_tokens", "expected_characters"), [(None, "Caf-2"), (5, "Caf")])
def test_encode_with_offsets_locates_each_token(tokenizer, max_tokens, expected_characters):
    text = "Caf-2"
    encoded, offsets = tokenizer.encode_with_offsets(text, max_tokens)
    np.testing.assert_equal(encoded, tokenizer.encode([text], max_tokens)[0])
    assert [text[start:end] for start, end in offsets] == list(expected_characters)
    assert encoded.full_length == 7
    assert encoded.is_truncated == (max_tokens is not None)


def test_encode_padded_truncates_and_pads(tokenizer):
    token_ids, mask = tokenizer.encode_padded(["abcdef", ""], max_tokens=4)
    config = tokenizer.config
    assert token_ids[0, -1] == config.eos_token_id
    assert token_ids[1].tolist() == [config.bos_token_id, config.eos_token_id, *[config.pad_token_id] * 2]
    assert mask.tolist() == [[True] * 4, [True, True, False, False]]


def test_encode_rejects_invalid_arguments(tokenizer):
    with pytest.raises(TypeError, match="expected a list of str"):
        tokenizer.encode("one text")
    with pytest.raises(ValueError, match="max_tokens is 1"):
        tokenizer.encode(["one text"], max_tokens=1)


def test_pickling_preserves_tokenizer(tokenizer):
    assert pickle.loads(pickle.dumps(tokenizer)).serialize() == tokenizer.serialize()


def test_tokenizer_and_bundle_load_without_jax(tiny_model_directory):
    program = """
import sys
from corrkg_jax.models import ModelBundle, Tokenizer
ModelBundle.load(sys.argv[1]), Tokenizer.from_pretrained(sys.argv[1])
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tiny_model_directory], check=True)
