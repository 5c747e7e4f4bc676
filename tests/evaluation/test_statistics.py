import numpy as np
import pytest
from scipy import stats

from corrkg_jax.evaluation.metrics import count_matches
from corrkg_jax.evaluation.protocol import stem_document
from corrkg_jax.evaluation.statistics import run_paired_bootstrap

DOCUMENT_COUNT = 600


def build_counts(correct_mask):
    """Return the counts of documents with one gold and one predicted phrase. Their F1 is the mean of `correct_mask`."""
    return count_matches([stem_document("a b", ["a"], ["a" if is_correct else "b"]) for is_correct in correct_mask])


def test_paired_bootstrap_agrees_with_paired_t_test():
    rng = np.random.default_rng(0)
    system_mask = rng.random(DOCUMENT_COUNT) < 0.5
    baseline_mask = np.where(rng.random(DOCUMENT_COUNT) < 0.3, rng.random(DOCUMENT_COUNT) < 0.33, system_mask)
    expected = stats.ttest_rel(system_mask.astype(int), baseline_mask.astype(int))
    assert 0.005 < expected.pvalue < 0.5

    actual = run_paired_bootstrap([build_counts(system_mask)], [build_counts(baseline_mask)])["present"]["f1@m"]
    assert actual["difference"] == pytest.approx(system_mask.mean() - baseline_mask.mean())
    assert actual["p"] == pytest.approx(expected.pvalue, rel=0.3)
    assert (actual["low"], actual["high"]) == pytest.approx(tuple(expected.confidence_interval()), abs=0.004)


def test_paired_bootstrap_gives_p_value_one_for_identical_systems():
    counts = build_counts(np.random.default_rng(0).random(DOCUMENT_COUNT) < 0.5)
    assert run_paired_bootstrap([counts], [counts])["present"]["f1@m"]["p"] == 1
