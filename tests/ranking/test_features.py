"""The stored key and the value of each feature."""

from math import log

import numpy as np
import pytest

from corrkg_jax import DecodeSettings, Document
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.features import FEATURE_FUNCTIONS, compute_feature
from corrkg_jax.ranking.table import CandidateTable

DOCUMENT = Document("1", "Wind is cheap.", "Wind farms")
CANDIDATES = [
    Candidate("Wind farms", ((0, 10),), votes=4, head_logit=0.0, best_beam_index=0),
    Candidate("Wind", ((0, 4), (11, 15)), votes=1, head_logit=log(3), best_beam_index=2),
    Candidate("wind energy", (), keyword_log_probability=-3.0),
]
MIN_PROBABILITY = 1 / (1 + np.exp(8))
EXPECTED_FEATURES = {
    "constant": [1, 1, 1],
    "vote_share": [0.8, 0.2, 0],
    "log_vote_share": np.log([0.8, 0.2, 0.2]),
    "has_votes": [1, 1, 0],
    "in_best_beam": [1, 0, 0],
    "log_first_beam": np.log([1, 3, 6]),
    "longer_vote_share": [0, 0.8, 0],
    "shorter_vote_share": [0.2, 0, 0.2],
    "in_title": [1, 1, 0],
    "log_count": np.log([2, 3, 1]),
    "first_position": [0, 0, 1],
    "words": [2, 1, 2],
    "one_word": [0, 1, 0],
    "words_in_text": [1, 1, 0.5],
    "head_odds": [0, log(3), -8],
    "head_chance": [0.5, 0.75, MIN_PROBABILITY],
    "log_head_total": [log(1.35 + MIN_PROBABILITY)] * 3,
    "longer_head_chance": [0, 0.5, 0],
    "shorter_head_chance": [0.75, 0, 0.75],
    "words_head_chance": [0.625, 0.75, (0.75 + MIN_PROBABILITY) / 2],
    "is_keyword": [0, 0, 1],
    "keyword_odds": [0, 0, 7],
}


@pytest.mark.parametrize("key", sorted({*EXPECTED_FEATURES, *FEATURE_FUNCTIONS}))
def test_feature_has_expected_values_under_its_stored_key(tiny_model, key):
    table = CandidateTable(Pipeline(tiny_model, DecodeSettings()).preprocess(DOCUMENT), CANDIDATES, beam_count=5)
    np.testing.assert_allclose(compute_feature(table, key), EXPECTED_FEATURES[key])
