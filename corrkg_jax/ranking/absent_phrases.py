"""Decides whether a correctly spelled phrase that does not occur in a document may be suggested for it."""

import re
from functools import cached_property, lru_cache
from itertools import filterfalse, islice

from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.text.english.lexicon import is_function_word
from corrkg_jax.text.phrase_keys import make_word_key
from corrkg_jax.text.phrase_rules import is_well_formed
from corrkg_jax.text.words import LETTERS, find_letter_runs

_MIN_SOURCE_WORDS = 15
"""A shorter document gets no absent phrases."""
_MIN_ACRONYM_LENGTH = 3
_DIALECT_LETTERS = re.compile(
    r"(?<=o)u(?=r)|(?<=[a-z]{2})(?:z(?=[aei])|(?<=l)l(?=ing|ed))|[ao](?=e[a-z]{2})|(?<=g)e(?=ing)"
)


@lru_cache(maxsize=2**16)
def _normalize_dialect(word: str) -> str:
    """Map British and American spellings, such as "behaviour" and "behavior", to one string."""
    return _DIALECT_LETTERS.sub(lambda match: "s" if match[0] == "z" else "", word)


@lru_cache(maxsize=2**16)
def _list_content_words(phrase: str) -> tuple[str, ...]:
    return tuple(word for word in find_letter_runs(phrase) if not is_function_word(word))


class AbsentPhraseFilter:
    """The rules for one `document`. They do not depend on the model."""

    def __init__(self, document: PreprocessedDocument) -> None:
        self._document = document

    def is_allowed(self, phrase: str) -> bool:
        """Return True if `phrase` is well formed, and introduces no name and no respelling of a source word."""
        if not self._accepts_absent_phrases or not is_well_formed(phrase):
            return False
        return all(map(self._is_allowed_word, _list_content_words(phrase)))

    def is_source_word(self, word: str) -> bool:
        return make_word_key(word).casefold() in self.casefolded_word_keys

    def find_new_words(self, phrase: str) -> list[str]:
        """Return the content words of `phrase` that do not occur in the document."""
        return [word for word in _list_content_words(phrase) if not self.is_source_word(word)]

    @cached_property
    def casefolded_word_keys(self) -> set[str]:
        return set(map(str.casefold, self._word_keys))

    @cached_property
    def _accepts_absent_phrases(self) -> bool:
        leading_words = list(islice(LETTERS.finditer(self._document.document.text), _MIN_SOURCE_WORDS))
        return not self._document.is_non_english and len(leading_words) == _MIN_SOURCE_WORDS

    @cached_property
    def _word_keys(self) -> set[str]:
        """The keys of the document's words, and of the letter runs inside them."""
        phrase_index = self._document.phrase_index
        letter_runs = find_letter_runs(" ".join(filterfalse(str.isalpha, phrase_index.forms)))
        return phrase_index.word_keys.union(map(make_word_key, letter_runs))

    @cached_property
    def _dialect_neutral_keys(self) -> set[str]:
        return set(map(_normalize_dialect, self.casefolded_word_keys))

    @cached_property
    def _initials(self) -> str:
        letter_runs = find_letter_runs(" ".join(self._document.phrase_index.forms))
        return "".join(word[0] for word in letter_runs if not is_function_word(word)).upper()

    def _is_allowed_word(self, word: str) -> bool:
        """A source word must have the document's capitals, so "slam" is rejected in a text about SLAM.

        A new lower-case word must not respell a source word. Any other must be an acronym of consecutive ones.
        """
        key = make_word_key(word)
        if key.casefold() in self.casefolded_word_keys:
            return key in self._word_keys
        if word.islower():
            return _normalize_dialect(key) not in self._dialect_neutral_keys
        acronym = word.removesuffix("s")
        return len(word) >= _MIN_ACRONYM_LENGTH and acronym.isupper() and acronym in self._initials
