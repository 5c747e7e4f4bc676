"""A rule-based tagger that marks the words that can be part of a noun phrase.

`word_classes` assigns each word its most frequent part of speech, and the rules here correct it from the context.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.arrays import get_next, get_previous, is_repeated_in_document
from corrkg_jax.text.english import word_classes
from corrkg_jax.text.english.language import ENGLISH_FUNCTION_WORD_RATIO, is_non_english
from corrkg_jax.text.segmentation import Words


class Tags(NamedTuple):
    """Boolean arrays with one entry per word, except `is_non_english`, which has one per document."""

    is_non_english: np.ndarray
    is_content: np.ndarray
    """True for content words other than fillers and stop words."""
    is_noun: np.ndarray
    """True if the word can end a noun phrase."""
    is_modifier: np.ndarray
    """True if the word can precede the last word of a noun phrase."""
    is_participle: np.ndarray
    is_plural: np.ndarray
    can_be_verb: np.ndarray
    """True if the word is also a verb form, like "controls"."""
    is_verb: np.ndarray
    """True if the lexicon has the word only as a verb, like "relieve"."""
    is_generic_noun: np.ndarray
    """True for nouns that papers in every field use, like "result"."""
    is_generic_modifier: np.ndarray
    """True for modifiers that papers in every field use, like "important"."""


def tag_words(words: Words, stop_words: Collection[str] = ()) -> Tags:
    """Tag `words`. The lowercase `stop_words` are not content words."""
    forms, flags, document_index = words.forms, words.flags, words.document_index
    class_masks = forms.expand(list(map(word_classes.classify_word, forms.unique)))

    def has_class(bit: int) -> np.ndarray:
        return (class_masks & bit) > 0

    is_non_english_document = _detect_non_english_documents(words)
    is_foreign_word = is_non_english_document[document_index]
    is_content = words.is_content & ~has_class(word_classes.FILLER)
    is_content &= ~(is_foreign_word & has_class(word_classes.NON_ENGLISH_STOP_WORD))
    if stop_words:
        is_content &= ~forms.expand([form.lower() in stop_words for form in forms.unique], bool)
    is_noun = is_content & has_class(word_classes.NOUN)
    is_verb = has_class(word_classes.VERB)
    is_plural = has_class(word_classes.PLURAL)

    # The word after "we" or a modal verb is a verb, whatever its class: "we study", "can control".
    is_in_verb_position = words.continues_phrase & get_previous(has_class(word_classes.PRECEDES_VERB))
    can_be_nominal = is_content & ~(is_in_verb_position & ~flags.is_capitalized & ~is_foreign_word)

    # After a singular noun or an adjective, a verb would be inflected, so a base form is a noun: "glacier melt".
    precedes_noun = has_class(word_classes.PRECEDES_NOUN)
    follows_premodifier = get_previous(precedes_noun & is_content & ~flags.is_acronym & ~words.continues_entity)
    ends_compound = words.continues_phrase & has_class(word_classes.BASE_VERB) & follows_premodifier
    # An adjective cannot follow a noun, so one that can also be a noun is a noun there: "Petri net".
    follows_noun = flags.follows_space & get_previous(is_noun & ~is_plural & ~flags.is_acronym)
    is_secondary_noun = has_class(word_classes.SECONDARY_NOUN)
    ends_compound |= follows_noun & is_secondary_noun & precedes_noun
    # A pair that is repeated is a compound, not a subject and its verb: "peat bogs".
    indices = np.flatnonzero(follows_noun & is_content & (is_verb | is_secondary_noun) & ~flags.is_participle)
    pair_hashes = words.phrase_hasher.hash_phrases(indices - 1, indices)
    ends_repeated_pair = np.zeros_like(is_content)
    ends_repeated_pair[indices] = is_repeated_in_document(document_index[indices], pair_hashes)

    has_no_noun = np.bincount(document_index, is_noun, len(words.documents)) == 0
    is_forced_noun = is_foreign_word | has_no_noun[document_index] | _find_isolated_words(words, is_content, is_verb)
    is_forced_noun |= ends_compound | ends_repeated_pair | words.continues_entity | get_next(words.continues_entity)
    return Tags(
        is_non_english=is_non_english_document,
        is_content=is_content,
        is_noun=can_be_nominal & (is_noun | is_forced_noun),
        is_modifier=can_be_nominal & (has_class(word_classes.MODIFIER) | is_forced_noun),
        is_participle=has_class(word_classes.PARTICIPLE) & ~is_forced_noun,
        is_plural=is_plural,
        can_be_verb=has_class(word_classes.REGULAR_VERB_FORM) & ~is_forced_noun,
        is_verb=is_verb & ~ends_repeated_pair,
        is_generic_noun=has_class(word_classes.GENERIC_NOUN),
        is_generic_modifier=has_class(word_classes.GENERIC_MODIFIER),
    )


def _detect_non_english_documents(words: Words) -> np.ndarray:
    """Return a mask over the documents. The slow detector runs only on those with few English function words."""
    document_count = len(words.documents)
    word_counts = np.bincount(words.document_index, minlength=document_count)
    function_word_counts = np.bincount(words.document_index, words.flags.is_function_word, document_count)
    mask = function_word_counts <= ENGLISH_FUNCTION_WORD_RATIO * word_counts
    for index in np.flatnonzero(mask).tolist():
        mask[index] = is_non_english(words.documents[index].document.text)
    return mask


def _find_isolated_words(words: Words, is_content: np.ndarray, is_verb: np.ndarray) -> np.ndarray:
    """Mark the words that stand alone between punctuation marks, or alone after an article or "of"."""
    flags, continues_phrase = words.flags, words.continues_phrase
    is_alone_after_article = get_previous(flags.is_article | flags.is_of) & ~get_next(continues_phrase & is_content)
    is_alone_after_punctuation = ~get_next(continues_phrase) & ~(is_verb & ~flags.starts_sentence)
    return np.where(continues_phrase, is_alone_after_article, is_alone_after_punctuation)
