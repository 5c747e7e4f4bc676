"""Repairs the damage that wrong decoding, PDF extraction and stripped markup do to words."""

import re
import unicodedata

from corrkg_jax.text.english.data_files import read_word_list
from corrkg_jax.text.english.lexicon import is_english_word, is_function_word
from corrkg_jax.text.normalization.rewriting import Replacement, TextRewriter

COMBINING_MARK_BY_ACCENT = {
    "`": "\u0300",
    "\u00b4": "\u0301",
    "\u02c6": "\u0302",
    "\u02dc": "\u0303",
    "\u00af": "\u0304",
    "\u02d8": "\u0306",
    "\u02d9": "\u0307",
    "\u00a8": "\u0308",
    "\u02da": "\u030a",
    "\u02dd": "\u030b",
    "\u02c7": "\u030c",
    "\u00b8": "\u0327",
}
"""The spacing accents, which older TeX fonts print as separate glyphs."""

# Non-ASCII characters that start like a multibyte UTF-8 sequence in Windows-1252 or Mac Roman.
_POSSIBLE_MOJIBAKE = re.compile(
    r"[\u00c2-\u00f4\u221a\u201a\u00ac\u0152](?:[^\x00-\x7f]|(?<=[\u00c2\u00c3])(?= ))[^\x00-\x7f]{0,200}"
)
_MOJIBAKE_CONTEXT = re.compile(r"[\x00-\x7f]{0,8}")
_MOJIBAKE_CONTEXT_LENGTH = 8

# An accent, unless it stands for the apostrophe of a contraction or a backtick starts code.
_LOOSE_ACCENT = re.compile(
    rf"[{''.join(COMBINING_MARK_BY_ACCENT)}](?!(?<=[`\u00b4])(?:[stdm]|re|ve|ll)\b)(?:(?<!`)|(?<=[A-Za-z]`)(?=[a-z]))"
)
_VOWELS = "aeiouy\u0131AEIOUY"

_SPLIT_LIGATURE = re.compile(
    r"(?<![^\W\d])(?P<left>[^\W\d]{0,30}?(?:[\ufb00-\ufb04]|f[il]))(?P<gap> )(?=(?P<right>[a-z]+))"
)
_LIGATURE_GLYPH = re.compile(r"[\ufb00-\ufb04]")
_MIN_UNAMBIGUOUS_WORD_LENGTH = 4

_WORD_WITH_LOST_CHARACTER = re.compile(r"(?<![^\W\d])(?P<left>[^\W\d]*+)\ufffd++(?P<right>[^\W\d]*+)")
_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl")
_PHRASE_BREAK = " - "

_HEADING_WORD = rf"(?:{'|'.join(read_word_list('heading_words'))})s?"
_ATTACHED_HEADING = re.compile(rf"(?=[A-Z])(?i:{_HEADING_WORD}(?:(?: and | of |[ /]){_HEADING_WORD}){{0,3}})")
_ATTACHED_HEADING_HINT = re.compile(
    r"[A-Z](?<=[a-zA-Z]{4})(?i:(?<=ground.)|(?<=ethods.)|(?<=esults.)|(?<=lusion.)|(?<=usions.))"
)
_SENTENCE_START = re.compile(r"^\s*+|[.!?)\n] ?")
_CAPITALIZED_WORD = re.compile(r"(?<=[a-z])[A-Z\d]|[A-Z][a-z ]")
_MIN_ATTACHED_HEADINGS = 2


def repair_mojibake(rewriter: TextRewriter) -> None:
    """Restore UTF-8 that was decoded in another encoding. ftfy decides whether a sequence is such damage."""
    rewriter.rewrite_matches(_POSSIBLE_MOJIBAKE, _replace_mojibake)


def _replace_mojibake(match: re.Match[str]) -> list[Replacement]:
    import ftfy

    preceding_text = match.string[max(match.start() - _MOJIBAKE_CONTEXT_LENGTH, 0) : match.start()]
    prefix = _MOJIBAKE_CONTEXT.match(preceding_text[::-1])[0][::-1]  # type: ignore[index]
    suffix = _MOJIBAKE_CONTEXT.match(match.string, match.end())[0]  # type: ignore[index]
    damaged_text = match[0] + suffix
    repaired_text = ftfy.fix_encoding(prefix + damaged_text)
    if not repaired_text.startswith(prefix) or (repaired_text := repaired_text[len(prefix) :]) == damaged_text:
        return []
    # ftfy may consume a space that was once a no-break space, so the replacement can extend into the suffix.
    kept_length = next(
        length for length in range(len(suffix), -1, -1) if repaired_text.endswith(suffix[len(suffix) - length :])
    )
    end = match.start() + len(damaged_text) - kept_length
    return [(match.start(), end, repaired_text[: len(repaired_text) - kept_length])]


