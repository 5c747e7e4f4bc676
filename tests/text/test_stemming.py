import pytest

from corrkg_jax import Document
from corrkg_jax.text.stemming import StemIndex, stem_phrase


@pytest.mark.parametrize(
    ("text", "phrase", "expected_spans"),
    [
        ("Café wind farms. Wind farms hum.", "wind farms", ((5, 15), (17, 27))),
        ("Cost of living rose.", "cost living", ()),
        ("neural nets", "neural net", ((0, 11),)),
        ("Real-time systems", "real time system", ((0, 17),)),
        ("In the wind. Farms hum.", "wind farms", ()),
        ("cartography", "art", ()),
        ("C++ and C#", "c++", ((0, 3),)),
        ("cafe\u0301 noise", "café noise", ((0, 11),)),
        ("Parkinson\u2019s disease", "parkinson's disease", ((0, 19),)),
        ("Теория графов", "теория", ((0, 6),)),
    ],
)
def test_find_spans_matches_contiguous_stems(text, phrase, expected_spans):
    assert StemIndex(text).find_spans(stem_phrase(phrase)) == expected_spans


def test_find_spans_does_not_cross_title_boundary():
    document = Document("1", "Farms and wind farms", "Wind")
    index = StemIndex(document.text, len(document.title))
    assert index.find_spans(stem_phrase("wind farm")) == ((15, 25),)
