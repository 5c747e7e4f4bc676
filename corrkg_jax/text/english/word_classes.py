"""Context-free word classes, from the part-of-speech lexicon of TextBlob and from word lists."""

import re
from functools import cache, lru_cache

from corrkg_jax.text.english.data_files import build_word_masks, find_package_file, read_word_list
from corrkg_jax.text.english.inflection import singularize
from corrkg_jax.text.english.language import NON_ENGLISH_FUNCTION_WORDS
from corrkg_jax.text.english.lexicon import is_in_dictionary, load_word_counts
from corrkg_jax.text.phrase_keys import make_word_key

# The bits of a class mask. They are integers because `enum.IntFlag` operations are much slower.
FILLER = 1 << 0
NON_ENGLISH_STOP_WORD = 1 << 1
PRECEDES_VERB = 1 << 2  # "we", "they" and the modal verbs
GENERIC_NOUN = 1 << 3
GENERIC_MODIFIER = 1 << 4
NOUN = 1 << 5
MODIFIER = 1 << 6
PARTICIPLE = 1 << 7
BASE_VERB = 1 << 8
PRECEDES_NOUN = 1 << 9  # a singular common noun or an adjective
REGULAR_VERB_FORM = 1 << 10
PLURAL = 1 << 11
VERB = 1 << 12
SECONDARY_NOUN = 1 << 13  # not tagged as a noun, although its singular or its plural is

_GENERIC_NOUNS = frozenset(read_word_list("generic_nouns"))
_GENERIC_MODIFIERS = frozenset(read_word_list("generic_modifiers"))
_MASK_BY_WORD = build_word_masks(
    {
        FILLER: read_word_list("filler_words"),
        NON_ENGLISH_STOP_WORD: NON_ENGLISH_FUNCTION_WORDS,
        PRECEDES_VERB: ("we", "they", "can", "cannot", "could", "may", "might", "must", "should", "will", "would"),
    }
)
# The keys are Penn Treebank tags.
_MASK_BY_TAG = {
    **dict.fromkeys(("NNP", "NNPS", "FW"), NOUN | MODIFIER),
    **dict.fromkeys(("VB", "VBP"), VERB | BASE_VERB),
    **dict.fromkeys(("VBD", "VBZ"), VERB),
    "NN": NOUN | MODIFIER | PRECEDES_NOUN,
    "NNS": NOUN | MODIFIER | PLURAL,
    "VBG": NOUN | MODIFIER | PARTICIPLE,
    "VBN": MODIFIER | PARTICIPLE,
    "JJ": MODIFIER | PRECEDES_NOUN,
    "CD": MODIFIER,
}
_ADJECTIVE_SUFFIXES = ("al", "ble", "ful", "ient", "ish", "ive", "less", "ous", "tic")
_DERIVED_ADJECTIVE_SUFFIXES = ("al", "ble", "ic", "ive", "linear", "ous", "ular")
# Exceptions to the adjective suffixes.
_NOUN_SUFFIXES = ("fish", "material", "mineral", "metal", "crystal", "signal", "biotic", "plastic", "nutrient")
_SINGULAR_SUFFIXES = ("ics", "is", "ss", "us")
# With a capital, these are names and not a filler or a modal verb.
_AMBIGUOUS_NAMES = ("New", "May", "Will")
# A word and its first tag, unless the line is a comment.
_LEXICON_ROW = re.compile(r"^(?!;;;)(\S+) ([^\s|]*)", re.MULTILINE)


@cache
def _load_tag_lexicon() -> dict[str, str]:
    """Map each word to its most frequent tag. The file is read directly because TextBlob takes a second to import."""
    return dict(_LEXICON_ROW.findall(find_package_file("textblob", "en/en-lexicon.txt").read_text("utf-8")))


@cache
def _load_regular_verbs() -> set[str]:
    """Return every possible base form of the lexicon's verbs in -ed, such as "studi" and "study" for "studied"."""
    past_forms = [
        word
        for word, tag in _load_tag_lexicon().items()
        if tag in ("VBD", "VBN") and word.endswith("ed") and len(word) > 3
    ]
    base_forms = {form for word in past_forms for form in (word[:-1], word[:-2], word.replace("ied", "y"))}
    undoubled_forms = {word[:-3] for word in past_forms if word[-3] == word[-4]}
    return base_forms | undoubled_forms


