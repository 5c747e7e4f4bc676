"""A corpus-independent prior on a candidate's position and form: the exponential of a weighted sum of features.

The weights are those of a softmax regression over each document's candidates, rounded, and scaled so that
log(tf * idf) has weight 1. The regression was fitted to the keywords of 5,000 abstracts of many fields, 3,000 of ACM-CR
and, with triple weight, Inspec's 999 training abstracts.
"""

from collections.abc import Callable

import numpy as np

from corrkg_jax.extraction import features
from corrkg_jax.extraction.candidates import CandidateBatch

_WEIGHT_BY_FEATURE: dict[Callable[[CandidateBatch], np.ndarray], float] = {
    # Position and frequency.
    features.compute_log_position: -0.5,
    features.is_in_title: 0.6,
    features.has_single_occurrence: -0.7,
    # Composition.
    features.has_two_words: 1.3,
    features.has_three_words: 1.2,
    features.has_four_or_more_words: 0.6,
    features.is_acronym: 0.7,
    features.is_proper_name: 0.4,
    features.has_abbreviation: 1.6,
    features.is_generic: -2.5,
    features.has_generic_head: -0.6,
    features.has_leading_generic_modifier: -1.9,
    features.is_single_letter: -2.6,
    # Evidence that the candidate is not a noun phrase.
    features.has_leading_participle: -1.1,
    features.has_inner_participle: -0.6,
    features.has_verb: -1.1,
    features.compute_verb_before_article_fraction: -2.7,
    features.compute_verb_before_noun_fraction: -0.7,
    features.compute_verb_after_plural_fraction: -1.8,
    features.has_inner_plural: -1.7,
    features.has_of_outside_entity: -2.7,
    features.has_possessive: -3.3,
    # Evidence that the candidate is a fragment of a noun phrase.
    features.compute_modifier_before_fraction: -1.7,
    features.compute_noun_after_fraction: -1.3,
    features.compute_of_after_fraction: -0.8,
}


def compute_prior(batch: CandidateBatch) -> np.ndarray:
    """Return the unnormalized prior of each phrase in `batch`."""
    log_prior = sum(weight * feature(batch) for feature, weight in _WEIGHT_BY_FEATURE.items())
    return np.exp(np.asarray(log_prior))
