"""Criteria that choose the present and the absent threshold from a sweep.

`counts` is [document, threshold, kind, cutoff, 3], with thresholds in ascending order. The results are indices.
"""

import numpy as np

from corrkg_jax.evaluation.metrics import GOLD_COUNT, MATCH_COUNT, PHRASE_KINDS, PREDICTED_COUNT, compute_f1

_F1_TOLERANCE = 0.005
"""An F1 within this distance of the maximum is treated as equal to it."""
_MIN_ABSENT_PRECISION = 0.1


def choose_vote_thresholds(counts: np.ndarray) -> tuple[int, int]:
    """For a model without a span head: maximize present F1@M, and then absent F1@M.

    Absent F1@M alone favors many wrong phrases, so the absent threshold must keep the overall F1@M near its maximum.
    """
    present_counts, absent_counts = _select_kind(counts, "present"), _select_kind(counts, "absent")
    present_index = _find_last_argmax(compute_f1(present_counts))
    overall_f1 = compute_f1(present_counts[:, present_index, None] + absent_counts)
    is_feasible = overall_f1 >= overall_f1.max() - _F1_TOLERANCE
    return present_index, _find_last_argmax(np.where(is_feasible, compute_f1(absent_counts), -1))


def choose_head_thresholds(counts: np.ndarray) -> tuple[int, int]:
    """For a model with a span head.

    Among the present thresholds with nearly maximal F1@M, choose the one whose lists are closest in length to the gold
    lists. Maximize absent F1@M subject to a minimum precision, because it favors many wrong phrases.
    """
    present_counts, absent_counts = _select_kind(counts, "present"), _select_kind(counts, "absent")
    present_f1 = compute_f1(present_counts)
    mean_gold_length = _select_kind(counts, "all")[:, 0, GOLD_COUNT].mean()
    length_errors = np.abs(present_counts[..., PREDICTED_COUNT].mean(axis=0) - mean_gold_length)
    present_index = int(np.where(present_f1 >= present_f1.max() - _F1_TOLERANCE, length_errors, np.inf).argmin())

    absent_totals = absent_counts.sum(axis=0)
    is_feasible = absent_totals[:, MATCH_COUNT] >= _MIN_ABSENT_PRECISION * absent_totals[:, PREDICTED_COUNT]
    return present_index, _find_last_argmax(np.where(is_feasible, compute_f1(absent_counts), -1))


def _select_kind(counts: np.ndarray, kind: str) -> np.ndarray:
    """Return the counts [document, threshold, 3] of one `kind` of phrase at the cutoff M."""
    return counts[:, :, PHRASE_KINDS.index(kind), -1]


def _find_last_argmax(values: np.ndarray) -> int:
    """Break ties in favor of the strictest threshold."""
    return len(values) - 1 - int(values[::-1].argmax())
