"""The criteria for the absent threshold. Counts are (matches, predicted phrases, gold phrases)."""

import numpy as np

from corrkg_jax.calibration.thresholds import choose_head_thresholds, choose_vote_thresholds

PRESENT, ABSENT = 0, 1


def test_vote_absent_threshold_may_not_reduce_overall_f1():
    """Threshold 0 finds the absent phrase in one of ten documents, and predicts eight phrases in each."""
    counts = np.zeros((10, 2, 3, 2, 3))
    counts[:, :, PRESENT] = 3, 4, 4
    counts[:, 0, ABSENT] = 0, 8, 1
    counts[:, 1, ABSENT] = 0, 0, 1
    counts[0, 0, ABSENT] = 1, 8, 1
    assert choose_vote_thresholds(counts)[ABSENT] == 1
    counts[:, 0, ABSENT] = 1, 2, 1
    assert choose_vote_thresholds(counts)[ABSENT] == 0


def test_head_absent_threshold_requires_minimum_precision():
    """Threshold 0 has the highest F1, but a precision of only 9%."""
    counts = np.zeros((1, 3, 3, 2, 3), int)
    counts[0, :, ABSENT, -1] = [[9, 100, 100], [5, 40, 100], [1, 2, 100]]
    assert choose_head_thresholds(counts)[ABSENT] == 1
