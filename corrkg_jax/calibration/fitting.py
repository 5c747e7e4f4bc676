"""Fitting, threshold sweeps and cross-validation, for both kinds of ranker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from corrkg_jax.calibration.regression import fit_feature_weights
from corrkg_jax.calibration.samples import CalibrationSample
from corrkg_jax.evaluation.metrics import compute_f1, summarize_counts
from corrkg_jax.freqfs import VoteThresholds
from corrkg_jax.ranking.config import LogisticModel, LogisticModels
from corrkg_jax.ranking.rankers import LogisticRanker, Ranker, VoteRanker

FOLD_COUNT = 5
_FOLD_SEED = 0

RankerT = TypeVar("RankerT", bound=Ranker)
Samples = Sequence[CalibrationSample]
ThresholdCriterion = Callable[[np.ndarray], tuple[int, int]]
"""A function of `calibration.thresholds`."""


class ThresholdSweep(NamedTuple):
    """F1 as a function of the threshold.

    Attributes:
        axis_label: The unit of the thresholds.
        thresholds: In ascending order.
        f1: [threshold, kind, cutoff].
        chosen_thresholds: Those for present and for absent phrases.
        unselected_f1: The F1 [kind, cutoff] of all the phrases that the model proposed.
    """

    axis_label: str
    thresholds: Sequence[float]
    f1: np.ndarray
    chosen_thresholds: tuple[float, float]
    unselected_f1: np.ndarray


@dataclass(frozen=True)
class CalibrationMethod(Generic[RankerT]):
    """A family of rankers, and the procedure that fits one.

    Attributes:
        fit_scores: Fits the scoring function to samples, and returns a constructor that takes the present and the
            absent threshold.
        thresholds: The values to try, in ascending order.
        choose_thresholds: The criterion that picks two of them.
        axis_label: The unit of the thresholds.
    """

    fit_scores: Callable[[Samples], Callable[[Any, Any], RankerT]]
    thresholds: Sequence[float]
    choose_thresholds: ThresholdCriterion
    axis_label: str

    def fit(self, samples: Samples) -> tuple[RankerT, ThresholdSweep]:
        """Return the ranker fitted to `samples`, and the sweep from which its thresholds were chosen."""
        create_ranker = self.fit_scores(samples)
        rankers = [create_ranker(threshold, threshold) for threshold in self.thresholds]
        counts = np.stack([sample.sweep_thresholds(rankers) for sample in samples])
        present_index, absent_index = self.choose_thresholds(counts)
        chosen = self.thresholds[present_index], self.thresholds[absent_index]
        unselected_f1 = compute_f1(np.stack([sample.evaluate_all_proposed() for sample in samples]))
        sweep = ThresholdSweep(self.axis_label, self.thresholds, compute_f1(counts), chosen, unselected_f1)
        return create_ranker(*chosen), sweep

    def cross_validate(self, samples: Samples) -> dict[str, Any]:
        """Return the scores of `samples`, each evaluated with a ranker that was fitted without its fold."""
        folds = np.random.default_rng(_FOLD_SEED).permutation(len(samples)) % FOLD_COUNT
        fold_rankers = [self.fit(list(compress(samples, folds != fold)))[0] for fold in range(FOLD_COUNT)]
        return evaluate_rankers(samples, [fold_rankers[fold] for fold in folds])


def evaluate_rankers(samples: Samples, rankers: Sequence[Ranker]) -> dict[str, Any]:
    """Return the scores of `corrkg evaluate`, with each of `samples` ranked by the corresponding one of `rankers`."""
    counts = [sample.evaluate_ranker(ranker) for sample, ranker in zip(samples, rankers, strict=True)]
    return summarize_counts(np.stack(counts))


def build_vote_method(beam_count: int, criterion: ThresholdCriterion) -> CalibrationMethod[VoteRanker]:
    """Return the method that tries every vote threshold up to `beam_count`. It has no weights to fit."""

    def create_ranker(present_votes: int, absent_votes: int) -> VoteRanker:
        return VoteRanker(VoteThresholds(beam_count, present_votes, absent_votes))

    return CalibrationMethod(lambda _: create_ranker, range(1, beam_count + 1), criterion, "Minimum votes")


def build_logistic_method(
    present_prior: Mapping[str, float],
    absent_prior: Mapping[str, float],
    ridge: float,
    thresholds: Sequence[float],
    criterion: ThresholdCriterion,
    is_relative: bool = False,
) -> CalibrationMethod[LogisticRanker]:
    """Return the method that fits the features in the priors. `is_relative` applies to the present threshold."""

    def fit_scores(samples: Samples) -> Callable[[float, float], LogisticRanker]:
        present_weights = fit_feature_weights(samples, True, present_prior, ridge)
        absent_weights = fit_feature_weights(samples, False, absent_prior, ridge)

        def create_ranker(present_threshold: float, absent_threshold: float) -> LogisticRanker:
            present_model = LogisticModel(present_weights, present_threshold, is_relative)
            return LogisticRanker(LogisticModels(present_model, LogisticModel(absent_weights, absent_threshold)))

        return create_ranker

    return CalibrationMethod(fit_scores, thresholds, criterion, "Score threshold")
