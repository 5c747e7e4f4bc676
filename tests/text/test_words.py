import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from corrkg_jax import Document
from corrkg_jax.text.matching import PhraseIndex
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.segmentation import segment_documents
from corrkg_jax.text.word_parts import split_word_parts
from corrkg_jax.text.words import find_words, split_words

SCIENTIFIC_NAMES = [
    *("MERS-CoV", "HIV-1", "Vue.js", ".NET", "U.S.", "Ph.D.", "CD25+", "Ca2+", "C++", "C#", "Na+/K+-ATPase", "I/O"),
    *("R&D", "Fe(III)", "SU(2)", "2,4-D", "PM2.5", "5'-UTR", "10^-6", "don't", "IL-1\u03b2", "caf\u00e9"),
    *("\u0433\u0440\u0430\u0444", "\u0939\u093f\u0928\u094d\u0926\u0940"),
]
SINGLE_CHARACTERS = "As}$^\u00b2\u00a9 \n.'-/()"
TEXT_FRAGMENTS = [*SCIENTIFIC_NAMES, "type", "2", "2020", "of", "the", "cells", "\\emph{", *SINGLE_CHARACTERS]


@pytest.mark.parametrize("name", SCIENTIFIC_NAMES)
def test_find_words_keeps_scientific_name_as_one_word(name):
    assert find_words(f"Of ({name}), {name} too") == ["Of", name, name, "too"]
    assert find_words(f"\u00e9 {name}\u0964") == ["\u00e9", name]


def test_find_words_splits_at_unspaced_period_possessive_and_slash():
    assert find_words("cells.The Chad's input/output") == ["cells", "The", "Chad", "input", "output"]


@given(st.lists(st.sampled_from(TEXT_FRAGMENTS)))
@example([f"{fragment} " for fragment in [*TEXT_FRAGMENTS, "e.g", "I'm"]])
def test_tokenization_is_lossless_and_every_word_has_a_mention(fragments):
    normalized = normalize_document(Document("1", "".join(fragments)))
    text = normalized.document.text
    assert "".join(split_words(text)) == text

    words = segment_documents([normalized])
    index = PhraseIndex(split_word_parts(words))
    for start, end, form in zip(words.start.tolist(), words.end.tolist(), index.forms, strict=True):
        assert text[start:end].lower() == form.lower()
        if find_words(form) == [form]:
            assert (start, end) in [mention.span for mention in index.find_mentions(form)]
