"""Word tokenization for any script.

A word is a run of letters, digits and combining marks, together with the punctuation that occurs inside scientific
names. Each of these is one word: SARS-CoV-2, real-time, Node.js, .NET, U.S., CD4+, C++, Na+/K+-ATPase, TCP/IP, R&D,
Pd(OAc)2, Cr(VI), 2,4-D, 10^6. A possessive suffix is not part of a word, so "Greenland's ice" mentions Greenland.
A script that is written without spaces is split only at punctuation.
"""

import re
import unicodedata
from functools import lru_cache

import regex

from corrkg_jax.text.english.data_files import read_word_list

# L is a placeholder for the character class of letters, digits and marks.
_WORD_TEMPLATE = r"""(
    (?: L (?! (?<=\w['\u2019][sS]) \b )                                     # any start but a possessive s
      | \. (?<![^\s(]\.) (?=[A-Z]{3})                                       # .NET
    ) L*
    (?: (?=[-'&_^/.,+(]) (?:                                                # the lookahead rejects most words early
        (?: [-&_] | \^-? | '(?![sS]\b)                                      # R&D, 10^-6, don't
          | (?<=[A-Z]) / | \+[-/] | (?<=[A-Z\d]) \+ (?=[A-Z])               # TCP/IP, Na+/K+-ATPase, CD4+CD25
          | (?<=\d) (?: [.,](?=\d) | '- ) | (?<=\b[A-Z]) , (?=[A-Z]-)       # PM2.5, 5'-UTR, N,N-dimethyl
          | \. (?=[a-z]) | (?<=[A-Z]) \. (?=[A-Z](?![a-z])) | (?<=\bPh) \.  # Node.js, U.S, Ph.D
        ) L+
        | \(L+\) L+ | \([IVX]+\) | (?<=[A-Z]) \(\d\)                        # Pd(OAc)2, Cr(VI), SU(2)
    ) )*
    (?: \+\+ | \+(?!L) | (?<=[A-Z]) [\#*] (?!L) | (?<=\.[A-Z]) \. )?        # C++, CD4+, A*, U.S.
)"""
_ASCII_WORD = re.compile(_WORD_TEMPLATE.replace("L", "[A-Za-z0-9]"), re.VERBOSE)
_UNICODE_WORD = regex.compile(_WORD_TEMPLATE.replace("L", r"[\p{L}\p{N}\p{M}\u200c\u200d]"), regex.VERBOSE)

LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
"""A run of letters within a word, which is the unit of dictionary lookup."""
_ASCII_LETTERS = re.compile("[A-Za-z]+")
SENTENCE_GAP = regex.compile(r"""(?<=[.!?]["')\]]?)(?<!\b(?:e\.g|i\.e|al|vs|Fig|Dr|Mrs?|\p{Lu})\.) (?!\p{Ll})""")
"""A space after sentence-final punctuation, unless it follows an abbreviation or precedes a lowercase letter."""
ROMAN_NUMERAL = re.compile(r"(?:I{2,3}|I?V|VI{1,3}|IX|XI{1,3})[a-cA-C]?")
"""II to XIII with an optional subtype, as in "IIb". I and X are treated as letters."""

_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# One character of an unspaced script, or a run without slashes and hyphens. The minus sign of 10^-6 does not split.
_COMPOUND_PART = regex.compile(rf"{_UNSPACED_SCRIPT}\p{{M}}*|(?:(?!{_UNSPACED_SCRIPT})[^-/]|(?<=\^)-)+")
_BOUND_PREFIXES = frozenset(read_word_list("bound_prefixes"))
_TEMPORAL_PREFIXES = ("pre", "mid", "post")
_GREEK_LETTER_NAMES = ("alpha", "beta", "gamma", "kappa")
_MODIFIER_SUFFIXES = ("dependent", "like", "positive", "negative", "specific")
_MAX_GREEK_LABEL_LENGTH = 3
_MAX_ACRONYM_LENGTH = 5


def split_words(text: str) -> list[str]:
    """Return alternating gaps and words, starting and ending with a gap. Their concatenation is `text`."""
    return (_ASCII_WORD if text.isascii() else _UNICODE_WORD).split(text)


def is_ascii_words(text: str) -> bool:
    """Return True if `text` has only ASCII letters and spaces, so that `str.split` finds its words."""
    return text.isascii() and text.replace(" ", "").isalpha()


def find_words(text: str) -> list[str]:
    return text.split() if is_ascii_words(text) else split_words(text)[1::2]


def find_letter_runs(text: str) -> list[str]:
    """Equal to `LETTERS.findall`, and faster for ASCII."""
    return (_ASCII_LETTERS if text.isascii() else LETTERS).findall(text)


def has_words(text: str) -> bool:
    return _UNICODE_WORD.search(text) is not None


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


@lru_cache(maxsize=2**16)
def split_compound(word: str) -> tuple[tuple[int, int, bool], ...]:
    """Split `word` at hyphens and slashes, and between the characters of an unspaced script such as Chinese.

    Return `(start, end, continues_entity)` for each part. A phrase may start or end between two parts unless the second
    continues an entity: "graphene" can be separated from "graphene-based", but no part can be separated from
    "SARS-CoV-2", "X-ray" or "non-smoker".
    """
    if word.isascii() and word.isalnum():
        return ((0, len(word), False),)
    matches = list(_COMPOUND_PART.finditer(word))
    parts = [match.group() for match in matches]
    is_label = [*map(_is_label, parts), False]

    def is_entity_continuation(index: int) -> bool:
        if index == 0 or matches[index].start() == matches[index - 1].end():
            return False
        previous_part, part = parts[index - 1 : index + 1]
        if previous_part.lower() in _BOUND_PREFIXES:
            # "post-COVID" mentions COVID, but "pre-eclampsia" does not mention eclampsia.
            return not (previous_part.lower() in _TEMPORAL_PREFIXES and part[0].isupper())
        if is_label[index]:
            # Some databases write the dash of "Social Complexity - A Review" as an unspaced hyphen.
            return part.lower() != "a" or len(previous_part) <= _MAX_ACRONYM_LENGTH
        if index == 1 and is_label[0]:
            return not (part.endswith("ed") or part in _MODIFIER_SUFFIXES)
        return is_label[index + 1] and has_inner_capital(previous_part) and has_inner_capital(part)

    return tuple((*match.span(), is_entity_continuation(index)) for index, match in enumerate(matches))


def has_inner_capital(word: str) -> bool:
    """Return True if `word` has an uppercase letter after its first character, as acronyms do."""
    return word[1:] != word[1:].lower()


def _is_label(part: str) -> bool:
    """Return True if `part` is a distinguishing number or letter, like the second part of IL-6, PD-L1 or TNF-beta."""
    if part[0].isdigit() or ("GREEK" in unicodedata.name(part[0], "") and len(part) <= _MAX_GREEK_LABEL_LENGTH):
        return True
    is_single_letter = part[0].isascii() and not part[1:].strip("0123456789+")
    return is_single_letter or part in _GREEK_LETTER_NAMES or ROMAN_NUMERAL.fullmatch(part) is not None
