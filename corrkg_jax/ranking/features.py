"""The features of a candidate table that a logistic ranker can use.

To add a feature, register a function under a new key. A model's corrkg.json stores the keys that its ranker uses, so
a key must never change, and a new feature does not affect stored rankers.
"""

from collections.abc import Callable, Iterable

import numpy as np

from corrkg_jax.ranking.scores import compute_sigmoid
from corrkg_jax.ranking.table import CandidateTable
from corrkg_jax.text.english.lexicon import FUNCTION_WORDS

_MAX_WORD_COUNT = 5
_MIN_HEAD_LOGIT = -8.0
"""Also the logit of a candidate that the span head did not score."""
_MIN_KEYWORD_LOG_PROBABILITY = -10.0
"""Also the log-probability of a candidate that the classifier did not score."""
_HEAD_TOTAL_SMOOTHING = 0.1

FeatureFunction = Callable[[CandidateTable], np.ndarray]
FEATURE_FUNCTIONS: dict[str, FeatureFunction] = {}


def compute_feature(table: CandidateTable, key: str) -> np.ndarray:
    """Return the feature `key` of each candidate, [candidate]."""
    if key not in table.feature_cache:
        table.feature_cache[key] = np.asarray(FEATURE_FUNCTIONS[key](table), float)
    return table.feature_cache[key]


def compute_feature_matrix(table: CandidateTable, keys: Iterable[str]) -> np.ndarray:
    """Return the features `keys` of each candidate, [candidate, key]."""
    return np.array([compute_feature(table, key) for key in keys]).T


def _register_feature(key: str) -> Callable[[FeatureFunction], FeatureFunction]:
    return lambda function: FEATURE_FUNCTIONS.setdefault(key, function)


def _list_best_beam_indices(table: CandidateTable) -> list[int]:
    """A candidate that is in no beam gets the index after the last beam."""
    indices = (candidate.best_beam_index for candidate in table.candidates)
    return [table.beam_count if index is None else index for index in indices]


def _compute_first_offsets(table: CandidateTable) -> np.ndarray:
    """An absent candidate gets the offset of the end of the text."""
    text_length = len(table.document.document.text)
    return np.array([candidate.spans[0][0] if candidate.spans else text_length for candidate in table.candidates])


