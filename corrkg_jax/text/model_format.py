"""The text format of a model's sources and targets, which its corrkg.json records."""

import re
from dataclasses import dataclass, fields
from itertools import chain, pairwise
from typing import Any

import regex

from corrkg_jax.errors import InputError
from corrkg_jax.text.english.lexicon import is_in_dictionary
from corrkg_jax.text.stemming import StemIndex, Stems, stem_phrase
from corrkg_jax.text.words import LETTERS, collapse_whitespace
from corrkg_jax.types import Document

UNPUNCTUATED_PARAGRAPH_END = regex.compile(r"(?<=[\p{L}\p{N})])\n")

_ALPHANUMERIC_RUN = regex.compile(r"[\p{L}\p{N}\p{M}]+")
# Four or more consecutive words in upper case, and a faster pattern that any text with such a run matches.
_UPPERCASE_RUN = regex.compile(r"(?<!\p{L})\p{Lu}{2,}+(?:[^\p{L}\n]++\p{Lu}++(?!\p{L})){3,}")
_UPPERCASE_PREFILTER = re.compile(r"[A-Z\u00c0-\u052f][^a-z]{7}")
_MAX_HEADING_WORDS = 25
_MAX_ACRONYM_LENGTH = 9
_MAX_DICTIONARY_ACRONYM_LENGTH = 6


def get_title(document: Document) -> str:
    """Return the title or, if there is none, a short first paragraph that other paragraphs follow."""
    heading, _, remainder = document.abstract.partition("\n")
    return document.title or (heading if remainder and len(heading.split()) <= _MAX_HEADING_WORDS else "")


def _is_all_caps_prose(uppercase_text: str) -> bool:
    """Return True if `uppercase_text` consists of ordinary words, and False if it is a list of acronyms."""
    words = LETTERS.findall(uppercase_text)
    dictionary_words = [word for word in words if is_in_dictionary(word)]
    has_long_word = any(
        len(word) > (_MAX_DICTIONARY_ACRONYM_LENGTH if word in dictionary_words else _MAX_ACRONYM_LENGTH)
        for word in words
    )
    return has_long_word or (" " in uppercase_text and 2 * len(dictionary_words) > len(words))


def lowercase_all_caps(text: str) -> str:
    """Lower-case an all-caps text, first line or run of words, without changing any offset.

    A word that the rest of `text` also has in upper case is an acronym, and is left unchanged.
    """
    first_line = text.partition("\n")[0]
    prefix_length = len(text) if text.isupper() else len(first_line) if first_line.isupper() else 0
    spans = [(0, prefix_length)]
    if _UPPERCASE_PREFILTER.search(text, prefix_length):
        spans += [match.span() for match in _UPPERCASE_RUN.finditer(text, prefix_length)]
    spans = [(start, end) for start, end in spans if _is_all_caps_prose(text[start:end])]
    if not spans:
        return text

    # Pieces alternate between mixed-case text and all-caps prose.
    pieces = [text[start:end] for start, end in pairwise([0, *chain.from_iterable(spans), len(text)])]
    acronyms = {word for word in LETTERS.findall(" ".join(pieces[::2])) if len(word) > 1 and word.isupper()}
    pieces[1::2] = [
        LETTERS.sub(lambda match: match[0] if match[0] in acronyms else match[0].lower(), piece)
        for piece in pieces[1::2]
    ]
    lowercased = "".join(pieces)
    return lowercased if len(lowercased) == len(text) else text


def convert_to_prose(text: str) -> str:
    """Format normalized `text` like pretraining data: one line, with no all-caps prose and a period per paragraph."""
    text = lowercase_all_caps(text)
    return UNPUNCTUATED_PARAGRAPH_END.sub(". ", text).replace("\n", " ") if "\n" in text else text


def _lowercase_unless_acronym(match: regex.Match[str]) -> str:
    """Lower-case the matched word, unless it is one letter or has an upper-case letter after its first (LiDAR)."""
    word = match.group()
    return word if len(word) == 1 or word[1:] != word[1:].lower() else word.lower()


@dataclass(frozen=True)
class TextFormat:
    """The separators that a model was trained with."""

    title_separator: str = ". "
    phrase_separator: str = ";"

    @classmethod
    def from_entries(cls, entries: dict[str, Any]) -> "TextFormat":
        field_names = {field.name for field in fields(cls)}
        for name, value in entries.items():
            if name not in field_names or not isinstance(value, str) or not value:
                raise InputError(f"The model's corrkg.json has a text format that is not known: {name} = {value!r}.")
        return cls(**entries)

    def format_source(self, title: str, body: str) -> str:
        """Join `title`, without its final period, and `body` with the title separator."""
        title = title.strip().removesuffix(".")
        return (f"{title}{self.title_separator}{body.strip()}" if title else body).strip()

    def order_target_phrases(self, document: Document) -> list[str]:
        """Return the distinct gold phrases in lower case: present ones by first occurrence, then absent ones."""
        phrase_by_stems: dict[Stems, str] = {}
        for phrase in self.parse_phrases(self.phrase_separator.join(document.keyphrases or ())):
            lowercased = _ALPHANUMERIC_RUN.sub(_lowercase_unless_acronym, collapse_whitespace(phrase))
            phrase_by_stems.setdefault(stem_phrase(phrase), lowercased)
        phrase_by_stems.pop((), None)
        stem_index = StemIndex(document.text, len(document.title))

        def find_first_offset(stems: Stems) -> int:
            spans = stem_index.find_spans(stems)
            return spans[0][0] if spans else len(document.text)

        return [phrase_by_stems[stems] for stems in sorted(phrase_by_stems, key=find_first_offset)]

    def format_target(self, phrases: list[str]) -> str:
        """Join `phrases` with the phrase separator. Each gets a leading space, so that it tokenizes as in a source."""
        return self.phrase_separator.join(f" {phrase}" for phrase in phrases)

    def parse_phrases(self, hypothesis: str, *, is_truncated: bool = False) -> list[str]:
        """Split a decoded beam into phrases. The last phrase of a truncated beam is incomplete, and is dropped."""
        parts = hypothesis.split(self.phrase_separator)
        return [phrase for part in (parts[:-1] if is_truncated else parts) if (phrase := part.strip())]
