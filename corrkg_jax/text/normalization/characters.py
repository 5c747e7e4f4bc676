"""Unicode normalization: applies NFKC, folds quotes and dashes to ASCII, and removes invisible characters."""

import re
import unicodedata

import regex

from corrkg_jax.text.normalization.rewriting import Replacement, TextRewriter
from corrkg_jax.text.normalization.scripts import convert_subscript, convert_superscript, get_left_context

_SOFT_LINE_BREAK_OR_ANSI_COLOR = re.compile(r"(?:\r?\n)?\u00ad[ \t]*\r?\n\s*|\x1b\[[\d;]*m")
_SPECIAL_CHARACTERS = regex.compile(
    r"(?P<superscript>[\u00b2\u00b3\u00b9\u2070-\u207f\u02b0-\u02b8\u02e1-\u02e3\u1d43-\u1d5b]+)"
    r"|(?P<subscript>[\u2080-\u209c]+)"
    r"|[^\x00-\x7f]\p{M}*|[A-Za-z]\p{M}+"  # a non-ASCII character, or a letter with combining marks
    r"|[\x00-\x08\x0e-\x1f\x7f]"  # an ASCII control character
)
# These override NFKC.
_REPLACEMENT_BY_CHARACTER = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u00b4\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2014\u2015", " - "),  # em dashes
    **dict.fromkeys("\u00ae\u2122\u2120", ""),  # trademark signs
    **dict.fromkeys("\u00ba\u02da", "\u00b0"),  # substitutes for the degree sign
    "\u24d2": "\u00a9",  # a substitute for the copyright sign
}
# These are invisible, but part of the spelling in Persian and in Indic scripts.
_ZERO_WIDTH_JOINERS = "\u200c\u200d"


def normalize_characters(rewriter: TextRewriter) -> None:
    rewriter.replace_matches(_SOFT_LINE_BREAK_OR_ANSI_COLOR, "")
    rewriter.rewrite_matches(_SPECIAL_CHARACTERS, _replace_characters)


def _replace_characters(match: regex.Match[str]) -> list[Replacement]:
    characters = match.group()
    category = unicodedata.category(characters[0])
    if match.lastgroup:
        convert_script = convert_superscript if match["superscript"] else convert_subscript
        new_text = convert_script(get_left_context(match), characters)
    elif category in ("Cf", "Cc") and characters[0] not in _ZERO_WIDTH_JOINERS and not characters.isspace():
        new_text = ""
    elif category == "No":
        new_text = _convert_number_symbol(get_left_context(match), characters)
    else:
        compatibility_form = unicodedata.normalize("NFKC", characters)
        new_text = _REPLACEMENT_BY_CHARACTER.get(characters, compatibility_form).replace("\u2212", "-")
    return [] if new_text == characters else [(*match.span(), new_text)]


def _convert_number_symbol(left_context: str, symbol: str) -> str:
    """Convert a fraction or a circled number to digits, with spaces that separate it from adjacent digits."""
    digits = unicodedata.normalize("NFKC", symbol).replace("\u2044", "/")
    if digits == symbol:
        return symbol
    prefix = " " if left_context[-1:].isalnum() else ""
    suffix = "" if "/" in digits else " "
    return prefix + digits + suffix
