"""The removal of modifiers and incomplete phrases that the span head scores highly."""

import pytest


def test_modifiers_are_dropped_and_prefix_is_replaced_by_its_completion(select_by_head):
    logits = dict.fromkeys(["Ferritic", "martensitic", "high-precision", "extreme learning", "deep learning"], 0.0)
    logits |= {"extreme learning machine": -0.5, "deep learning model": -0.5, "casting": -0.2}
    actual = select_by_head(logits, keywords=["deep learning"], top=3)
    assert set(actual) == {"extreme learning machine", "deep learning", "casting"}


@pytest.mark.parametrize(
    ("phrase", "text", "is_selected"),
    [
        ("optimal", "Optimal routes need optimal depots, and ours is optimal.", False),
        ("nanofluidic", "Ions cross nanofluidic channels in nanofluidic devices.", False),
        ("surface acoustic", "We etch surface acoustic (SA) sensors.", False),
        (
            "fibre concrete",
            "Fibre concrete (FC) beams bend, as fibre concrete slabs do. We cast the fibre concrete.",
            True,
        ),
        ("narrative", "Narrative forms and narrative voices shape the narrative.", True),
        ("furfural", "Straw yields furfural. The furfural yield is low.", True),
        ("arsenic", "Arsenic levels in wells rose with arsenic mining.", True),
    ],
)
def test_phrase_ending_in_an_attributive_adjective_is_dropped(select_by_head, phrase, text, is_selected):
    actual = select_by_head({phrase: 0}, [phrase], text=text)
    assert (phrase in map(str.lower, actual)) == is_selected


def test_terms_are_ranked_by_logit_and_a_modifier_in_a_name_is_dropped(select_by_head):
    vocabulary = {"Fairs": "Fairs", "casting": "Foundries", "steel": "Steel", "Poland": "Poland"}
    logits = {"casting": 0, "Fair Work Act": 0, "steels": -1}
    assert select_by_head(logits, vocabulary=vocabulary, vocabulary_only=True) == ["Foundries", "Steel", "Poland"]
