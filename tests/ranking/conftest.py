"""Fixtures that run the pipeline on handwritten beams and scores, without running a model."""

from dataclasses import replace

import pytest

from corrkg_jax import DecodeSettings, Document
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.types import Beam, Evidence

STEEL_TEXT = (
    "Ferritic and martensitic steels from Poland allow high-precision casting. Under the Fair Work Act, an extreme "
    "learning machine and a deep learning model judge the behaviour of steels by magnetic resonance imaging."
)


@pytest.fixture(scope="session")
def steel_text():
    return STEEL_TEXT


@pytest.fixture(scope="session")
def filler_sentence():
    """Function words that make a text long enough for absent phrases."""
    return " It is as it was, and so it will be for all of us."


@pytest.fixture(scope="session")
def predict_keyphrases(tiny_model):
    """Return the keyphrases that a model without a span head selects from `hypotheses`."""

    def run_pipeline(text, hypotheses, metadata=None, **options):
        pipeline = Pipeline(replace(tiny_model, metadata=metadata or ModelMetadata()), DecodeSettings(**options))
        return pipeline.revote(Document("1", text), list(map(Beam, hypotheses))).keyphrases

    return run_pipeline


@pytest.fixture(scope="session")
def select_by_votes(predict_keyphrases):
    """Like `predict_keyphrases`, but return only the texts."""

    def select_texts(*arguments, **options):
        return [phrase.text for phrase in predict_keyphrases(*arguments, **options)]

    return select_texts


@pytest.fixture(scope="session")
def select_by_head(tiny_model):
    """Return the texts that a model with a span head selects, given its `logits`, `keywords` and one beam."""

    def select_texts(logits, keywords=(), hypothesis="", text=STEEL_TEXT, **options):
        pipeline = Pipeline(replace(tiny_model, has_span_head=True), DecodeSettings(beams=1, **options))
        evidence = Evidence(logits, dict.fromkeys(keywords, -1.0))
        prediction = pipeline.revote(Document("1", text), [Beam(hypothesis)], evidence)
        return [phrase.text for phrase in prediction.keyphrases]

    return select_texts