def load_lexicons() -> None:
    """Load the data of `classify_word` before its first call."""
    load_word_counts()
    _load_regular_verbs()


@lru_cache(maxsize=2**18)
def classify_word(word: str) -> int:
    """Return the class mask of `word`."""
    tag_by_word = _load_tag_lexicon()
    lowercase = word.lower()
    key = make_word_key(word)
    form = lowercase if word.istitle() else word
    tag = tag_by_word.get(form) or tag_by_word.get(lowercase) or tag_by_word.get(word) or _guess_tag(form)
    mask = _MASK_BY_TAG.get(tag, 0) | _MASK_BY_WORD.get(lowercase, 0)
    if word.isupper() or word[-1] in "+0123456789":
        mask = (mask & ~(VERB | PLURAL)) | NOUN | MODIFIER
    elif "-" in word:
        mask |= MODIFIER
    if mask & PLURAL and (lowercase[-1] != "s" or lowercase.endswith(_SINGULAR_SUFFIXES)):
        mask &= ~PLURAL
    if not mask & NOUN and (tag_by_word.get(f"{key}s") == "NNS" or tag_by_word.get(key) == "NN"):
        mask = (mask & ~VERB) | SECONDARY_NOUN
    if word in _AMBIGUOUS_NAMES:
        mask &= ~(FILLER | PRECEDES_VERB)
    if key in _load_regular_verbs():
        mask |= REGULAR_VERB_FORM
    if key in _GENERIC_NOUNS:
        mask |= GENERIC_NOUN
    elif key in _GENERIC_MODIFIERS:
        mask |= GENERIC_MODIFIER
    return mask


def is_proper_noun(word: str) -> bool:
    """Return True if the lexicon has the lowercase `word` only as a capitalized proper noun."""
    tag_by_word = _load_tag_lexicon()
    return word not in tag_by_word and tag_by_word.get(word.capitalize()) in ("NNP", "NNPS")


def is_compound_modifier(word: str) -> bool:
    """Return True if the hyphenated `word` is a modifier, like "high-precision", "water-scarce" or "oak-based"."""
    first_part, *_, last_part = word.lower().split("-")
    if not (first_part and last_part):
        return False
    return not classify_word(last_part) & (NOUN | BASE_VERB) or _load_tag_lexicon().get(first_part) in ("JJ", "CD")


def is_adjective(word: str) -> bool:
    """Return True if `word` has an adjective suffix and is not also a noun with a plural, as "narrative" is."""
    last_part = word.rpartition("-")[2]
    has_suffix = last_part.endswith(_DERIVED_ADJECTIVE_SUFFIXES) and not last_part.endswith(_NOUN_SUFFIXES)
    if not (has_suffix and last_part.islower()):
        return False
    plural = f"{last_part}s"
    has_plural = is_in_dictionary(plural) and singularize(plural) == last_part
    return _load_tag_lexicon().get(last_part, "JJ") == "JJ" and not has_plural


def _guess_tag(word: str) -> str:
    """Tag an out-of-lexicon `word` by its suffix."""
    if word.endswith("ed"):
        return "VBN"
    if "-" in word:
        return "NN" if _is_hyphenated_name(word) else "JJ"
    if word.endswith(_ADJECTIVE_SUFFIXES) and not word.endswith(_NOUN_SUFFIXES):
        return "JJ"
    if word.endswith("s"):
        return "NNS"
    if word.endswith("ing"):
        return "VBG"
    return "RB" if word.endswith("ly") else "NN"


def _is_hyphenated_name(word: str) -> bool:
    """Return True for names such as MERS-CoV, IL-6 and 5-fluorouracil. Other hyphenated words are mostly adjectives."""
    first_part, *_, last_part = word.split("-")
    ends_in_lowercase_word = last_part.isascii() and last_part.isalpha() and last_part.islower()
    return not ends_in_lowercase_word or (len(first_part) == 1 and last_part not in _load_tag_lexicon())
