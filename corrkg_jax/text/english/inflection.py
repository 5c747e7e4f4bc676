"""Singular forms of English nouns. Phrase keys are built from them, so the results must not change."""

import re

from corrkg_jax.text.english.data_files import read_word_list
from corrkg_jax.text.english.lexicon import load_word_counts

IRREGULAR_PLURALS: dict[str, str] = dict(map(str.split, read_word_list("irregular_plurals")))
"""Maps a plural to its singular."""

_INVARIANT_NOUNS = frozenset(read_word_list("invariant_nouns"))
# Most words in -ics name a discipline, and become adjectives without the s. These are countable nouns instead.
_COUNTABLE_IC_NOUN = re.compile(
    "topic|metric|logic|fabric|mosaic|clinic|critic|comic|relic|lyric|tactic|rubric|panic|characteristic|heuristic"
    r"|ceramic|academic|\w*(?:biotic|plastic|demic|psychotic|septic|esthetic(?<=anesthetic)|algesic|uretic)|cosmetic"
)
# Suffix replacements for words in -es, in order of priority.
_SUFFIX_RULES = (
    (re.compile(r"(?<=[yoei])ses$|(?<=sta)ses$"), "sis"),  # analyses, metastases
    (re.compile(r"(?<=..)ies$"), "y"),  # studies
    (re.compile(r"(?<=ss|sh|zz)es$|(?<=x)es$"), ""),  # classes, boxes
    (re.compile(r"s$"), ""),  # caches
    (re.compile(r"(?<=ch|.[sz]|.o)es$"), ""),  # batches, viruses, potatoes
    (re.compile(r"ices$"), "ix"),  # matrices
    (re.compile(r"ices$"), "ex"),  # vertices
)
# In shorter words, an ending that resembles a plural suffix is often part of the stem.
_MIN_INFLECTED_LENGTH = 5
_MIN_PLURAL_LENGTH = 4


def singularize(word: str) -> str:
    """Return the singular of the lowercase noun `word`. Any other word is unchanged, or loses only a final s."""
    if word in IRREGULAR_PLURALS:
        return IRREGULAR_PLURALS[word]
    dictionary = load_word_counts()
    is_long = len(word) >= _MIN_INFLECTED_LENGTH
    if word[-1] != "s":
        if is_long and word[-1] == "i" and f"{word[:-1]}us" in dictionary:
            return f"{word[:-1]}us"
        return word[:-1] if is_long and word.endswith("ae") else word
    if len(word) < _MIN_PLURAL_LENGTH or word in _INVARIANT_NOUNS or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ics"):
        return word[:-1] if _COUNTABLE_IC_NOUN.fullmatch(word[:-1]) else word
    if not word.endswith("es"):
        return word[:-1] if is_long or word[:-1] in dictionary else word
    forms = [suffix.sub(replacement, word) for suffix, replacement in _SUFFIX_RULES if suffix.search(word)]
    dictionary_form = next((form for form in forms if form in dictionary), None)
    # The dictionary lacks many technical words. They take the first matching rule other than the rare -sis.
    return dictionary_form or next(form for form in forms if not form.endswith("sis"))
