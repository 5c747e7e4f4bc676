"""BERTScore with bert-base-uncased, against the recorded outputs of the bert-score package."""

import json

import pytest
from tiny_models import RECORDED_DIRECTORY

from corrkg_jax import InputError
from corrkg_jax.evaluation.bertscore import BertScorer

pytestmark = pytest.mark.slow


def test_bertscore_matches_recorded_reference(monkeypatch):
    monkeypatch.setattr("corrkg_jax.evaluation.bertscore._TOKENS_PER_BATCH", 512)  # The rest would be padding.
    try:
        scorer = BertScorer()
    except InputError as error:
        pytest.skip(str(error))
    rows = json.loads((RECORDED_DIRECTORY / "bertscore.json").read_text())
    references, candidates, expected = zip(*rows, strict=True)
    (actual,) = scorer.compute_f1(references, [candidates])
    assert actual == pytest.approx(expected, abs=1e-4)
