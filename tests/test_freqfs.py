"""The public FreqFS functions, against a brute-force count and against `--paper`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from corrkg_jax import DecodeSettings, Document, InputError
from corrkg_jax.freqfs import PhraseMatch, VotedPhrase, VoteThresholds, count_votes, select_keyphrases
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.types import Beam, Keyphrase

SOURCE = "Wind farms shade turbines. A sensor helps."
HYPOTHESES = ["turbine; grid; wind farm; wind farms", "sensors; Wind Farms", "wind farm; sensor; power"]
PHRASES = ["wind", "wind farm", "Wind Farms", "shade", "sensor", "sensors", "grid", "oak", "farm wind"]
PHRASE_LISTS = st.lists(st.lists(st.sampled_from(PHRASES), max_size=6), min_size=1, max_size=30)


def select_by_brute_force(phrase_lists, present_votes, absent_votes):
    """Return the (text, votes, is_present) of Eq. 13 and 14 for `SOURCE`, without any code of the package."""
    stemmer = PorterStemmer()

    def stem_text(text):
        return " ".join(stemmer.stem(word) for word in text.replace(".", " .").split())

    spelling_by_stems = {}
    for phrases in phrase_lists:
        for phrase in phrases:
            spelling_by_stems.setdefault(stem_text(phrase), phrase)
    selected = []
    for stems, spelling in spelling_by_stems.items():
        votes = sum(stems in map(stem_text, phrases) for phrases in phrase_lists)
        is_present = f" {stems} " in f" {stem_text(SOURCE)} "
        if votes >= (present_votes if is_present else absent_votes):
            selected.append((spelling, votes, is_present))
    return sorted(selected, key=lambda item: -item[1])


def summarize_keyphrases(keyphrases):
    return [(phrase.text, phrase.votes, phrase.present) for phrase in keyphrases]


def test_count_votes_counts_each_stem_sequence_once_per_hypothesis():
    assert count_votes(HYPOTHESES, SOURCE) == [
        VotedPhrase("turbine", ((17, 25),), 1, 0),
        VotedPhrase("grid", (), 1, 0),
        VotedPhrase("wind farm", ((0, 10),), 3, 0),
        VotedPhrase("sensors", ((29, 35),), 2, 1),
        VotedPhrase("power", (), 1, 2),
    ]


def test_count_votes_drops_last_phrase_of_truncated_beam():
    beams = [Beam(" a (b); c++;; wind fa", is_truncated=True), Beam(" x; y;", is_truncated=True), Beam(" x; y")]
    actual = [(phrase.text, phrase.votes) for phrase in count_votes(beams, SOURCE)]
    assert actual == [("a (b)", 1), ("c++", 1), ("x", 2), ("y", 2)]


def test_count_votes_uses_custom_separator_and_matcher():
    def match_by_initial(phrase):
        return None if phrase == "oak" else PhraseMatch(phrase[0], phrase, ())

    actual = count_votes(["grid | oak", "gale"], SOURCE, phrase_separator="|", match_phrase=match_by_initial)
    assert actual == [VotedPhrase("grid", (), 2, 0)]


def test_count_votes_pools_windows_without_averaging_title_phrases():
    beams = [Beam("tides; kelp", window_index=0)] * 9 + [Beam("sand", window_index=1)] * 9
    actual = {phrase.text: phrase.votes for phrase in count_votes(beams, Document("1", "Kelp and sand.", "Tides"))}
    assert actual == {"tides": 9, "kelp": 6, "sand": 6}


def test_select_keyphrases_returns_scores_and_spans():
    assert select_keyphrases(iter(HYPOTHESES), SOURCE, present_votes=3, absent_votes=1) == [
        Keyphrase("wind farm", 1.0, 3, True, ((0, 10),)),
        Keyphrase("grid", 1 / 3, 1, False, ()),
        Keyphrase("power", 1 / 3, 1, False, ()),
    ]


def test_select_keyphrases_defaults_to_13_and_2_votes():
    hypotheses = ["power"] + ["grid"] * 2 + ["turbine"] * 12 + ["sensor"] * 13
    assert [phrase.text for phrase in select_keyphrases(hypotheses, SOURCE)] == ["sensor", "grid"]


@pytest.mark.parametrize("hypotheses", [[], [""], [" ; ;"]])
def test_select_keyphrases_returns_empty_list_without_phrases(hypotheses):
    assert select_keyphrases(hypotheses, SOURCE, 1, 1) == []


@given(PHRASE_LISTS, st.integers(1, 8), st.integers(1, 8))
def test_select_keyphrases_equals_brute_force(phrase_lists, present_votes, absent_votes):
    actual = select_keyphrases(map(";".join, phrase_lists), SOURCE, present_votes, absent_votes)
    assert summarize_keyphrases(actual) == select_by_brute_force(phrase_lists, present_votes, absent_votes)


@given(PHRASE_LISTS)
def test_paper_pipeline_equals_brute_force_with_scaled_thresholds(tiny_model, phrase_lists):
    beam_count = len(phrase_lists)
    pipeline = Pipeline(tiny_model, DecodeSettings(paper=True, beams=beam_count))
    actual = pipeline.revote(Document("1", SOURCE), [Beam(";".join(phrases)) for phrases in phrase_lists]).keyphrases
    expected = select_by_brute_force(phrase_lists, 13 * beam_count / 50, 2 * beam_count / 50)
    assert summarize_keyphrases(actual) == expected


@settings(max_examples=25)
@given(st.lists(st.tuples(st.lists(st.sampled_from(PHRASES), max_size=6), st.booleans()), min_size=50, max_size=50))
def test_select_keyphrases_equals_paper_pipeline(tiny_model, beam_specifications):
    beams = [Beam(";".join(phrases), is_truncated) for phrases, is_truncated in beam_specifications]
    document = Document("1", f"{SOURCE}  Caf\u00e9 &amp; wind.", "Oak farm")
    expected = Pipeline(tiny_model, DecodeSettings(paper=True)).revote(document, beams).keyphrases
    assert select_keyphrases(beams, document) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hypotheses": "wind; grid"}, "hypotheses should be a list .* not str"),
        ({"hypotheses": Beam("wind")}, "hypotheses should be a list .* not Beam"),
        ({"hypotheses": None}, "hypotheses should be a list .* not NoneType"),
        ({"hypotheses": ["wind", ["grid"]]}, r"hypotheses\[1\] should be a str or a Beam, not list"),
        ({"source": [SOURCE]}, "source should be a str or a Document, not list"),
        ({"present_votes": 0}, "present_votes should be an integer of at least 1, not 0"),
        ({"absent_votes": 0.5}, "absent_votes should be an integer of at least 1, not 0.5"),
        ({"phrase_separator": ""}, "phrase_separator should be a non-empty str"),
    ],
)
def test_select_keyphrases_rejects_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        select_keyphrases(**{"hypotheses": HYPOTHESES, "source": SOURCE} | arguments)


@pytest.mark.parametrize(
    ("beam_count", "expected_votes"), [(1, (1, 1)), (10, (3, 1)), (26, (7, 2)), (50, (13, 2)), (100, (26, 4))]
)
def test_thresholds_scale_with_beam_count(beam_count, expected_votes):
    assert VoteThresholds().scale_to(beam_count) == VoteThresholds(beam_count, *expected_votes)
