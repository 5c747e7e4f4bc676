from corrkg_jax import Document
from corrkg_jax.training.data.short_texts import add_short_texts

SENTENCES = ["Tides rise.", "Blades turn.", "Cables hum.", "Lamps glow."]
DOCUMENTS = [Document(str(index), " ".join(SENTENCES), f"Site {index}", ("tides",)) for index in range(400)]


def test_fraction_of_documents_gets_a_labelled_part():
    augmented = list(add_short_texts(DOCUMENTS, 0.25))
    assert [document for document in augmented if document.title] == DOCUMENTS
    parts = [document for document in augmented if not document.title]
    assert 70 < len(parts) < 130
    assert {part.keyphrases for part in parts} == {("tides",)}
    assert all(part.abstract in DOCUMENTS[int(part.id)].text for part in parts)
    assert {part.abstract.count(".") for part in parts} == {0, 1, 2, 3, 4}


def test_part_does_not_depend_on_the_other_documents():
    assert list(add_short_texts(DOCUMENTS, 1))[-2:] == list(add_short_texts(DOCUMENTS[-1:], 1))
