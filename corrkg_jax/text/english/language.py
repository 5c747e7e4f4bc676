"""Detects text that is not in English."""

import regex

from corrkg_jax.text.english.data_files import read_word_list
from corrkg_jax.text.english.lexicon import FUNCTION_WORDS, is_in_dictionary
from corrkg_jax.text.words import find_letter_runs

NON_ENGLISH_FUNCTION_WORDS = frozenset(read_word_list("non_english_function_words"))
ENGLISH_FUNCTION_WORD_RATIO = 0.2
"""A text in which more than this fraction of the words are English function words is English."""

_NON_LATIN_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")
_MAX_NON_LATIN_RATIO = 0.3
# Shorter words are in the English dictionary too often by coincidence.
_MIN_LOOKUP_LENGTH = 4
# Either threshold marks a text as non-English if its function words are mostly from other languages.
_LOW_DICTIONARY_RATIO = 0.6
_MIN_DISTINCT_FOREIGN_WORDS = 3
# Any other text must meet all three thresholds.
_MIN_LOOKUP_COUNT = 5
_VERY_LOW_DICTIONARY_RATIO = 0.25
_LOW_FUNCTION_WORD_RATIO = 0.15


def is_non_english(text: str) -> bool:
    """Classify `text` by its script, then by its function words, then by its fraction of dictionary words."""
    words = find_letter_runs(text)
    if not text.isascii() and len(_NON_LATIN_LETTER.findall(text)) > _MAX_NON_LATIN_RATIO * sum(map(len, words)):
        return True
    function_word_count = sum(map(FUNCTION_WORDS.__contains__, map(str.lower, words)))
    if function_word_count > ENGLISH_FUNCTION_WORD_RATIO * len(words):
        return False
    non_acronyms = [word for word in words if not word.isupper()]
    foreign_words = [word.lower() for word in non_acronyms if word.lower() in NON_ENGLISH_FUNCTION_WORDS]
    lookup_words = [word for word in non_acronyms if len(word) >= _MIN_LOOKUP_LENGTH]
    dictionary_ratio = sum(map(is_in_dictionary, lookup_words)) / max(len(lookup_words), 1)
    if len(foreign_words) > function_word_count:
        return dictionary_ratio < _LOW_DICTIONARY_RATIO or len(set(foreign_words)) >= _MIN_DISTINCT_FOREIGN_WORDS
    return (
        len(lookup_words) >= _MIN_LOOKUP_COUNT
        and dictionary_ratio < _VERY_LOW_DICTIONARY_RATIO
        and function_word_count < _LOW_FUNCTION_WORD_RATIO * len(words)
    )
