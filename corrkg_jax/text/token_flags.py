"""Context-free Boolean features of a word and of the gap before it, packed into a bit mask.

The tables below name the flags. `TokenFlags` exposes each flag as an array attribute.
"""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np

from corrkg_jax.text.english.data_files import build_word_masks, read_word_list
from corrkg_jax.text.english.lexicon import FUNCTION_WORDS
from corrkg_jax.text.words import LETTERS, ROMAN_NUMERAL

_SUBSTANCE_SUFFIXES = ("ase", "ide", "in", "ine", "itis", "ogen", "ol", "one", "virus")
_MIN_SUBSTANCE_LENGTH = 7
_MAX_SYMBOL_LENGTH = 2
_MAX_ROMAN_NUMERAL_LENGTH = 5
_CONTRACTION_SUFFIX = re.compile(r"n't$|'(?:re|ve|ll|d|m)$")
# Final punctuation, any closing quotes or brackets, and a space; or a line feed, an ideographic full stop or a danda.
_SENTENCE_END = re.compile(r"[.!?]\S{0,8} |[\n\u3002\u0964]")
_CLASSIFIER_NOUNS = read_word_list("classifier_nouns")
_EPONYM_NOUNS = read_word_list("eponym_nouns")

_SPELLING_FLAGS = ("is_capitalized", "is_acronym", "ends_with_s", "is_participle", "is_substance")
# Membership is case-insensitive.
_WORD_LIST_FLAGS: dict[str, Collection[str]] = {
    "is_function_word": FUNCTION_WORDS | {"e.g", "i.e", "cf"},
    "is_article": {"a", "an", "the"},
    "is_conjunction": {"and", "or", "to", "vs", "versus"},
    "is_of": {"of"},
    "is_name_prefix": {"st", "mt"},
    "is_month": read_word_list("months"),
    "is_classifier": _CLASSIFIER_NOUNS,
    "takes_label": _CLASSIFIER_NOUNS + read_word_list("labeled_nouns"),
    "is_proper_name_noun": read_word_list("proper_name_nouns"),
    "is_eponym_noun": _EPONYM_NOUNS + [f"{noun}s" for noun in _EPONYM_NOUNS],
}
# These are evaluated only for short words and for words that do not start with a letter.
_SYMBOL_FLAGS: dict[str, Callable[[str], object]] = {
    "is_number": lambda word: not LETTERS.search(word),
    "is_small_number": re.compile(r"\d\d?").fullmatch,
    "is_version": re.compile(r"[1-9]\.0").fullmatch,
    # The 14001 of "ISO 14001" or the 802.11 of "IEEE 802.11", but not a year.
    "is_standard_number": re.compile(r"(?!(?:19|20)\d\d$)\d{3,5}(?:[.-]\d+)*").fullmatch,
    "is_letter": lambda word: len(word) == 1 and word.lower() != word.upper(),
    "is_greek_letter": re.compile("[\u03b1-\u03c9]").fullmatch,
    "is_roman_numeral": ROMAN_NUMERAL.fullmatch,
}
_GAP_FLAGS: dict[str, Callable[[str], object]] = {
    "follows_space": lambda gap: gap == " ",
    "follows_possessive": lambda gap: gap in ("'s ", "'S "),
    "follows_apostrophe": lambda gap: gap == "' ",
    "follows_hanging_hyphen": lambda gap: gap in ("- ", "-, "),
    "follows_opening_bracket": lambda gap: gap == " (",
    "follows_period": lambda gap: gap == ". ",
    "follows_quote": lambda gap: "'" in gap and not gap.startswith(("'s", "'S")),
    "follows_opening_quote": lambda gap: gap.endswith("'"),
    "starts_sentence": _SENTENCE_END.search,
}
# The 31 flags use every non-sign bit of the int32 masks.
_FLAG_NAMES = (*_SPELLING_FLAGS, *_WORD_LIST_FLAGS, *_SYMBOL_FLAGS, *_GAP_FLAGS)
_FLAG_BITS = {name: 1 << index for index, name in enumerate(_FLAG_NAMES)}
_GAP_MASK = sum(_FLAG_BITS[name] for name in _GAP_FLAGS)
_MASK_BY_WORD = build_word_masks({_FLAG_BITS[name]: words for name, words in _WORD_LIST_FLAGS.items()})


@lru_cache(maxsize=2**18)
def compute_word_flags(word: str) -> int:
    lowercase = word.lower()
    is_acronym = word[1:] != lowercase[1:]
    mask = _FLAG_BITS["is_capitalized"] if word[0].isupper() else 0
    if is_acronym:
        mask |= _FLAG_BITS["is_acronym"]
    if word[-1] == "s":
        mask |= _FLAG_BITS["ends_with_s"]
    if word.endswith(("ed", "ing")):
        mask |= _FLAG_BITS["is_participle"]
    if len(word) >= _MIN_SUBSTANCE_LENGTH and word.endswith(_SUBSTANCE_SUFFIXES):
        mask |= _FLAG_BITS["is_substance"]
    if not word.isalpha():
        last_part = lowercase.rpartition("-")[2]
        mask |= _MASK_BY_WORD.get(last_part, 0) & _FLAG_BITS["takes_label"]
        lowercase = _CONTRACTION_SUFFIX.sub("", lowercase)
    if not word[0].isalpha() or len(word) <= (_MAX_ROMAN_NUMERAL_LENGTH if is_acronym else _MAX_SYMBOL_LENGTH):
        mask |= sum(_FLAG_BITS[name] for name, predicate in _SYMBOL_FLAGS.items() if predicate(word))
    mask |= _MASK_BY_WORD.get(lowercase, 0)
    # An uppercase function word is an acronym: IT, WHO.
    return mask & ~_FLAG_BITS["is_function_word"] if is_acronym and word.isupper() else mask


@lru_cache(maxsize=2**12)
def compute_gap_flags(gap: str) -> int:
    return sum(_FLAG_BITS[name] for name, predicate in _GAP_FLAGS.items() if predicate(gap))


class TokenFlags:
    """Unpacks `masks` into one Boolean array per flag, such as `flags.is_acronym`, on first access.

    The first word of a document starts a sentence and has no other gap flag.
    """

    def __init__(self, masks: np.ndarray, starts_document: np.ndarray) -> None:
        self._masks = np.where(starts_document, masks & ~_GAP_MASK | _FLAG_BITS["starts_sentence"], masks)

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in _FLAG_BITS:
            raise AttributeError(f"TokenFlags has no flag {name!r}.")
        values = (self._masks & _FLAG_BITS[name]) > 0
        setattr(self, name, values)
        return values
