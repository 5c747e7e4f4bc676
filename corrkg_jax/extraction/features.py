"""Features of a candidate's position and form. Each function returns an array of shape [phrase].

A `compute_*_fraction` function returns the fraction of each phrase's occurrences that meet its condition.
"""

import numpy as np

from corrkg_jax.extraction.candidates import CandidateBatch, is_any_in_span
from corrkg_jax.text.arrays import get_next, get_previous
from corrkg_jax.text.noun_phrases import find_noun_phrase_links

_POSITION_SCALE_WORDS = 10


def compute_log_position(batch: CandidateBatch) -> np.ndarray:
    return np.log1p(batch.words.position[batch.first_word] / _POSITION_SCALE_WORDS)


def is_in_title(batch: CandidateBatch) -> np.ndarray:
    return batch.words.is_in_title[batch.first_word]


def has_single_occurrence(batch: CandidateBatch) -> np.ndarray:
    return batch.occurrence_counts == 1


def has_two_words(batch: CandidateBatch) -> np.ndarray:
    return batch.word_counts == 2


def has_three_words(batch: CandidateBatch) -> np.ndarray:
    return batch.word_counts == 3


def has_four_or_more_words(batch: CandidateBatch) -> np.ndarray:
    return batch.word_counts >= 4


def is_acronym(batch: CandidateBatch) -> np.ndarray:
    return batch.words.flags.is_acronym[batch.last_word] & (batch.word_counts == 1)


def is_single_letter(batch: CandidateBatch) -> np.ndarray:
    return batch.words.flags.is_letter[batch.last_word] & (batch.word_counts == 1)


def is_proper_name(batch: CandidateBatch) -> np.ndarray:
    """Return True if all occurrences are capitalized, and the last one is inside a sentence of the body."""
    words, flags, first_word = batch.words, batch.words.flags, batch.occurrences.first_word
    is_always_capitalized = batch.compute_fraction((flags.is_capitalized & ~flags.is_acronym)[first_word]) == 1
    last_occurrence_word = first_word[batch.occurrence_offsets[1:] - 1]
    is_mid_sentence = ~words.is_in_title[last_occurrence_word] & ~flags.starts_sentence[last_occurrence_word]
    return is_always_capitalized & is_mid_sentence


def has_abbreviation(batch: CandidateBatch) -> np.ndarray:
    """Return True for a multiword phrase that is followed at least once by an acronym in parentheses."""
    flags = batch.words.flags
    precedes_abbreviation = get_next(flags.follows_opening_bracket & flags.is_acronym)
    return (batch.compute_fraction(precedes_abbreviation[batch.occurrences.last_word]) > 0) & (batch.word_counts > 1)


def is_generic(batch: CandidateBatch) -> np.ndarray:
    """Return True if the phrase has only generic words and their labels: "paper", "experimental results", "group 2"."""
    flags, tags = batch.words.flags, batch.tags
    is_label = batch.words.continues_entity & (flags.is_number | flags.is_letter | flags.is_roman_numeral)
    is_specific = ~(tags.is_generic_noun | tags.is_generic_modifier | is_label)
    return ~is_any_in_span(is_specific, batch.first_word, batch.last_word)


def has_generic_head(batch: CandidateBatch) -> np.ndarray:
    return (batch.tags.is_generic_noun & ~batch.words.continues_entity)[batch.last_word]


def has_leading_generic_modifier(batch: CandidateBatch) -> np.ndarray:
    return batch.tags.is_generic_modifier[batch.first_word]


def has_leading_participle(batch: CandidateBatch) -> np.ndarray:
    """Return True if a multiword phrase starts with a participle, so that it may be a verb and its object."""
    return batch.tags.is_participle[batch.first_word] & (batch.word_counts > 1)


def has_inner_participle(batch: CandidateBatch) -> np.ndarray:
    """Return True if a participle follows a noun, so that the phrase may be a clause: "ivermectin killed larvae"."""
    tags = batch.tags
    is_participle_after_noun = tags.is_participle & ~tags.is_noun & get_previous(tags.is_noun)
    return is_any_in_span(is_participle_after_noun, batch.first_word + 1, batch.last_word)


