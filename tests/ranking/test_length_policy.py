"""The padding of the output list with phrases below their threshold."""

import pytest


def test_short_list_is_padded_to_three_present_phrases(select_by_votes):
    hypotheses = ["dock workers"] * 30 + ["strike"] * 6 + ["pay"] * 3 + ["port"] * 2
    actual = select_by_votes("Dock workers strike at the port over pay.", hypotheses)
    assert actual == ["Dock workers", "strike", "pay"]


def test_recurring_title_phrase_needs_a_third_of_the_votes(select_by_votes):
    text = "Tides, dunes and kelp\nTides and kelp move sand, shells, crabs and boats."
    hypotheses = ["sand; shells; crabs"] * 20 + ["tides; dunes; boats"] * 5 + ["kelp"] * 4
    assert select_by_votes(text, hypotheses) == ["sand", "shells", "crabs", "Tides"]
    assert select_by_votes(text, hypotheses, present_votes=13) == ["sand", "shells", "crabs"]
    assert select_by_votes(text, hypotheses, paper=True, present_only=True) == ["sand", "shells", "crabs"]


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ({"steels": -3, "casting": -3.5, "Poland": -4.35, "behaviour": -7}, ["steels", "casting", "Poland"]),
        ({"steels": -3, "casting": -3.5, "Poland": -5}, ["steels", "casting"]),
        ({"steels": 0, "casting": -6}, ["steels"]),
    ],
)
def test_head_list_is_padded_only_near_the_relative_threshold(select_by_head, logits, expected):
    assert select_by_head(logits) == expected
