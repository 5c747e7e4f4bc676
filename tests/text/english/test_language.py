import pytest

from corrkg_jax.text.english.language import is_non_english


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Die Energiewende ist eine Herausforderung für die Stromnetze.", True),
        ("La transition énergétique est un défi pour les réseaux.", True),
        ("Los parques eólicos reducen las emisiones del sector.", True),
        ("Tuulivoimalat tuottavat sähköä rannikolla kaikkina vuodenaikoina.", True),
        ("Теория графов", True),
        ("深海采矿的影响", True),
        ("basalt", False),
        ("De novo assembly of La Niña rainfall records", False),
        ("Lipopolysaccharide induces cyclooxygenase-2 via NF-\u03baB in macrophages", False),
        ("MIT and UN die casting", False),
    ],
)
def test_is_non_english_classifies_short_texts(text, expected):
    assert is_non_english(text) == expected
