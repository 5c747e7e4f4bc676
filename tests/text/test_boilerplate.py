import pytest

from corrkg_jax import Document
from corrkg_jax.text.boilerplate import find_boilerplate_spans
from corrkg_jax.text.normalization.normalize import normalize_document


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Code is at https://example.org/peat and in print.", ["https://example.org/peat"]),
        ("Peat burns (Anon and Other, 2018).", ["Anon and Other, 2018"]),
        ("Peat burns, as Fig. 2a shows.", ["Fig. 2a"]),
        ("Background: Peat burns. Results: It smolders.", ["Background", "Results"]),
        ("Rats got 5 mg for 3 days.", ["5 mg", "3 days"]),
        ("Growth fell (p < 0.05).", ["p "]),
    ],
)
def test_find_boilerplate_spans_detects_each_category(text, expected):
    assert [text[start:end] for start, end in find_boilerplate_spans(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "Copyright law shapes open access. Creative Commons licences let authors keep their rights.",
        "We surveyed (a) 10 clinics, (b) 50 nurses and (c) 2000 patients in Peru.",
        "The PeatMap\u00a9 tool maps bogs. This article is about Design: a history.",
        "Design. The Paris Agreement (2015) and 5G networks help 30-day mortality in type 1 T cells.",
    ],
)
def test_text_resembling_boilerplate_is_neither_removed_nor_ignored(text):
    assert normalize_document(Document("1", text)).document.text == text
    assert list(find_boilerplate_spans(text)) == []
