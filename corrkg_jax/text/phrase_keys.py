"""Phrase keys: canonical strings that are equal for all forms of a phrase.

Two forms have the same key if they differ only in grammatical number, in hyphenation, or in letter case that does not
mark an acronym. "Wind farms" equals "wind farm", "on-line" equals "online" and "Covid-19" equals "COVID-19", but
"organ" differs from "organization" and "AIDS" from "aids". Keys are never displayed. Saved files depend on them, so
they must not change.
"""

import re
import unicodedata
from functools import lru_cache

import regex

from corrkg_jax.text.english.inflection import IRREGULAR_PLURALS, singularize
from corrkg_jax.text.english.lexicon import is_in_dictionary
from corrkg_jax.text.words import has_inner_capital, is_ascii_words, split_words

PHRASE_SUFFIX = re.compile(r"\)|['\u2019][sS]\b")
"""Text after the last word that belongs to the phrase, as in "poly(lactic acid)" and "Alzheimer's"."""

# A run of letters, a run of digits, the "^-" of a negative exponent, or any other character but a hyphen or a slash.
_WORD_SEGMENT = regex.compile(r"\p{L}[\p{L}\p{M}]*|\d+|\^-|[^-/]")
_IGNORED_SEPARATOR = regex.compile(r"""[ \t\p{Pd}/"\u201c\u201d]""")
_APOSTROPHE_WITH_SUFFIX = re.compile(r"['\u2019][sS]?")


@lru_cache(maxsize=2**16)
def make_phrase_key(phrase: str) -> str:
    """Concatenate the keys of the words and the inner gaps of `phrase`. The key is empty if it has no word."""
    if is_ascii_words(phrase):
        return "".join(map(make_word_key, phrase.split()))
    _, *pieces = split_words(phrase)
    if not pieces:
        return ""
    suffix = PHRASE_SUFFIX.match(pieces[-1])
    pieces[-1] = suffix.group() if suffix else ""
    return "".join((make_gap_key if index % 2 else make_word_key)(piece) for index, piece in enumerate(pieces))


@lru_cache(maxsize=2**18)
def make_word_key(word: str) -> str:
    if word.isascii() and word.isalpha():
        is_canonical = word[-1] not in "sie" and word.islower() and word not in IRREGULAR_PLURALS
        return word if is_canonical else _make_letters_key(word)
    composed_word = unicodedata.normalize("NFC", word).replace("\u2010", "-")
    return "".join(map(_make_segment_key, _WORD_SEGMENT.findall(composed_word)))


@lru_cache(maxsize=2**12)
def make_gap_key(gap: str) -> str:
    """Remove spaces, hyphens, slashes and double quotes from `gap`. Other punctuation and line breaks are kept."""
    return "-" if gap == " - " else _IGNORED_SEPARATOR.sub("", _APOSTROPHE_WITH_SUFFIX.sub("'", gap))


@lru_cache(maxsize=2**16)
def _make_segment_key(segment: str) -> str:
    if segment[0].isalpha():
        return _make_letters_key(segment)
    # The terminator distinguishes IL-1-2 from IL-12.
    return f"{segment}#" if segment.isdecimal() else segment


def _make_letters_key(letters: str) -> str:
    if not has_inner_capital(letters):
        return singularize(letters.casefold())
    if letters[-1] == "s" and letters[-2].isupper():
        letters = letters[:-1]
    # An acronym stays uppercase only if its lowercase spelling could be another word.
    return letters.upper() if len(letters) == 2 or is_in_dictionary(letters) else letters.casefold()
