"""The controlled vocabulary, excluded phrases and stop words, in the generator and in the extractors."""

import pytest

from corrkg_jax import InputError, KeyphraseExtractor

CARDIAC_TEXT = "A novel heart attack test finds cardiac arrest in a novel."
CARDIAC_HYPOTHESES = ["novel heart attack; heart attacks; cardiac arrest; test; triage"]


@pytest.fixture(params=["generator", "paper", "tfidf", "textrank"])
def select_mentions(request, predict_keyphrases):
    """Return the mentions of each selected phrase. The generator has one beam, and looks up any other term."""

    def run_method(text, hypothesis="", **options):
        if request.param in ("tfidf", "textrank"):
            keyphrases = next(KeyphraseExtractor(request.param, **options).predict([text])).keyphrases
        else:
            is_paper = request.param == "paper"
            keyphrases = predict_keyphrases(text, [hypothesis], beams=1, present_only=True, paper=is_paper, **options)
        return {phrase.text: [text[start:end] for start, end in phrase.spans] for phrase in keyphrases}

    return run_method


@pytest.mark.parametrize(
    ("term", "text", "expected_mentions"),
    [
        ("Communism", "Communication in communities.", []),
        ("Universities", "One university, and the universe.", ["university"]),
        ("Universities", "The universe.", []),
        ("Economics", "Economic growth.", []),
        ("AIDS", "Hearing aids, foreign aid and AIDS.", ["AIDS"]),
        ("aid", "HIV/AIDS needs aid.", ["aid"]),
        ("WHO", "Those who ask the WHO.", ["WHO"]),
        ("CO2", "CO2-induced loss of Co2+.", ["CO2"]),
        ("SARS", "SARS-CoV-2 is not SARS.", ["SARS"]),
        ("smoker", "A non-smoker.", []),
        ("Greenland", "Greenland's ice.", ["Greenland"]),
        ("Alzheimer's", "Early Alzheimer's is mild.", ["Alzheimer's"]),
        ("poly(lactic acid)", "Cups of poly(lactic acid) rot.", ["poly(lactic acid)"]),
        ("therapist", "The rapist fled.", []),
        ("don't know responses", "We drop don't know responses.", ["don't know responses"]),
        ("We're Here campaign", "The We're Here campaign ended.", ["We're Here campaign"]),
        ("vitamin A", "The vitamin a child needs is vitamin A.", ["vitamin A"]),
        ("diabetes", "Adults with type 2 diabetes.", ["diabetes"]),
        ("in vitro", "Grown in vitro.", ["in vitro"]),
        (
            "right to a fair and public trial",
            "The right to a fair and public trial.",
            ["right to a fair and public trial"],
        ),
        ("on-line learning", "Online learning, or on line learning.", ["Online learning", "on line learning"]),
        ("wind farm", "In the wind. Farms hum.", []),
        ("CLIMATE CHANGE", "Climate change bites.", ["Climate change"]),
        ("wind", "THE WIND OVER THE WATER", ["WIND"]),
        ("birdsong", "See https://example.org/birdsong today.", []),
        ("\u91c7\u77ff", "\u6df1\u6d77\u91c7\u77ff\u7684\u5f71\u54cd", ["\u91c7\u77ff"]),
    ],
)
def test_term_has_exactly_the_expected_mentions(select_mentions, term, text, expected_mentions):
    hypothesis = "communication; universe; universities; aids"
    actual = select_mentions(text, hypothesis, vocabulary={term: "Heading"}, vocabulary_only=True)
    assert actual == ({"Heading": expected_mentions} if expected_mentions else {})


def test_synonyms_are_merged_and_other_phrases_remain(select_mentions):
    vocabulary = {"heart attack": "MI", "cardiac arrest": "MI"}
    actual = select_mentions("A heart attack, or cardiac arrest, needs triage.", "triage", vocabulary=vocabulary)
    assert actual["MI"] == ["heart attack", "cardiac arrest"]
    assert any("triage" in phrase for phrase in actual)


def test_term_nested_in_another_phrase_is_selected(select_mentions):
    actual = select_mentions("Vitamin A deficiency.", "vitamin A deficiency", vocabulary={"vitamin A": "Retinol"})
    assert "Retinol" in actual


def test_exclude_does_not_match_other_words_with_the_same_stem(select_mentions):
    text, hypothesis = "Organs, organization, NASA, AIDS, mining.", "organs; NASA; AIDS; mining"
    actual = select_mentions(text, hypothesis, exclude=["organ", "nasa", "aid", "mine"])
    assert set(map(str.lower, actual)) - {"organization"} == {"aids", "mining"}


def test_corpus_terms_merge_synonyms():
    texts = ["A heart attack.", "Cardiac arrest, a heart attack.", "Cardiac arrests in vitro.", "Basalt."]
    vocabulary = {"heart attack": "MI", "cardiac arrest": "MI", "basalt": "Rock"}
    (term,) = KeyphraseExtractor(vocabulary=vocabulary, vocabulary_only=True).terms(texts)
    assert (term.text, term.count, term.documents) == ("MI", 4, 3)


def test_stop_words_and_excluded_phrases_are_removed(select_by_votes, filler_sentence):
    text = CARDIAC_TEXT + filler_sentence
    actual = select_by_votes(text, CARDIAC_HYPOTHESES, beams=1, stop_words=["Novel"], exclude=["tests"])
    assert actual == ["heart attack", "cardiac arrest", "triage"]


def test_vocabulary_file_restricts_output_to_preferred_forms(predict_keyphrases, filler_sentence, tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("Our thesaurus\n\nID;Preferred Form;Term\n1;MI;heart attack\n2;MI;Cardiac arrests\n3;;Triage\n")
    text = CARDIAC_TEXT + filler_sentence
    actual = predict_keyphrases(text, CARDIAC_HYPOTHESES, beams=1, vocabulary=path, vocabulary_only=True)
    assert [(phrase.text, phrase.spans) for phrase in actual] == [("MI", ((8, 20), (32, 46))), ("Triage", ())]


def test_vocabulary_mapping_replaces_terms_with_preferred_forms(select_by_votes, filler_sentence):
    actual = select_by_votes(CARDIAC_TEXT + filler_sentence, ["test; triage"], beams=1, vocabulary={"test": "assay"})
    assert actual == ["assay", "triage"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b\na,c\n", "two preferred forms"), ("a,b,c\n", "more than two"), ("term\n", "no terms")],
)
def test_invalid_vocabulary_file_is_rejected(select_by_votes, tmp_path, content, message):
    path = tmp_path / "terms.csv"
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        select_by_votes(CARDIAC_TEXT, CARDIAC_HYPOTHESES, vocabulary=path)
