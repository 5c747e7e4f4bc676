import pytest

from corrkg_jax import Document, KeyphraseExtractor
from corrkg_jax.text.normalization.normalize import normalize_document, normalize_text

# A damaged text, its normalized form, and a repaired phrase with the part of the input that it came from.
CASES = [
    ("a magnetic \ufb01 eld, nano\ufb01 ber", "a magnetic field, nanofiber", "field", "\ufb01 eld"),
    ("the air fl ow rate", "the air flow rate", "flow rate", "fl ow rate"),
    ("G\u00a8odel, na\u00a8\u0131ve Mu\u00a8ller", "Gödel, naïve Müller", "Gödel", "G\u00a8odel"),
    ("(Poincare\u00b4 map) of Amp`ere", "(Poincaré map) of Ampère", "Poincaré map", "Poincare\u00b4 map"),
    ("heat \ufffdux of Crohn\ufffds", "heat flux of Crohn's", "heat flux", "heat \ufffdux"),
    ("the Schr\ufffddinger equation", "the - equation", "equation", "equation"),
    ("cost\ufffdbenefit ratio", "cost benefit ratio", "benefit ratio", "benefit ratio"),
    ("(\u00ce\u00b2-cells) in a caf\u00c3\u00a9, née", "(β-cells) in a café, née", "β-cells", "\u00ce\u00b2-cells"),
    ("<math><msub><mi>TiO</mi><mn>2</mn></msub></math> films", "TiO2 films", "films", "films"),
    ("&lt;i&gt;Zea mays&lt;/i&gt; &amp;amp; rye", "Zea mays & rye", "Zea mays", "Zea mays"),
    ("ObjectiveGout hurts.RESULTSDiet helps.", "Objective: Gout hurts. RESULTS: Diet helps.", "Diet", "Diet"),
    ("ground\n\u00ad\nwater use", "groundwater use", "groundwater", "ground\n\u00ad\nwater"),
    ("Peat burns. \u00d3 2010 Elsevier Ltd. All rights reserved.", "Peat burns.", "Peat", "Peat"),
]
UNDAMAGED_TEXTS = [
    "The sta\ufb00 meeting on Wi-\ufb01 networks and Kirchho\ufb00 equations",
    "Moore\u00b4s law and d\u00b4Alembert",
    "Ação à São Paulo: Ångström, Ä-Ö",
    "ResultSet holds rows. We call it often.",
    "sci-fi films and Sufi poets",
]


@pytest.mark.parametrize(("damaged", "expected", "phrase", "expected_source"), CASES)
def test_damage_is_repaired_and_spans_slice_the_input(damaged, expected, phrase, expected_source):
    normalized = normalize_document(Document("a", damaged))
    assert normalized.document.text == expected
    start = expected.index(phrase)
    assert damaged[slice(*normalized.to_original_span(start, start + len(phrase)))] == expected_source


@pytest.mark.parametrize("text", UNDAMAGED_TEXTS)
def test_undamaged_text_is_only_folded(text):
    assert normalize_text(text) == text.replace("\ufb00", "ff").replace("\ufb01", "fi").replace("\u00b4", "'")


def test_compound_of_function_words_is_a_phrase():
    phrases = KeyphraseExtractor().extract("Well-being of nurses. Night shifts lower well-being.")
    assert "well-being" in [phrase.text for phrase in phrases]
