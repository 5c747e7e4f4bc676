"""The features and thresholds that are calibrated for a model with a span head, and for one without."""

from dataclasses import replace
from typing import Any, NamedTuple

from corrkg_jax.calibration.fitting import (
    CalibrationMethod,
    Samples,
    ThresholdSweep,
    build_logistic_method,
    build_vote_method,
    evaluate_rankers,
)
from corrkg_jax.calibration.thresholds import choose_head_thresholds, choose_vote_thresholds
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.ranking.config import LogisticModels, RankerConfig
from corrkg_jax.ranking.rankers import LogisticRanker

# fmt: off
_VOTE_MODEL_FEATURES = (
    "constant", "vote_share", "log_vote_share", "in_best_beam", "log_first_beam", "in_title", "log_count",
    "first_position", "one_word", "words", "longer_vote_share", "shorter_vote_share",
)
_VOTE_MODEL_THRESHOLDS = (
    0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.8,
)
_VOTE_MODEL_RIDGE = 1

_HEAD_SHARED_FEATURES = ("constant", "is_keyword", "keyword_odds", "one_word", "words", "shorter_head_chance")
_HEAD_PRESENT_FEATURES = (
    *_HEAD_SHARED_FEATURES, "head_odds", "head_chance", "log_head_total", "longer_head_chance", "log_count", "in_title",
)
_HEAD_ABSENT_FEATURES = (*_HEAD_SHARED_FEATURES, "words_in_text", "words_head_chance")
_HEAD_SEARCH_FEATURES = ("vote_share", "has_votes")
# The low values are dense, because absent F1@M falls steeply there.
_HEAD_THRESHOLDS = (
    0.03, 0.04, 0.045, 0.05, 0.055, 0.06, 0.065, 0.07, 0.08, 0.09, 0.1, 0.15, 0.2, 0.25,
    0.3, 0.325, 0.35, 0.375, 0.4, 0.45, 0.5, 0.6, 0.8,
)
_HEAD_RIDGE = 5
# fmt: on


class CalibrationResult(NamedTuple):
    """The outcome of calibration.

    Attributes:
        ranker_config: Fitted on all the documents.
        selected_method: "thresholds" or "logistic".
        scores: The scores "before" calibration, and the cross-validated scores of each method.
        sweep: The F1 of each threshold.
    """

    ranker_config: RankerConfig
    selected_method: str
    scores: dict[str, dict[str, Any]]
    sweep: ThresholdSweep

    @property
    def report(self) -> dict[str, Any]:
        """The JSON summary that `corrkg calibrate` prints."""
        thresholds = {name: getattr(self.ranker_config, name) for name in ("beams", "present_votes", "absent_votes")}
        return {"kept": self.selected_method, **thresholds, **self.scores}


def calibrate_vote_rankers(samples: Samples, pipeline: Pipeline) -> CalibrationResult:
    """Fit vote thresholds and a logistic ranker, and select the one with the higher cross-validated overall F1@M."""
    vote_method = build_vote_method(pipeline.beam_count, choose_vote_thresholds)
    prior = dict.fromkeys(_VOTE_MODEL_FEATURES, 0.0)
    logistic_method = build_logistic_method(
        prior, prior, _VOTE_MODEL_RIDGE, _VOTE_MODEL_THRESHOLDS, choose_vote_thresholds
    )
    vote_ranker, sweep = vote_method.fit(samples)
    scores = {
        "before": evaluate_rankers(samples, [pipeline.ranker] * len(samples)),
        "thresholds": vote_method.cross_validate(samples),
        "logistic": logistic_method.cross_validate(samples),
    }
    selected_method = max(("thresholds", "logistic"), key=lambda name: scores[name]["all"]["f1@m"])
    models = logistic_method.fit(samples)[0].models if selected_method == "logistic" else None
    config = RankerConfig(**vars(vote_ranker.thresholds), ranking=models)
    return CalibrationResult(config, selected_method, scores, sweep)


def calibrate_head_rankers(samples: Samples, unsearched_samples: Samples, pipeline: Pipeline) -> CalibrationResult:
    """Fit the logistic rankers of a model with a span head.

    `unsearched_samples` are the same documents without beams. They are used only if `pipeline` has a search.
    """
    config, has_search = pipeline.ranker_config.head, pipeline.beam_count > 0
    method = _build_head_method(config.searched if has_search else config.unsearched, has_search)
    ranker, sweep = method.fit(samples)
    scores = {
        "before": evaluate_rankers(samples, [pipeline.ranker] * len(samples)),
        "logistic": method.cross_validate(samples),
    }
    if has_search:
        unsearched_ranker, _ = _build_head_method(config.unsearched, has_search=False).fit(unsearched_samples)
        config = replace(config, searched=ranker.models, unsearched=unsearched_ranker.models)
    else:
        config = replace(config, unsearched=ranker.models)
    ranker_config = replace(pipeline.ranker_config, head=replace(config, beams=pipeline.beam_count))
    return CalibrationResult(ranker_config, "logistic", scores, sweep)


def _build_head_method(current_models: LogisticModels, has_search: bool) -> CalibrationMethod[LogisticRanker]:
    """The weights of `current_models` are the prior, so that a few documents change them only a little."""
    search_features = _HEAD_SEARCH_FEATURES if has_search else ()
    present_prior = {
        key: current_models.present.weights.get(key, 0) for key in _HEAD_PRESENT_FEATURES + search_features
    }
    absent_prior = {key: current_models.absent.weights.get(key, 0) for key in _HEAD_ABSENT_FEATURES + search_features}
    return build_logistic_method(
        present_prior, absent_prior, _HEAD_RIDGE, _HEAD_THRESHOLDS, choose_head_thresholds, is_relative=True
    )
