"""Means and standard deviations over runs, and a significance test between two systems."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from corrkg_jax.evaluation.metrics import CUTOFFS, PHRASE_KINDS, Averaging, compute_f1

_SAMPLE_COUNT = 10_000
_SAMPLES_PER_BATCH = 500
_CONFIDENCE_QUANTILES = (0.025, 0.975)
_DIFFERENCE_DECIMALS = 12
"""Differences are rounded so that floating-point error does not turn a tie into a win."""


def _reduce_summaries(summaries: Sequence[Any], reduction: Callable[[Sequence[float]], float]) -> Any:
    """Apply `reduction` to the values of each score in the nested `summaries`."""
    if not isinstance(summaries[0], dict):
        return reduction(summaries)
    keys = (key for key in summaries[0] if key != "documents")
    return {key: _reduce_summaries([summary[key] for summary in summaries], reduction) for key in keys}


def aggregate_runs(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the mean of each score. With several runs, "deviation" has their sample standard deviations."""
    if len(summaries) == 1:
        return dict(summaries[0])
    return _reduce_summaries(summaries, fmean) | {
        "documents": summaries[0]["documents"],
        "runs": len(summaries),
        "deviation": _reduce_summaries(summaries, stdev),
    }


def run_paired_bootstrap(
    system_counts: Sequence[np.ndarray],
    baseline_counts: Sequence[np.ndarray],
    averaging: Averaging = "macro",
    seed: int = 0,
) -> dict[str, Any]:
    """Test the difference in mean F1 over runs, system minus baseline.

    Documents are resampled with replacement, identically for every run. The test measures the variance between
    documents, not between training seeds.

    Args:
        system_counts: The `count_matches` of each of the system's runs.
        baseline_counts: The same for the baseline, on the same documents.
        averaging: As in `compute_precision_recall_f1`.
        seed: For resampling.

    Returns:
        For each kind and F1 metric: the "difference", the bounds "low" and "high" of its 95% confidence interval, and
        the two-sided "p", which is twice the fraction of samples on the less frequent side of zero.
    """

    def compute_differences(weights: np.ndarray) -> np.ndarray:
        system_f1 = np.mean([compute_f1(counts, averaging, weights) for counts in system_counts], axis=0)
        baseline_f1 = np.mean([compute_f1(counts, averaging, weights) for counts in baseline_counts], axis=0)
        return np.round(system_f1 - baseline_f1, _DIFFERENCE_DECIMALS)

    rng = np.random.default_rng(seed)
    document_count = len(system_counts[0])
    probabilities = np.full(document_count, 1 / document_count)
    weight_batches = (
        rng.multinomial(document_count, probabilities, _SAMPLES_PER_BATCH).astype(float)
        for _ in range(_SAMPLE_COUNT // _SAMPLES_PER_BATCH)
    )
    differences = np.concatenate([compute_differences(weights) for weights in weight_batches])
    tail_counts = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    lower_bounds, upper_bounds = np.quantile(differences, _CONFIDENCE_QUANTILES, axis=0)
    test_statistics = {
        "difference": compute_differences(np.ones((1, document_count)))[0],
        "low": lower_bounds,
        "high": upper_bounds,
        "p": np.minimum(1, 2 * (tail_counts + 1) / (_SAMPLE_COUNT + 1)),
    }
    return {
        kind: {
            f"f1@{cutoff}": {name: float(values[kind_index, cutoff_index]) for name, values in test_statistics.items()}
            for cutoff_index, cutoff in enumerate(CUTOFFS)
        }
        for kind_index, kind in enumerate(PHRASE_KINDS)
    }
