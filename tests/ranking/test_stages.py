"""The choice of the ranker, the search and the selection variant."""

from dataclasses import replace

import pytest

from corrkg_jax import DecodeSettings, InputError
from corrkg_jax.freqfs import VoteThresholds
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.ranking.config import LogisticModel, LogisticModels
from corrkg_jax.ranking.rankers import LogisticRanker, VoteRanker
from corrkg_jax.ranking.stages import build_stages

SOURCE = "Wind farms shade turbines. A sensor helps."
HYPOTHESES = ["turbine; grid; wind farm; wind farms", "sensors; Wind Farms", "wind farm; sensor; power"]
STORED_REGRESSION = {"weights": {"vote_share": 2}, "cut": 0.6}


def test_paper_sorts_by_votes_with_ties_in_beam_order(predict_keyphrases):
    actual = [(phrase.text, phrase.votes) for phrase in predict_keyphrases(SOURCE, HYPOTHESES, paper=True, beams=3)]
    assert actual == [("wind farm", 3), ("sensors", 2), ("turbine", 1), ("grid", 1), ("power", 1)]


def test_union_keeps_beam_order_with_scores_and_spans(predict_keyphrases):
    turbine, grid, wind_farm, *_ = predict_keyphrases(SOURCE, HYPOTHESES, paper=True, beams=4, selection="union")
    assert (wind_farm.score, wind_farm.present, wind_farm.spans) == (0.75, True, ((0, 10),))
    assert turbine.spans == ((17, 25),)
    assert (grid.present, grid.spans) == (False, ())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["sensor", "grid"]),
        ({"top": 3}, ["sensor", "turbine", "grid"]),
        ({"selection": "unsorted"}, ["grid", "sensor"]),
        ({"selection": "unfiltered"}, ["sensor", "turbine", "grid", "power"]),
        ({"selection": "union"}, ["power", "grid", "turbine", "sensor"]),
        ({"present_votes": 12, "absent_votes": 3}, ["sensor", "turbine"]),
        ({"present_only": True, "top": 3}, ["sensor", "turbine"]),
    ],
)
def test_paper_variants_ignore_stored_thresholds(select_by_votes, options, expected):
    hypotheses = ["power"] + ["grid"] * 2 + ["turbine"] * 12 + ["sensor"] * 13
    metadata = ModelMetadata(selection={"absent_votes": 8})
    assert select_by_votes(SOURCE, hypotheses, metadata, paper=True, **options) == expected


def test_stored_thresholds_and_label_words_apply_by_default(select_by_votes, filler_sentence):
    text, hypotheses = SOURCE + filler_sentence, ["wind; ldar"] * 9 + ["grid"] * 7
    assert select_by_votes(text, hypotheses) == ["Wind", "grid"]
    metadata = ModelMetadata(selection={"absent_votes": 8}, label_words=["ldar"])
    assert select_by_votes(text, hypotheses, metadata) == ["Wind", "ldar"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, LogisticRanker(LogisticModels(LogisticModel(**STORED_REGRESSION), LogisticModel(**STORED_REGRESSION)))),
        ({"beams": 10}, VoteRanker(VoteThresholds(10, 4, 1))),
        ({"absent_votes": 7}, VoteRanker(VoteThresholds(50, 20, 7))),
        ({"paper": True}, VoteRanker(VoteThresholds(50, 13, 2))),
    ],
)
def test_stored_regression_is_used_only_with_its_fitted_settings(tiny_model, options, expected):
    selection = {"present_votes": 20, "ranking": {"present": STORED_REGRESSION, "absent": STORED_REGRESSION}}
    model = replace(tiny_model, metadata=ModelMetadata(selection=selection))
    assert build_stages(model, DecodeSettings(**options)).ranker == expected


@pytest.mark.parametrize(
    ("options", "expected_beam_count", "expected_ranker_type"),
    [
        ({}, 5, LogisticRanker),
        ({"fast": True}, 0, LogisticRanker),
        ({"fast": True, "beams": 8}, 8, LogisticRanker),
        ({"selection": "freqfs"}, 50, VoteRanker),
    ],
)
def test_span_head_determines_search_and_ranker(tiny_model, options, expected_beam_count, expected_ranker_type):
    stages = build_stages(replace(tiny_model, has_span_head=True), DecodeSettings(**options))
    assert stages.search_config.beam_count == expected_beam_count
    assert isinstance(stages.ranker, expected_ranker_type)


def test_invalid_stored_threshold_is_reported(tiny_model):
    model = replace(tiny_model, metadata=ModelMetadata(selection={"present_votes": 0}))
    with pytest.raises(InputError, match=r"corrkg\.json can't be used\. present_votes should be"):
        build_stages(model, DecodeSettings())
