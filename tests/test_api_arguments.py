"""Per-call options and invalid arguments, which the generator and the extractor must treat alike."""

import numpy as np
import pytest
from samples import generate_records

from corrkg_jax import InputError, KeyphraseExtractor, KeyphraseGenerator, read_documents

TEXT = "{title}. {abstract}".format(**generate_records(1, seed=5)[0])


@pytest.fixture(params=[pytest.param("generator", marks=pytest.mark.slow), "extractor"])
def predict_keyphrases(request, single_device):
    if request.param == "extractor":
        return KeyphraseExtractor().extract
    model_directory = request.getfixturevalue("span_head_run_directory") / "completed/model"
    return KeyphraseGenerator.from_pretrained(model_directory, fast=True, dtype="float32").generate


def test_call_options_apply_to_one_call_only(predict_keyphrases):
    top_keyphrases = predict_keyphrases(TEXT, top=3)
    assert predict_keyphrases(TEXT, top=np.int64(1)) == top_keyphrases[:1]
    assert predict_keyphrases(TEXT, top=3) == top_keyphrases
    best_text = top_keyphrases[0].text
    assert best_text not in [keyphrase.text for keyphrase in predict_keyphrases(TEXT, exclude=[best_text])]


def test_missing_texts_have_no_keyphrases(predict_keyphrases):
    assert predict_keyphrases([None, float("nan"), np.float32("nan"), ""]) == [[]] * 4
    assert predict_keyphrases(None) == []


def test_invalid_texts_and_call_options_raise_input_error(predict_keyphrases):
    for texts, options, message in [
        (5, {}, "not int"),
        (b"a", {}, "not bytes"),
        ("a", {"top": 0}, "top can't be 0"),
        ("a", {"vocabulary": {"a": "b"}}, "can't be set for one call"),
    ]:
        with pytest.raises(InputError, match=message):
            predict_keyphrases(texts, **options)


def test_integer_file_or_model_name_raises_input_error():
    with pytest.raises(InputError, match="not int"):
        list(read_documents(5))
    with pytest.raises(InputError, match="not int"):
        KeyphraseGenerator.from_pretrained(5)
