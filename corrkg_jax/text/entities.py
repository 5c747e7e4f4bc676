"""Determines which adjacent words may form a phrase, and which form an entity that no phrase may split.

An entity is a noun with its label (type 2 diabetes, vitamin A, T cells, Industry 4.0), an abbreviated name (E. coli,
St. Louis), an eponym (Bayes' theorem), a proper name with "of" (Gulf of Guinea), or a term in fixed_terms.txt.
All arrays have one entry per word.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.arrays import get_next, get_previous, is_repeated_in_document
from corrkg_jax.text.english.data_files import read_word_list
from corrkg_jax.text.hashing import hash_texts
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.token_flags import TokenFlags

PhraseHashFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps the indices of the first and last words of phrases to the hashes of their phrase keys."""


class WordLinks(NamedTuple):
    """The fields of `Words` with the same names."""

    is_content: np.ndarray
    continues_phrase: np.ndarray
    continues_entity: np.ndarray


def link_words(
    flags: TokenFlags, is_ignored: np.ndarray, document_index: np.ndarray, hash_phrases: PhraseHashFunction
) -> WordLinks:
    """Classify every word and its link to the previous word."""
    has_hanging_hyphen = get_next(flags.follows_hanging_hyphen & flags.is_conjunction)
    is_content = ~(flags.is_function_word | flags.is_number | is_ignored | has_hanging_hyphen)
    can_link = ~is_ignored & ~get_previous(is_ignored)
    is_adjacent = flags.follows_space & can_link
    is_label = _find_labels(flags, is_content, is_adjacent, document_index, hash_phrases)
    is_content |= is_label
    ends_content_pair = is_content & get_previous(is_content)

    is_possessed = ends_content_pair & _find_possessives(flags)
    ends_abbreviated_name = can_link & _find_abbreviated_names(flags)
    is_content |= get_next(ends_abbreviated_name)

    # The label of a classifier modifies the next word (type 2 diabetes) unless it ends an entity (diabetes type 2).
    follows_noun = is_adjacent & get_previous(is_content & ~flags.is_participle)
    modifies_next_word = is_label & get_previous(flags.is_classifier & ~follows_noun)
    modifies_next_word |= is_content & flags.is_letter & ~is_label & (flags.is_capitalized | flags.is_greek_letter)
    ends_eponym = is_possessed & flags.is_eponym_noun & get_previous(flags.is_capitalized)
    is_proper_name_of = (
        flags.is_of
        & is_adjacent
        & get_previous(flags.is_proper_name_noun & flags.is_capitalized)
        & get_next(is_adjacent & is_content & flags.is_capitalized)
    )

    continues_entity = is_label | ends_abbreviated_name | ends_eponym
    continues_entity |= is_adjacent & ends_content_pair & get_previous(modifies_next_word)
    continues_entity |= is_proper_name_of | get_previous(is_proper_name_of)
    continues_entity |= _find_fixed_terms(flags, is_adjacent, hash_phrases)
    return WordLinks(is_content, is_adjacent | is_possessed | ends_abbreviated_name, continues_entity)


def _find_possessives(flags: TokenFlags) -> np.ndarray:
    """Mark the words that follow a possessive. An apostrophe after an s is one unless it closes a quotation."""
    word_indices = np.arange(len(flags.follows_quote))
    last_quote_index = np.maximum.accumulate(np.where(flags.follows_quote | flags.starts_sentence, word_indices, 0))
    is_in_quotation = flags.follows_opening_quote[last_quote_index]
    return flags.follows_possessive | (flags.follows_apostrophe & get_previous(flags.ends_with_s & ~is_in_quotation))