def compose_accent(letter: str, accent: str) -> str | None:
    """Return the one character for `letter` with the spacing `accent`, or None if Unicode has none."""
    composed = unicodedata.normalize("NFC", letter.replace("\u0131", "i") + COMBINING_MARK_BY_ACCENT[accent])
    return composed if len(composed) == 1 and letter.isalpha() else None


def attach_loose_accents(rewriter: TextRewriter) -> None:
    """Combine each spacing accent with the letter after it or, if only that one can take it, the letter before."""
    replacements: list[Replacement] = []
    for match in _LOOSE_ACCENT.finditer(rewriter.text):
        offset = match.start()
        before, after = rewriter.text[max(offset - 1, 0) : offset], rewriter.text[offset + 1 : offset + 2]
        # An acute accent between a letter and a capital is an apostrophe, as in d'Alembert.
        if match[0] == "\u00b4" and before.isalpha() and after.isupper():
            continue
        can_be_apostrophe = match[0] in "`\u00b4"
        candidates = [
            (letter not in _VOWELS, index, start, composed)
            for index, (start, letter) in enumerate([(offset, after), (offset - 1, before)])
            if letter and (composed := compose_accent(letter, match[0]))
            if letter in _VOWELS or not (can_be_apostrophe and index)
        ]
        if candidates:
            *_, start, composed = min(candidates)
            if not replacements or replacements[-1][1] <= start:
                replacements.append((start, start + 2, composed))
    rewriter.apply_replacements(replacements)


def join_split_ligatures(rewriter: TextRewriter) -> None:
    """Remove the space that PDF extraction inserts after a ligature, unless the ligature ends a word."""
    text = rewriter.text
    if "fi " in text or "fl " in text or (not text.isascii() and _LIGATURE_GLYPH.search(text)):
        rewriter.rewrite_matches(_SPLIT_LIGATURE, _replace_ligature_gap)


def _replace_ligature_gap(match: re.Match[str]) -> list[Replacement]:
    left, right = unicodedata.normalize("NFKC", match["left"]), match["right"]
    is_right_word = is_function_word(right) or (len(right) >= _MIN_UNAMBIGUOUS_WORD_LENGTH and is_english_word(right))
    if is_english_word(left + right):
        is_split = not (is_right_word and len(left) > 2 and is_english_word(left))
    else:
        has_ligature_glyph = not match["left"][-1].isascii()
        is_split = has_ligature_glyph and not (is_right_word or (is_english_word(left) and left.endswith("ff")))
    return [(*match.span("gap"), "")] if is_split else []


def repair_lost_characters(rewriter: TextRewriter) -> None:
    """Replace U+FFFD in a word with the apostrophe or the ligature that it must have been, or else drop the word."""
    rewriter.rewrite_matches(_WORD_WITH_LOST_CHARACTER, _replace_lost_character)


def _replace_lost_character(match: re.Match[str]) -> list[Replacement]:
    left, right = match["left"], match["right"]
    lost_span = match.end("left"), match.start("right")
    if left and right in ("s", "t"):
        return [(*lost_span, "'")]
    are_words = [not part or (len(part) > 2 and is_english_word(part)) or part.isupper() for part in (left, right)]
    if all(are_words):  # The lost character was a dash or a quotation mark.
        return [(*lost_span, " ")]
    ligature = next((ligature for ligature in _LIGATURES if is_english_word(left + ligature + right)), None)
    return [(*lost_span, ligature)] if ligature else [(*match.span(), _PHRASE_BREAK)]


def separate_attached_headings(rewriter: TextRewriter) -> None:
    """Turn "surgery.MethodsWe" into "surgery. Methods: We", if the text has several such headings."""
    text = rewriter.text
    if not _ATTACHED_HEADING_HINT.search(text):
        return
    heading_spans = []
    for sentence_start in _SENTENCE_START.finditer(text):
        offset = sentence_start.end()
        while (heading := _ATTACHED_HEADING.match(text, offset)) and _CAPITALIZED_WORD.match(text, heading.end()):
            heading_spans.append(heading.span())
            offset = heading.end()
    if len(heading_spans) < _MIN_ATTACHED_HEADINGS:
        return
    replacements: list[Replacement] = []
    for start, end in heading_spans:
        if text[start - 1 : start] in (".", "!", "?", ")"):
            replacements.append((start, start, " "))
        replacements.append((end, end, ":\n\n" if _ATTACHED_HEADING.match(text, end) and start == 0 else ": "))
    rewriter.apply_replacements(replacements)