def has_verb(batch: CandidateBatch) -> np.ndarray:
    return is_any_in_span(batch.tags.is_verb & ~batch.words.continues_entity, batch.first_word, batch.last_word)


def compute_verb_before_article_fraction(batch: CandidateBatch) -> np.ndarray:
    """Condition: the last word can be a verb, and an article follows it."""
    words, tags = batch.words, batch.tags
    precedes_article = get_next(words.flags.is_article & words.continues_phrase)
    takes_object = (tags.can_be_verb | tags.is_participle) & precedes_article
    return batch.compute_fraction(takes_object[batch.occurrences.last_word])


def compute_verb_before_noun_fraction(batch: CandidateBatch) -> np.ndarray:
    """Condition: the last word can be a third-person verb, and a noun phrase follows it: "loss impairs"."""
    tags = batch.tags
    precedes_noun_phrase = get_next(batch.words.continues_phrase & tags.is_modifier & ~tags.is_participle)
    takes_object = tags.can_be_verb & tags.is_plural & precedes_noun_phrase
    return batch.compute_fraction(takes_object[batch.occurrences.last_word])


def compute_verb_after_plural_fraction(batch: CandidateBatch) -> np.ndarray:
    """Condition: the first word can be the verb of the plural noun before it, as "block" in "masks block"."""
    tags = batch.tags
    follows_plural = batch.words.continues_phrase & get_previous(tags.is_plural)
    has_subject = tags.can_be_verb & ~tags.is_plural & follows_plural
    return batch.compute_fraction(has_subject[batch.occurrences.first_word])


def has_inner_plural(batch: CandidateBatch) -> np.ndarray:
    """Return True if a plural precedes another word. That is usually a subject and its verb: "masks block"."""
    words = batch.words
    precedes_word = get_next(words.flags.follows_space & ~words.flags.is_of & ~words.continues_entity)
    return is_any_in_span(batch.tags.is_plural & precedes_word, batch.first_word, batch.last_word - 1)


def has_of_outside_entity(batch: CandidateBatch) -> np.ndarray:
    """Return True if the phrase contains an "of" that is not part of a name or a fixed term."""
    return is_any_in_span(batch.words.flags.is_of & ~batch.words.continues_entity, batch.first_word, batch.last_word)


def has_possessive(batch: CandidateBatch) -> np.ndarray:
    """Return True for a possessive such as "model's error", but not for an eponym such as "Bayes' theorem"."""
    flags = batch.words.flags
    follows_possessive = (flags.follows_possessive | flags.follows_apostrophe) & ~batch.words.continues_entity
    return is_any_in_span(follows_possessive, batch.first_word + 1, batch.last_word)


def _find_occurrence_links(batch: CandidateBatch) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the occurrences that follow a modifier, and of those that modify a noun."""
    links, occurrences = find_noun_phrase_links(batch.words, batch.tags), batch.occurrences
    return links.has_modifier_before[occurrences.first_word], links.has_noun_after[occurrences.last_word]


def compute_modifier_before_fraction(batch: CandidateBatch) -> np.ndarray:
    has_modifier_before, _ = _find_occurrence_links(batch)
    return batch.compute_fraction(has_modifier_before)


def compute_noun_after_fraction(batch: CandidateBatch) -> np.ndarray:
    _, has_noun_after = _find_occurrence_links(batch)
    return batch.compute_fraction(has_noun_after)


def compute_of_after_fraction(batch: CandidateBatch) -> np.ndarray:
    """Condition: "of" follows the phrase. The topic is then usually the noun after "of"."""
    precedes_of = get_next(batch.words.flags.is_of & batch.words.continues_phrase)
    return batch.compute_fraction(precedes_of[batch.occurrences.last_word])


def has_standalone_occurrence(batch: CandidateBatch) -> np.ndarray:
    """Return True if at least one occurrence is not part of a longer noun phrase."""
    has_modifier_before, has_noun_after = _find_occurrence_links(batch)
    return batch.compute_fraction(~(has_modifier_before | has_noun_after)) > 0
