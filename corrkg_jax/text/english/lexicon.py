"""English function words and the spelling dictionary."""

import gzip
import json
from functools import cache

import regex

from corrkg_jax.text.english.data_files import find_package_file, read_word_list
from corrkg_jax.text.words import LETTERS

FUNCTION_WORDS = frozenset(read_word_list("function_words"))

# Scientific writing forms many words with these prefixes that the dictionary lacks.
_PRODUCTIVE_PREFIX = regex.compile(
    "anti|auto|bio|crowd|cyber|eco|electro|geo|hydro|hyper|immuno|inter|intra|macro|meta|micro|multi|nano|neuro|non"
    "|photo|poly|post|pre|pseudo|quasi|semi|sub|super|tele|thermo|ultra"
)
_MIN_LENGTH_AFTER_PREFIX = 5
_HYPHEN_IN_COMPOUND = regex.compile(r"\p{L}-\p{L}")


@cache
def load_word_counts() -> dict[str, int]:
    """Return pyspellchecker's English dictionary, which maps lowercase words to their frequencies.

    The file is read directly, because `SpellChecker` takes three times as long to build tables that are not used here.
    """
    path = find_package_file("spellchecker", "resources/en.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()).decode().lower())


def is_in_dictionary(word: str) -> bool:
    return word.lower() in load_word_counts()


def is_english_word(word: str) -> bool:
    """Return True if `word` is a dictionary word, or a regular plural or a prefixed form of one."""
    word = word.lower()
    forms = {word, word.removesuffix("s"), regex.sub("ies$", "y", word)}
    if prefix := _PRODUCTIVE_PREFIX.match(word):
        forms |= {form[prefix.end() :] for form in forms if len(form) >= prefix.end() + _MIN_LENGTH_AFTER_PREFIX}
    return any(map(is_in_dictionary, forms))


def is_function_word(word: str) -> bool:
    """Return True if `word` is a function word and not an uppercase acronym such as IT or WHO."""
    return word.lower() in FUNCTION_WORDS and not (len(word) > 1 and word.isupper())


def has_content_word(text: str) -> bool:
    """Return True if `text` has a word that is not a function word, or a compound such as "well-being"."""
    has_other_word = any(not is_function_word(match.group()) for match in LETTERS.finditer(text))
    return has_other_word or _HYPHEN_IN_COMPOUND.search(text) is not None
