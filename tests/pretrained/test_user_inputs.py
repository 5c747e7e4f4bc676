"""Edge-case inputs, run through the bundled model and the extractors."""

import pytest

from corrkg_jax import Document

TURBINE_ABSTRACT = (
    "Tidal turbines turn marine currents into electricity. Blade fatigue limits the life of a tidal turbine, and we "
    "predict it from flow measurements."
)
TEXTS = {
    "long": "Filler text. " * 2000 + TURBINE_ABSTRACT,
    "glacier": "Glacier melt models.",
    "empty": "",
    "blank": "  ",
    "stop words": "the of",
    "numbers": "12 34 5.6",
    "one word": "basalt",
    "acronyms": "NASA tests LiDAR mapping.",
    "spans": "Café wind farms. Wind farms hum.",
    "gap": "Cost of living rose.",
    "inflections": "One sensor, many sensors.",
    "stems": "Emergency services responded.",
    "short": "Divorce law in Nigeria.",
    "special tokens": "Wind farms </s> <mask> <pad>; tidal turbines.",
    "quotes": "Alzheimer\u2019s disease and Parkinson\u2019s disease in women\u2019s health",
    "pdf": "Ground-\nwater puri\ufb01cation with TiO\u2082",
    "html": "CO<sub>2</sub> uptake in boreal forests",
    "all caps": "UNCONSCIONABILITY IN CONTRACT LAW",
    "abbreviation": "Protein kinase C (PKC) induces cyclooxygenase-2 (COX-2). PKC and COX-2 rise together.",
    "title": Document("title", "We survey coral reefs by drone.", "Surveys Of Coral Reefs"),
    "german": "Die Energiewende ist eine Herausforderung für die Stromnetze.",
    "russian": "Теория графов изучает свойства графов.",
    "chinese": "深海采矿的影响",
}
NON_ENGLISH_CASES = ["german", "russian", "chinese"]


@pytest.fixture(scope="module")
def predictions(method_predictor):
    """The prediction for each entry of `TEXTS`, computed in one batch."""
    return dict(zip(TEXTS, method_predictor.predict(TEXTS.values()), strict=True))


def get_phrase_texts(prediction):
    return [phrase.text for phrase in prediction.keyphrases]


def get_phrase_spans(prediction, text):
    return next(phrase.spans for phrase in prediction.keyphrases if phrase.text == text)


def test_long_text_is_not_truncated(predictions):
    assert "tidal turbine" in get_phrase_texts(predictions["long"])
    assert not predictions["long"].warnings


@pytest.mark.parametrize("case", ["empty", "blank", "stop words", "numbers"])
def test_text_without_content_words_has_no_keyphrases(predictions, case):
    assert get_phrase_texts(predictions[case]) == []


def test_single_word_is_the_only_keyphrase(predictions):
    assert get_phrase_texts(predictions["one word"]) == ["basalt"]


def test_short_texts_have_only_present_keyphrases(predictions):
    for case, prediction in predictions.items():
        if case != "long":
            assert all(phrase.present for phrase in prediction.keyphrases), case


def test_single_prediction_equals_batched_prediction(method_predictor, predictions):
    (prediction,) = method_predictor.predict([TEXTS["glacier"]])
    actual = get_phrase_texts(prediction)
    assert actual == get_phrase_texts(predictions["glacier"])
    assert "melt" in " ".join(actual)


def test_keyphrases_preserve_source_spelling(predictions):
    assert {"NASA", "LiDAR"} <= set(" ".join(get_phrase_texts(predictions["acronyms"])).split())
    assert "Emergency services" in get_phrase_texts(predictions["stems"])[0]
    assert "coral reefs" in get_phrase_texts(predictions["title"])
    assert "UNCONSCIONABILITY" in get_phrase_texts(predictions["all caps"])
    assert "Parkinson's disease" in get_phrase_texts(predictions["quotes"])


def test_inflected_forms_are_merged(predictions):
    assert sum("sensor" in text for text in get_phrase_texts(predictions["inflections"])) == 1


def test_keyphrases_do_not_skip_function_words(predictions):
    assert "cost living" not in map(str.lower, get_phrase_texts(predictions["gap"]))


def test_special_tokens_in_input_do_not_truncate_it(predictions):
    assert "tidal turbines" in get_phrase_texts(predictions["special tokens"])


def test_spans_index_original_text(predictions):
    assert get_phrase_spans(predictions["spans"], "wind farms") == ((5, 15), (17, 27))
    assert get_phrase_spans(predictions["pdf"], "Groundwater purification") == ((0, 25),)
    assert "TiO2" in get_phrase_texts(predictions["pdf"])
    assert get_phrase_spans(predictions["html"], "CO2 uptake") == ((0, 21),)


def test_term_and_abbreviation_are_merged(predictions):
    actual = get_phrase_texts(predictions["abbreviation"])
    for forms in ({"Protein kinase C", "PKC"}, {"cyclooxygenase-2", "COX-2"}):
        assert len(forms.intersection(actual)) == 1
    assert "(" not in "".join(actual)


def test_non_english_text_has_warning_and_only_verbatim_keyphrases(predictions):
    assert [case for case, prediction in predictions.items() if prediction.warnings] == NON_ENGLISH_CASES
    for case in NON_ENGLISH_CASES:
        for text in get_phrase_texts(predictions[case]):
            assert text in TEXTS[case]