def _find_abbreviated_names(flags: TokenFlags) -> np.ndarray:
    """Mark the second word of names such as "E. coli" and "St. Louis"."""
    follows_initial = get_previous(flags.is_letter & flags.is_capitalized)
    is_species = follows_initial & ~flags.is_capitalized & ~flags.is_function_word & ~flags.is_number
    follows_name_prefix = get_previous(flags.is_name_prefix & flags.is_capitalized & ~flags.is_acronym)
    return flags.follows_period & (is_species | (follows_name_prefix & flags.is_capitalized))


def _find_labels(
    flags: TokenFlags,
    is_content: np.ndarray,
    is_adjacent: np.ndarray,
    document_index: np.ndarray,
    hash_phrases: PhraseHashFunction,
) -> np.ndarray:
    """Mark the numbers, Roman numerals and letters that label the previous word."""
    follows_head = is_adjacent & get_previous(is_content & ~flags.is_month & ~flags.is_letter)
    is_candidate = follows_head & (flags.is_number | flags.is_letter | flags.is_roman_numeral)
    is_label_expected = get_previous(flags.takes_label)
    follows_name = get_previous((flags.is_capitalized & ~flags.starts_sentence) | flags.is_acronym)
    ends_phrase = ~get_next(is_adjacent & is_content)
    indices = np.flatnonzero(is_candidate & ~get_previous(flags.is_participle))
    is_repeated = np.zeros_like(is_candidate)
    is_repeated[indices] = is_repeated_in_document(document_index[indices], hash_phrases(indices - 1, indices))

    is_number_label = flags.is_version | (flags.is_standard_number & get_previous(flags.is_acronym))
    is_number_label |= flags.is_small_number & (is_label_expected | (follows_name & ends_phrase))
    is_number_label |= is_repeated & flags.is_number & (flags.is_small_number | get_previous(flags.is_capitalized))

    # "A" and "I" are usually an article and a pronoun, even when capitalized in a title-case heading.
    cannot_be_article = flags.is_article & (ends_phrase | ~get_next(flags.is_capitalized))
    overrides_function_word = is_label_expected | (is_repeated & follows_name) | cannot_be_article
    ends_name = ends_phrase & flags.is_capitalized & (follows_name | get_previous(flags.is_substance))
    is_letter_label = flags.is_letter & np.where(
        flags.is_function_word, flags.is_capitalized & overrides_function_word, is_label_expected | ends_name
    )
    is_roman_label = flags.is_roman_numeral & (is_label_expected | follows_name | is_repeated)
    return is_candidate & (is_number_label | is_letter_label | is_roman_label)


@cache
def _load_fixed_term_hashes() -> dict[tuple[int, int], np.ndarray]:
    """Return the hashes of the fixed terms, grouped by their word counts before and after "of"."""
    keys_by_shape: dict[tuple[int, int], list[str]] = {}
    for term in read_word_list("fixed_terms"):
        left_count, right_count = (len(side.split()) for side in term.split(" of "))
        keys_by_shape.setdefault((left_count, right_count), []).append(make_phrase_key(term))
    return {shape: hash_texts(keys)[0] for shape, keys in keys_by_shape.items()}


def _find_fixed_terms(flags: TokenFlags, is_adjacent: np.ndarray, hash_phrases: PhraseHashFunction) -> np.ndarray:
    """Mark every word of a fixed term except its first."""
    continues_term = np.zeros_like(is_adjacent)
    of_indices = np.flatnonzero(flags.is_of & is_adjacent & get_next(is_adjacent))
    if len(of_indices) == 0:
        return continues_term
    for (left_count, right_count), term_hashes in _load_fixed_term_hashes().items():
        indices = of_indices[(of_indices >= left_count) & (of_indices + right_count < len(is_adjacent))]
        indices = indices[np.isin(hash_phrases(indices - left_count, indices + right_count), term_hashes)]
        continuation_indices = indices[:, None] + np.arange(1 - left_count, right_count + 1)
        is_contiguous = is_adjacent[continuation_indices].all(axis=1)
        continues_term[continuation_indices[is_contiguous]] = True
    return continues_term
