import pytest

from corrkg_jax import Document
from corrkg_jax.text.english.tagging import tag_words
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.segmentation import segment_documents


@pytest.mark.parametrize(
    ("text", "stop_words", "expected_nouns"),
    [
        ("We study glaciers.", (), ["glaciers"]),
        ("The study of glaciers ended.", (), ["study", "glaciers"]),
        ("The study of glaciers ended.", ("study",), ["glaciers"]),
        ("We measured glacier melt in Peru.", (), ["glacier", "melt", "Peru"]),
    ],
)
def test_tag_words_identifies_nouns_from_context(text, stop_words, expected_nouns):
    words = segment_documents([normalize_document(Document("1", text))])
    is_noun = tag_words(words, stop_words).is_noun
    actual = [text[start:end] for start, end in zip(words.start[is_noun], words.end[is_noun], strict=True)]
    assert actual == expected_nouns
