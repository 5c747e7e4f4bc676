"""Unwraps hard-wrapped lines, and keeps the line breaks that end a paragraph or a list item."""

import re
from itertools import groupby

from corrkg_jax.text.english.lexicon import FUNCTION_WORDS, is_in_dictionary
from corrkg_jax.text.normalization.rewriting import Replacement, TextRewriter

# A hyphen at a line break, with the words on its left and right.
_LINE_END_HYPHEN = re.compile(r"(?<!\w)(?P<left>\w+)(?P<gap>-[ \t]*\r?\n[ \t]*)(?=(?P<right>\w+))")
# The lookahead finds overlapping pairs: "a-b" and "b-c" in "a-b-c".
_HYPHENATED_PAIR = re.compile(r"(?<!\w)(?=(\w+-\w+))")
_CONJUNCTIONS = ("and", "or", "nor", "to", "versus", "vs")
# Any whitespace other than a single space.
_IRREGULAR_WHITESPACE = re.compile(r"\s{2,}|[^\S ]")
# A line is too short to have been wrapped if it is below this fraction of the longest line, or below the minimum width.
_SHORT_LINE_RATIO = 0.6
_MIN_COLUMN_WIDTH = 28
_MAX_LOWERCASE_ITEM_LENGTH = 60
_MIN_LIST_LENGTH = 3
# A list that is not delimited from the surrounding sentences needs this many items, all capitalized.
_MIN_UNDELIMITED_LIST_LENGTH = 4


def join_hyphenated_words(rewriter: TextRewriter) -> None:
    """Join words that are split at a line break: "ground-" + "water" loses its hyphen and "low-" + "income" keeps it.

    Other occurrences in the text decide, and otherwise the dictionary. The hanging hyphen in "pre- and post-operative"
    is preserved.
    """
    if not _LINE_END_HYPHEN.search(rewriter.text):
        return
    lowercase_text = rewriter.text.lower()
    words = set(re.findall(r"\w+", lowercase_text))
    hyphenated_pairs = set(_HYPHENATED_PAIR.findall(lowercase_text))

    def choose_separator(match: re.Match[str]) -> str:
        left, right = match["left"], match["right"]
        joined_word = left + right
        if joined_word.lower() in words:
            return ""
        if f"{left}-{right}".lower() in hyphenated_pairs:
            return "-"
        if right in _CONJUNCTIONS and not is_in_dictionary(joined_word):
            continues_compound = match.string.startswith("-", match.end("right"))
            return "-" if continues_compound else "- "
        if not joined_word.isalpha() or left.isupper() != right.isupper() or right.istitle():
            return "-"
        is_one_word = is_in_dictionary(joined_word) or not (is_in_dictionary(left) and is_in_dictionary(right))
        return "" if is_one_word else "-"

    rewriter.rewrite_matches(
        _LINE_END_HYPHEN, lambda match: [(match.start("gap"), match.end("gap"), choose_separator(match))]
    )


def collapse_lines(rewriter: TextRewriter) -> None:
    """Reduce whitespace to one space between words, or to one line feed after a paragraph or a list item.

    A paragraph ends at an empty line, or at a short line that is followed by a capital letter.
    """
    text = rewriter.text
    lines = [line.strip() for line in text.splitlines()]
    min_wrapped_length = max(_SHORT_LINE_RATIO * max(map(len, lines), default=0), _MIN_COLUMN_WIDTH)
    item_indices = _find_list_items(lines) if len(lines) >= _MIN_LIST_LENGTH else set()
    replacements: list[Replacement] = []
    line_index = 0
    for match in _IRREGULAR_WHITESPACE.finditer(text):
        start, end = match.span()
        # The padding makes `splitlines` count leading and trailing breaks.
        break_count = len(f"x{match.group()}x".splitlines()) - 1
        if start == 0 or end == len(text):
            separator = ""
        elif break_count == 1:
            ends_paragraph = text[end].isupper() and len(lines[line_index]) < min_wrapped_length
            separator = "\n" if ends_paragraph or line_index in item_indices else " "
        else:
            separator = "\n" if break_count > 1 else " "
        replacements.append((start, end, separator))
        line_index += break_count
    rewriter.apply_replacements(replacements)


def _find_list_items(lines: list[str]) -> set[int]:
    """Return the indices of the `lines` that are items of a list without markers."""
    item_indices: set[int] = set()
    for is_candidate, group in groupby(range(len(lines)), lambda index: _can_be_list_item(lines[index])):
        if not is_candidate:
            continue
        indices = list(group)
        previous_line = lines[indices[0] - 1] if indices[0] > 0 else ""
        next_line = lines[indices[-1] + 1] if indices[-1] + 1 < len(lines) else ""
        is_capitalized = [lines[index][0].isupper() for index in indices]
        starts_sentence = is_capitalized[0] or not previous_line or previous_line[-1] in ".:!?"
        is_delimited = starts_sentence and not next_line[:1].islower()
        if (is_delimited and len(indices) >= _MIN_LIST_LENGTH) or (
            all(is_capitalized) and len(indices) >= _MIN_UNDELIMITED_LIST_LENGTH
        ):
            item_indices.update(indices)
    return item_indices


def _can_be_list_item(line: str) -> bool:
    """Return False if `line` has sentence punctuation, or starts or ends with a function word."""
    words = line.split()
    if not words or line[-1] in ",.:;!?-" or ". " in line or words[-1] in FUNCTION_WORDS or words[0] in FUNCTION_WORDS:
        return False
    return len(line) <= _MAX_LOWERCASE_ITEM_LENGTH or line[0].isupper()
