"""The pooling of the span head's logits, and their conversion to and from `Evidence`."""

import numpy as np
import pytest

from corrkg_jax import DecodeSettings, Document
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.span_table import align_spans
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.types import Evidence

DEFAULT_LOGIT = -30.0


@pytest.fixture(scope="module")
def preprocess(tiny_model):
    return Pipeline(tiny_model, DecodeSettings()).preprocess


def build_window_logits(document, logits_by_window):
    """Return the input of `from_windows`, with `DEFAULT_LOGIT` for the phrases that `logits_by_window` omits."""
    window_logits = []
    for window, logit_by_text in zip(document.windows, logits_by_window, strict=True):
        logit_by_key = {make_phrase_key(text): logit for text, logit in logit_by_text.items()}
        first_spans = align_spans(document.phrase_spans, window).first_spans
        logits = [logit_by_key.get(key, DEFAULT_LOGIT) for key in document.phrase_spans.list_keys(first_spans)]
        window_logits.append((first_spans, np.array(logits, np.float32)))
    return window_logits


def test_from_windows_sorts_and_rounds_logits_and_ignores_padding(preprocess):
    document = preprocess(Document("1", "Kelp, sand."))
    scores = DocumentScores.from_windows(document, [(np.arange(2), np.array([-1.23456, 2.0, 9.0]))], {"sea": -1.0})
    assert list(scores.to_evidence().spans.items()) == [("sand", 2.0), ("Kelp", -1.235)]
    assert scores.to_evidence().keywords == {"sea": -1.0}


def test_from_windows_pools_probabilities_without_averaging_title_phrases(preprocess):
    first_sentence = (
        "The kelp is there for all of us, as it was and as it will be for as long as we are here to see it."
    )
    document = preprocess(Document("1", f"{first_sentence} {first_sentence.replace('kelp', 'dune')}", "Tides"))
    window_logits = build_window_logits(document, [{"tides": 0.0, "kelp": 0.0}, {}])
    actual = DocumentScores.from_windows(document, window_logits, {}).to_evidence().spans
    assert actual["Tides"] == 0
    # The pooled probability is (max + 2 * mean) / 3 = 1 / 3.
    assert actual["kelp"] == round(np.log(0.5), 3)


def test_from_windows_limits_phrase_counts_and_uses_the_spelling_of_the_scoring_window(preprocess):
    sentences = [" ".join(f"{first}{second}x" for second in "bcdfghjklmnpqrtvwz") for first in "bcd"]
    document = preprocess(Document("1", f"Reefs, {sentences[0]}, reefs. Q {sentences[1]}. Q {sentences[2]}, reef."))
    window_logits = build_window_logits(document, [{"reef": 2 * DEFAULT_LOGIT}, {"reef": 5.0}])
    assert min(len(first_spans) for first_spans, _ in window_logits) > 80
    texts = DocumentScores.from_windows(document, window_logits, {}).texts
    assert texts[0] == "reef"
    assert 80 < len(texts) <= 160
    assert len(DocumentScores.from_windows(document, window_logits[:1], {}).texts) == 80


def test_from_evidence_resolves_phrases_by_key_and_round_trips(preprocess):
    document = preprocess(Document("1", "Wind farms shade a wind farm."))
    evidence = Evidence({"wind farm": 1.5, "basalt": 0.5}, {"energy": -2.0})
    scores = DocumentScores.from_evidence(evidence, document)
    ((key, logit),) = scores.logit_by_key.items()
    assert logit == 1.5
    mentions = document.phrase_index.iterate_mentions(key, *scores.texts)
    assert [mention.span for mention in mentions] == [(0, 10), (19, 28)]
    assert scores.to_evidence() == evidence


def test_phrase_of_an_all_caps_title_keeps_its_logit(select_by_head):
    text = "OFFSHORE WIND FARMS AND THEIR MAINTENANCE\nWe study turbines in the sea."
    actual = select_by_head({"offshore wind farms": 1.0, "turbines": 0.0}, text=text)
    assert actual == ["OFFSHORE WIND FARMS", "turbines"]
