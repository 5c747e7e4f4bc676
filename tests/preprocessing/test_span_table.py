"""Spans are enumerated on the text, and map to the tokens of any tokenizer."""

import numpy as np
import pytest
import tiny_models
from hypothesis import given
from hypothesis import strategies as st

from corrkg_jax import Document
from corrkg_jax.models import Tokenizer
from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX, SPAN_KIND
from corrkg_jax.preprocessing.document import find_window_phrases, preprocess_with_windows
from corrkg_jax.preprocessing.span_table import align_spans, pack_spans
from corrkg_jax.preprocessing.windows import encode_source
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.phrase_keys import make_phrase_key

WORDS = ["Café", "oak-based", "ink", "of", "wind farms", "SARS-CoV-2", "the", "hum.", "Tides.", "\n\n", "ink,"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)


def decode_spans(tokenizer, window, table):
    return tokenizer.decode(
        [window.token_ids[first : last + 1].tolist() for first, last in table[:, [FIRST_TOKEN, LAST_TOKEN]]]
    )


def align_single_window(tokenizer, document):
    preprocessed = preprocess_with_windows(document, tokenizer, TextFormat(), 100)
    (window,) = preprocessed.windows
    return window, align_spans(preprocessed.phrase_spans, window).table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Caf\u00e9 noise, in bars", "Caf\u00e9|Caf\u00e9 noise|noise|bars"),
        ("the cost of rent", "cost|cost of rent|rent"),
        ("type 2 diabetes and SARS-CoV-2", "type 2 diabetes|type 2 diabetes and SARS-CoV-2|SARS-CoV-2"),
        ("oak-based ink", "oak|oak-based|oak-based ink|based|based ink|ink"),
        ("ink is on the table", "ink|table"),
        ("of the 12", ""),
    ],
)
def test_spans_start_and_end_with_content_words_and_split_no_entity(tiny_model, text, expected):
    normalized = normalize_document(Document("1", text))
    window = encode_source(normalized.document, tiny_model.tokenizer, TextFormat(), 100)
    table = align_spans(find_window_phrases(normalized, window), window).table
    assert "|".join(decode_spans(tiny_model.tokenizer, window, table)) == expected


def test_span_kind_encodes_word_count_first_sentence_and_word_split(tiny_model):
    window, table = align_single_window(tiny_model.tokenizer, Document("1", "Oak-based ink.", "Wind farms"))
    actual = dict(zip(decode_spans(tiny_model.tokenizer, window, table), table[:, SPAN_KIND].tolist(), strict=True))
    assert actual["Wind"] == 2
    assert actual["Wind farms"] == 4 + 2
    assert actual["ink"] == 0
    assert actual["based ink"] == 4 + 1


def test_bart_and_bert_get_the_same_spans(tiny_model, tmp_path):
    document = Document("1", "We model wind farm wakes.\n\nFarms hum.", "Wind farms")
    texts_by_tokenizer = []
    for tokenizer in (tiny_model.tokenizer, Tokenizer.from_pretrained(tiny_models.write_bert(tmp_path / "bert"))):
        window, table = align_single_window(tokenizer, document)
        starts = window.token_offsets[table[:, FIRST_TOKEN] - 1, 0]
        ends = window.token_offsets[table[:, LAST_TOKEN] - 1, 1]
        texts_by_tokenizer.append([document.text[start:end] for start, end in zip(starts, ends, strict=True)])
    bart_texts, bert_texts = texts_by_tokenizer
    assert "wind farm wakes" in bart_texts
    assert bert_texts == bart_texts


@given(title=st.sampled_from(["", "Wind farms", "Café ink."]), abstract=TEXTS)
def test_tokens_of_each_span_decode_to_its_phrase_in_every_window(tiny_model, title, abstract):
    preprocessed = preprocess_with_windows(Document("1", abstract, title), tiny_model.tokenizer, TextFormat(), 64)
    for window in preprocessed.windows:
        table, _, first_spans = align_spans(preprocessed.phrase_spans, window)
        expected = preprocessed.phrase_spans.list_keys(first_spans[table[:, PHRASE_INDEX]])
        assert list(map(make_phrase_key, decode_spans(tiny_model.tokenizer, window, table))) == expected


def test_truncated_source_has_only_the_spans_of_its_tokens(tiny_model):
    normalized = normalize_document(Document("1", "Wind farms hum.", "Oak"))
    window = encode_source(normalized.document, tiny_model.tokenizer, TextFormat(), len("Oak. Wind") + 2)
    table = align_spans(find_window_phrases(normalized, window), window).table
    assert decode_spans(tiny_model.tokenizer, window, table) == ["Oak", "Wind"]


def test_pack_spans_offsets_tokens_and_phrases_within_a_row():
    table = np.array([[1, 2, 7, 0, 1], [3, 3, 0, 1, 0]])
    actual = pack_spans([table, table[:1]], row_indices=[1, 1], column_offsets=[0, 10], row_count=2, capacity=4)
    padding = [0, 0, 0, -1, 0]
    assert actual.tolist() == [[padding] * 4, [*table.tolist(), [11, 12, 7, 2, 1], padding]]
