"""The rules for suggesting a phrase that does not occur in the document."""

import pytest


@pytest.mark.parametrize(
    ("text", "hypothesis", "expected"),
    [
        ("Divorce law in Nigeria.", "namibia; nigeria", ["Nigeria"]),
        ("basalt.", "bibliometrics", ["basalt"]),
        ("Der Wind und die Sonne sind für das Netz nicht mit Kosten verbunden. " * 2, "grid; wind", ["Wind"]),
    ],
)
def test_short_or_non_english_text_gets_no_absent_phrase(select_by_votes, text, hypothesis, expected):
    assert select_by_votes(text, [hypothesis], beams=1) == expected


def test_absent_keyword_may_not_contain_a_new_name_or_a_respelling(select_by_head):
    keywords = ["Pakistan", "European Union", "OECD", "MRI", "behavior", "steel industry", "Poland steel"]
    actual = select_by_head({"steels": 0}, keywords, hypothesis="european union; metallurgy; steel casting")
    assert set(actual) == {"steels", "MRI", "steel industry", "Poland steel"}


def test_absent_keyword_must_match_the_case_of_source_words(select_by_head, steel_text):
    miscased_keywords = ["slam", "slam system", "Youtube"]
    assert select_by_head({"steels": 0}, miscased_keywords, text=f"{steel_text} SLAM is on YouTube.") == ["steels"]
    assert "SLAM system" in select_by_head({"steels": 0}, ["SLAM system"], text=f"{steel_text} SLAM helps.")
