"""Precision, recall and F1 at 5 and at M (section 4.3 of the paper), and the mean phrase counts of its Table 3."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from corrkg_jax.evaluation.protocol import StemmedDocument
from corrkg_jax.text.stemming import NgramIndex

PHRASE_KINDS = ("present", "absent", "all")
CUTOFFS = ("5", "m")
Averaging = Literal["macro", "skip-empty", "mean-f1", "micro"]

# The last axis of `count_matches`.
MATCH_COUNT = 0
PREDICTED_COUNT = 1
GOLD_COUNT = 2

_TOP_K = 5


def count_matches(documents: Sequence[StemmedDocument]) -> np.ndarray:
    """Return [document, kind, cutoff, 3]: the numbers of correct, predicted and gold phrases.

    Predictions are filtered by kind before the cutoff, and the predicted count at cutoff 5 is always 5.
    """
    counts = []
    for source, gold, predicted in documents:
        source_index = NgramIndex(source)
        all_phrases = {*gold, *predicted}
        present_phrases = {phrase for phrase in all_phrases if source_index.find_starts(phrase)}
        for kind_phrases in (present_phrases, all_phrases - present_phrases, all_phrases):
            kind_gold = kind_phrases.intersection(gold)
            is_correct = [phrase in kind_gold for phrase in predicted if phrase in kind_phrases]
            counts.append((sum(is_correct[:_TOP_K]), _TOP_K, len(kind_gold)))
            counts.append((sum(is_correct), len(is_correct), len(kind_gold)))
    return np.array(counts, float).reshape(len(documents), len(PHRASE_KINDS), len(CUTOFFS), 3)


def _divide_safely(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide counts or scores, with 0 / 0 = 0."""
    return numerator / np.where(denominator > 0, denominator, 1)


def _compute_harmonic_mean(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return _divide_safely(2 * precision * recall, precision + recall)


def compute_precision_recall_f1(
    counts: np.ndarray, averaging: Averaging = "macro", weights: np.ndarray | None = None
) -> np.ndarray:
    """Average precision, recall and F1 over documents.

    Args:
        counts: [document, ..., 3], as from `count_matches`.
        averaging: "macro" is the paper's: F1 is the harmonic mean of mean precision and mean recall, and a document
            without gold phrases scores zero. "skip-empty" omits such documents, "mean-f1" averages each document's
            F1, and "micro" sums the counts first.
        weights: [sample, document], the multiplicity of each document in each bootstrap sample.

    Returns:
        Precision, recall and F1, as [3, ...] or, with `weights`, [3, sample, ...].
    """
    match_counts, predicted_counts, gold_counts = np.moveaxis(counts, -1, 0)

    def sum_over_documents(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=0) if weights is None else np.tensordot(weights, values, 1)

    if averaging == "micro":
        total_matches = sum_over_documents(match_counts)
        precision = _divide_safely(total_matches, sum_over_documents(predicted_counts))
        recall = _divide_safely(total_matches, sum_over_documents(gold_counts))
        return np.stack([precision, recall, _compute_harmonic_mean(precision, recall)])

    is_included = (gold_counts > 0).astype(float) if averaging == "skip-empty" else np.ones_like(gold_counts)
    document_count = sum_over_documents(is_included)
    document_precision = _divide_safely(match_counts, predicted_counts)
    document_recall = _divide_safely(match_counts, gold_counts)
    precision = _divide_safely(sum_over_documents(document_precision), document_count)
    recall = _divide_safely(sum_over_documents(document_recall), document_count)
    if averaging == "mean-f1":
        f1 = sum_over_documents(_compute_harmonic_mean(document_precision, document_recall)) / document_count
    else:
        f1 = _compute_harmonic_mean(precision, recall)
    return np.stack([precision, recall, f1])


def compute_f1(counts: np.ndarray, averaging: Averaging = "macro", weights: np.ndarray | None = None) -> np.ndarray:
    """Return only the F1 of `compute_precision_recall_f1`."""
    return compute_precision_recall_f1(counts, averaging, weights)[2]


def summarize_counts(counts: np.ndarray, averaging: Averaging = "macro") -> dict[str, Any]:
    """Return the scores of one run by kind and metric name, from its `count_matches`."""
    metric_values = compute_precision_recall_f1(counts, averaging)
    mean_counts = counts[:, :, CUTOFFS.index("m")].mean(axis=0)
    summary: dict[str, Any] = {}
    for kind_index, kind in enumerate(PHRASE_KINDS):
        summary[kind] = {
            f"{metric}@{cutoff}": float(metric_values[metric_index, kind_index, cutoff_index])
            for cutoff_index, cutoff in enumerate(CUTOFFS)
            for metric_index, metric in enumerate(("precision", "recall", "f1"))
        }
        summary[kind]["predicted_count"] = float(mean_counts[kind_index, PREDICTED_COUNT])
        summary[kind]["gold_count"] = float(mean_counts[kind_index, GOLD_COUNT])
    return summary | {"documents": len(counts)}
