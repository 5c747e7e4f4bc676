"""The pipeline's preprocessing stage, and its independence of BART's vocabulary without a search."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrkg_jax import DecodeSettings, Document, InputError
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.ranking import alignment
from corrkg_jax.types import Beam, Evidence


@given(
    st.lists(st.text("abc é", min_size=1, max_size=200).filter(str.strip), min_size=2, max_size=12),
    st.integers(40, 160),
)
def test_windows_fit_the_limit_and_cover_the_body_once(tiny_model, sentences, max_tokens):
    body = " ".join(f"Part {index} {' '.join(sentence.split())}." for index, sentence in enumerate(sentences))
    pipeline = Pipeline(tiny_model, DecodeSettings(max_source_tokens=max_tokens))
    windows = [window.token_ids.tolist() for window in pipeline.preprocess(Document("1", body, "Title")).windows]
    prefix_length = len("Title.") + 1
    assert max(map(len, windows)) <= max_tokens
    assert len(windows) <= 2 + 3 * len(body.encode()) / (max_tokens - 8)
    assert set(tiny_model.tokenizer.decode([token_ids[:prefix_length] for token_ids in windows])) == {"Title."}
    body_token_ids = [token_id for token_ids in windows for token_id in token_ids[prefix_length:]]
    assert tiny_model.tokenizer.decode([body_token_ids]) == [f" {body}"]


def test_long_document_is_split_at_sentences_and_gets_15_phrases_with_the_common_topic_first(tiny_model):
    topics = [f"topic{first_letter}{second_letter}" for first_letter in "abcdef" for second_letter in "bcfg"]
    text = " ".join(f"Tides move {topic} far along the coast, as they do in every single year." for topic in topics)
    pipeline, document = Pipeline(tiny_model, DecodeSettings()), Document("1", text)
    windows = pipeline.preprocess(document).windows
    window_texts = tiny_model.tokenizer.decode([window.token_ids.tolist() for window in windows])
    assert all(window_text.endswith("year.") for window_text in window_texts)
    beams = [
        Beam(f"{topic}; tides" if beam_index < 35 else topic, window_index=window_index)
        for window_index, topic in enumerate(topics)
        for beam_index in range(50)
    ]
    keyphrases = pipeline.revote(document, beams).keyphrases
    assert keyphrases[0].text == "Tides"
    assert len(keyphrases) == 15


def test_pipeline_without_search_does_not_use_bart_vocabulary(tiny_model, monkeypatch):
    for function_name in ("is_single_token", "is_usually_capitalized"):
        monkeypatch.delattr(alignment, function_name)
    pipeline = Pipeline(replace(tiny_model, has_span_head=True), DecodeSettings(fast=True))
    document = Document("1", "We cast steels in a foundry, and we test the strength of each of them for a year.")
    prediction = pipeline.revote(document, (), Evidence({"steels": 0.0}, {"metallurgy": -1.0}))
    assert {phrase.text for phrase in prediction.keyphrases} == {"steels", "metallurgy"}


def test_call_options_override_vote_thresholds_only_without_span_head(tiny_model):
    vote_pipeline = Pipeline(tiny_model, DecodeSettings()).with_call_options({"present_votes": 4})
    assert vote_pipeline.ranker.get_min_votes(is_present=True) == 4
    head_pipeline = Pipeline(replace(tiny_model, has_span_head=True), DecodeSettings())
    with pytest.raises(InputError, match="present_votes can't be set for one call"):
        head_pipeline.with_call_options({"present_votes": 4})
