"""Comparisons with transformers, shared by the tests of the tiny models and of bart-base."""

import numpy as np
import pytest
from record_references import load_transformers_model, run_transformers_forward, sample_logit_columns
from samples import SOURCES, TARGETS
from tiny_models import RECORDED_DIRECTORY, encode_text, run_forward_pass

TEXT_WITH_SPECIAL_TOKENS = "a </s> b <mask> c<pad>; <s>"


def assert_matches_recording(bundle, recording_name):
    expected = np.load(RECORDED_DIRECTORY / "forward.npz")
    source_ids, target_ids = encode_text(bundle, SOURCES[0]), encode_text(bundle, TARGETS[0])
    np.testing.assert_array_equal(source_ids, expected[f"{recording_name}/source"])
    np.testing.assert_array_equal(target_ids, expected[f"{recording_name}/target"])
    logits, cross_attention = run_forward_pass(bundle, source_ids, target_ids)
    np.testing.assert_allclose(sample_logit_columns(logits), expected[f"{recording_name}/logits"], atol=1e-3)
    np.testing.assert_allclose(cross_attention.mean(axis=0), expected[f"{recording_name}/attention"], atol=1e-4)


def assert_matches_transformers(bundle, saved_directory):
    """Compare `bundle` with what transformers loads from `saved_directory`. Skip the test without PyTorch."""
    pytest.importorskip("peft")
    reference_model, reference_tokenizer = load_transformers_model(str(saved_directory))
    for source, target in zip(SOURCES, TARGETS, strict=True):
        expected = run_transformers_forward(reference_model, reference_tokenizer, source, target)
        logits, cross_attention = run_forward_pass(bundle, encode_text(bundle, source), encode_text(bundle, target))
        np.testing.assert_allclose(logits, expected["logits"], atol=1e-3)
        np.testing.assert_allclose(cross_attention, expected["attention"], atol=1e-3)
