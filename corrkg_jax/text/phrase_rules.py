"""Rules that apply to every candidate phrase: trimming, well-formedness and the choice of spelling."""

import re
from collections.abc import Sequence
from functools import lru_cache

from corrkg_jax.text.english.lexicon import has_content_word, is_function_word

_UNPUNCTUATED_PHRASE = re.compile(r"[A-Za-z]+(?: [A-Za-z\d-]+)*")
_TRAILING_PARENTHESIS = re.compile(r" \([^()]*\)?$")
# Punctuation at either end of a phrase, except the final period of "U.S.".
_OUTER_PUNCTUATION = re.compile(r"""^[\s,:!?"'/-]+|(?:(?<!\.[A-Z])|(?!\.$))[\s,.:!?"'/-]{1,50}$""")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
# A bracket, a replacement character or a backslash, or a function word at either end.
_MALFORMATION = re.compile(
    r"[()\[\]{}\ufffd\\]|^(?:the|an|of|and|or|with|for|to) | (?:the|an?|of|and|or|with|for|to|by|is)$"
)
# A spelling that is rarer than this fraction of the most frequent one is treated as a typing error.
_MIN_RELATIVE_FREQUENCY = 0.25


def trim_phrase(phrase: str) -> str:
    """Remove outer punctuation and a trailing parenthesis, as in "protein kinase C (PKC)" or "interleukin-6 (IL-6"."""
    return _OUTER_PUNCTUATION.sub("", _TRAILING_PARENTHESIS.sub("", phrase))


@lru_cache(maxsize=2**14)
def is_well_formed(phrase: str) -> bool:
    """Return True if `phrase` has a content word, valid characters and balanced brackets, and is no clause fragment."""
    words = phrase.split(" ")
    if _UNPUNCTUATED_PHRASE.fullmatch(phrase) and not (is_function_word(words[0]) or is_function_word(words[-1])):
        return True
    # Two passes allow one level of nesting.
    without_brackets = _INNERMOST_BRACKETS.sub("_", _INNERMOST_BRACKETS.sub("_", phrase))
    return has_content_word(phrase) and not _MALFORMATION.search(without_brackets)


def choose_spelling(forms: Sequence[str], generated_form: str = "") -> str:
    """Choose the display form among the `forms` that a phrase has in a text.

    The form with the lowest count of capitals is preferred, as in mid-sentence, then the inflection of
    `generated_form`, then the most frequent form. Rare spellings, such as one "hiv" among many "HIV", are excluded.
    """
    if forms.count(forms[0]) == len(forms):
        return forms[0]
    form_counts = dict.fromkeys(forms, 0)
    spelling_counts = dict.fromkeys(map(_lowercase_title_case, forms), 0)
    for form in forms:
        form_counts[form] += 1
        spelling_counts[_lowercase_title_case(form)] += 1
    min_count = _MIN_RELATIVE_FREQUENCY * max(spelling_counts.values())
    frequent_forms = [form for form in form_counts if spelling_counts[_lowercase_title_case(form)] >= min_count]
    inflection = generated_form.lower()
    return min(frequent_forms, key=lambda form: (_count_capitals(form), form.lower() != inflection, -form_counts[form]))


def _count_capitals(form: str) -> int:
    return 0 if form.islower() else sum(map(str.isupper, form))


@lru_cache(maxsize=2**10)
def _lowercase_title_case(form: str) -> str:
    return form if form.islower() else " ".join(word.lower() if word.istitle() else word for word in form.split())
