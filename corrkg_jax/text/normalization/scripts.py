"""Converts superscripts and subscripts to baseline text without changing their meaning.

Unicode compatibility normalization alone would turn ten to the sixth power into 106.
"""

import re
import unicodedata

import regex

_CONTEXT_LENGTH = 4
_ION_CHARGE = re.compile(r"\d?[+-]")
_FOOTNOTE_MARKER = re.compile(r"[\d,* -]+|[a-z]")
# The end of a lowercase word or of a clause, where a superscript is a footnote marker and not an exponent.
_PROSE_ENDING = re.compile(r"""(?:[a-z]{4}|[a-z)][.,;:]"?)$""")
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th", "er", "e")


def get_left_context(match: re.Match[str] | regex.Match[str]) -> str:
    """Return the characters before `match` that determine how a superscript or a subscript is converted."""
    return match.string[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()]


def convert_superscript(left_context: str, superscript: str) -> str:
    """Return the baseline text for `superscript`, which follows `left_context`.

    An exponent gets a caret (10^6, m^2). An ion charge (Ca2+), an isotope mass (13C) and an ordinal suffix are
    concatenated with their word. A footnote marker or a trademark sign is removed.
    """
    text = _convert_to_baseline(superscript)
    if text.upper() in ("TM", "\u00ae") or (_PROSE_ENDING.search(left_context) and _FOOTNOTE_MARKER.fullmatch(text)):
        return ""
    previous_character = left_context[-1:]
    has_base = previous_character.isalnum() or previous_character == ")"
    is_ordinal = previous_character.isdigit() and text in _ORDINAL_SUFFIXES
    is_charge = previous_character.isalpha() and _ION_CHARGE.fullmatch(text)
    is_exponent = has_base and not (is_ordinal or is_charge or text in ("+", "-", "*", ""))
    return f"^{text}" if is_exponent else text


def convert_subscript(left_context: str, subscript: str) -> str:
    """Return the baseline text for `subscript`. It is concatenated (CO2), except for a number's radix (101_2)."""
    text = _convert_to_baseline(subscript)
    return f"_{text}" if left_context[-1:].isdigit() and text[:1].isdigit() else text


def _convert_to_baseline(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-").strip()