def _compute_group_maxima(values: np.ndarray, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return the maximum of the non-negative `values` in each group, or 0 for an empty group."""
    maxima = np.zeros(group_count)
    np.maximum.at(maxima, group_indices, values)
    return maxima


def _compute_max_over_superphrases(table: CandidateTable, key: str) -> np.ndarray:
    outer_rows, inner_rows = table.nested_pairs
    return _compute_group_maxima(compute_feature(table, key)[outer_rows], inner_rows, len(table.candidates))


def _compute_max_over_subphrases(table: CandidateTable, key: str) -> np.ndarray:
    outer_rows, inner_rows = table.nested_pairs
    return _compute_group_maxima(compute_feature(table, key)[inner_rows], outer_rows, len(table.candidates))


def _compute_mean_over_words(table: CandidateTable, values: np.ndarray) -> np.ndarray:
    """Average `values`, one for each distinct word of `table.words`, over the words of each candidate."""
    keys, rows = table.words
    return np.bincount(rows, values[keys.indices], len(table.candidates)) / np.maximum(table.word_counts, 1)


@_register_feature("constant")
def _compute_intercept(table: CandidateTable) -> np.ndarray:
    return np.ones(len(table.candidates))


@_register_feature("vote_share")
def _compute_vote_fraction(table: CandidateTable) -> np.ndarray:
    return np.array([candidate.votes for candidate in table.candidates]) / table.beam_count


@_register_feature("log_vote_share")
def _compute_log_vote_fraction(table: CandidateTable) -> np.ndarray:
    return np.log(np.maximum(compute_feature(table, "vote_share"), 1 / table.beam_count))


@_register_feature("has_votes")
def _has_votes(table: CandidateTable) -> np.ndarray:
    return compute_feature(table, "vote_share") > 0


@_register_feature("in_best_beam")
def _is_in_best_beam(table: CandidateTable) -> np.ndarray:
    return np.equal(_list_best_beam_indices(table), 0)


@_register_feature("log_first_beam")
def _compute_log_best_beam_rank(table: CandidateTable) -> np.ndarray:
    return np.log1p(_list_best_beam_indices(table))


@_register_feature("longer_vote_share")
def _compute_superphrase_vote_fraction(table: CandidateTable) -> np.ndarray:
    return _compute_max_over_superphrases(table, "vote_share")


@_register_feature("shorter_vote_share")
def _compute_subphrase_vote_fraction(table: CandidateTable) -> np.ndarray:
    return _compute_max_over_subphrases(table, "vote_share")


@_register_feature("in_title")
def _is_in_title(table: CandidateTable) -> np.ndarray:
    return _compute_first_offsets(table) < len(table.document.document.title)


@_register_feature("log_count")
def _compute_log_occurrence_count(table: CandidateTable) -> np.ndarray:
    return np.log1p([len(candidate.spans) for candidate in table.candidates])


@_register_feature("first_position")
def _compute_relative_first_offset(table: CandidateTable) -> np.ndarray:
    return _compute_first_offsets(table) / max(len(table.document.document.text), 1)


@_register_feature("words")
def _compute_word_count(table: CandidateTable) -> np.ndarray:
    return np.minimum(table.word_counts, _MAX_WORD_COUNT)


@_register_feature("one_word")
def _is_single_word(table: CandidateTable) -> np.ndarray:
    return compute_feature(table, "words") == 1


@_register_feature("words_in_text")
def _compute_present_word_fraction(table: CandidateTable) -> np.ndarray:
    keys, _ = table.words
    source_keys = table.document.phrase_index.word_keys
    return _compute_mean_over_words(table, np.array([key in source_keys for key in keys.unique], float))


@_register_feature("head_odds")
def _compute_head_logit(table: CandidateTable) -> np.ndarray:
    logits = (candidate.head_logit for candidate in table.candidates)
    return np.maximum([_MIN_HEAD_LOGIT if logit is None else logit for logit in logits], _MIN_HEAD_LOGIT)


@_register_feature("head_chance")
def _compute_head_probability(table: CandidateTable) -> np.ndarray:
    return compute_sigmoid(compute_feature(table, "head_odds"))


@_register_feature("log_head_total")
def _compute_log_expected_phrase_count(table: CandidateTable) -> np.ndarray:
    """The same for all rows. A candidate is less likely to be correct if the head scores many others highly."""
    expected_count = compute_feature(table, "head_chance").sum()
    return np.full(len(table.candidates), np.log(expected_count + _HEAD_TOTAL_SMOOTHING))


@_register_feature("longer_head_chance")
def _compute_superphrase_head_probability(table: CandidateTable) -> np.ndarray:
    return _compute_max_over_superphrases(table, "head_chance")


@_register_feature("shorter_head_chance")
def _compute_subphrase_head_probability(table: CandidateTable) -> np.ndarray:
    return _compute_max_over_subphrases(table, "head_chance")


@_register_feature("words_head_chance")
def _compute_mean_word_head_probability(table: CandidateTable) -> np.ndarray:
    """The mean, over a candidate's words, of the highest head probability of any candidate with that word."""
    keys, rows = table.words
    maxima = _compute_group_maxima(compute_feature(table, "head_chance")[rows], keys.indices, len(keys.unique))
    return _compute_mean_over_words(table, maxima * [key not in FUNCTION_WORDS for key in keys.unique])


@_register_feature("is_keyword")
def _has_keyword_score(table: CandidateTable) -> np.ndarray:
    return np.array([candidate.keyword_log_probability is not None for candidate in table.candidates])


@_register_feature("keyword_odds")
def _compute_keyword_margin(table: CandidateTable) -> np.ndarray:
    """The classifier's log-probability minus `_MIN_KEYWORD_LOG_PROBABILITY`, and at least 0."""
    values = (candidate.keyword_log_probability for candidate in table.candidates)
    return np.array([0 if value is None else max(value - _MIN_KEYWORD_LOG_PROBABILITY, 0) for value in values])
