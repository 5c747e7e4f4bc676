"""Beam search with bart-base and a trained adapter, against transformers' recorded beams."""

from collections import Counter

import pytest
from samples import parse_json_lines

from corrkg_jax import KeyphraseGenerator

pytestmark = pytest.mark.slow


def test_reference_adapter_beams_match_transformers(shared_directory, bart_base_directory, single_device):
    cases = parse_json_lines((shared_directory / "cases/beams.jsonl").read_text())
    adapter_directory = shared_directory / "models/reference-adapter"
    generator = KeyphraseGenerator.from_pretrained(adapter_directory, paper=True, dtype="float32")
    for case, prediction in zip(cases, generator.predict(case["text"] for case in cases), strict=True):
        shared_hypotheses = Counter(prediction.hypotheses) & Counter(case["hypotheses"])
        assert shared_hypotheses.total() >= 48
