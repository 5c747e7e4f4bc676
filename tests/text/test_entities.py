import pytest

from corrkg_jax import Document
from corrkg_jax.text.matching import PhraseIndex
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.segmentation import segment_documents
from corrkg_jax.text.word_parts import split_word_parts


@pytest.mark.parametrize(
    ("text", "expected_entities"),
    [
        ("Adults with type 1 diabetes lack vitamin D and B cells.", ["type 1 diabetes", "vitamin D", "B cells"]),
        ("Vitamin A Deficiency In Children", ["Vitamin A"]),
        ("Building A Better Trap", []),
        ("In this paper I argue that a vitamin a day helps.", []),
        ("We gave patients 20 tablets in May 2020, and in Peru 25 farms had 3 wells.", []),
        ("Firms adopt Industry 4.0, ISO 14001 and Windows 11.", ["Industry 4.0", "ISO 14001", "Windows 11"]),
        ("The Agenda 2030 goals: what Agenda 2030 asks.", ["Agenda 2030", "Agenda 2030"]),
        ("Both C. elegans and Graves' disease reached St. Louis.", ["C. elegans", "Graves' disease", "St. Louis"]),
        ("The 'Big Sciences' model and the students' test.", []),
        ("The rate of return is the effect of time.", ["rate of return"]),
        ("A non-smoker had post-COVID pre-eclampsia.", ["non-smoker", "pre-eclampsia"]),
    ],
)
def test_segmentation_links_words_into_entities(text, expected_entities):
    words = segment_documents([normalize_document(Document("1", text))])
    assert [
        text[start:end] for start, end in PhraseIndex(split_word_parts(words)).find_entity_spans()
    ] == expected_entities
