"""Whether a noun phrase continues past either end of a span, which makes the span a fragment of a longer term."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.arrays import get_next, get_previous
from corrkg_jax.text.english.tagging import Tags, tag_words
from corrkg_jax.text.english.word_classes import NOUN, classify_word, is_adjective
from corrkg_jax.text.segmentation import Words
from corrkg_jax.text.words import LETTERS
from corrkg_jax.types import Span


def _is_followed_by(words: Words, mask: np.ndarray) -> np.ndarray:
    """Return [word]: whether a phrase can continue to the next word, and `mask` is true for that word."""
    return get_next(words.continues_phrase & mask)


def _is_preceded_by(words: Words, mask: np.ndarray) -> np.ndarray:
    """Return [word]: whether a phrase can continue from the previous word, and `mask` is true for that word."""
    return words.continues_phrase & get_previous(mask)


class NounPhraseLinks(NamedTuple):
    """[word] masks that ignore generic neighbours, such as "important" and "result"."""

    has_modifier_before: np.ndarray
    has_noun_after: np.ndarray


def find_noun_phrase_links(words: Words, tags: Tags) -> NounPhraseLinks:
    """Find the words that a specific modifier precedes, and those that modify a specific noun."""
    return NounPhraseLinks(
        has_modifier_before=_is_preceded_by(words, tags.is_modifier & ~tags.is_generic_modifier & ~tags.is_plural),
        has_noun_after=_is_followed_by(words, tags.is_noun & ~tags.is_generic_noun),
    )


def _find_noun_phrase_ends(words: Words, tags: Tags) -> np.ndarray:
    """Return [word]: whether the noun phrase that contains the word ends with it."""
    flags = words.flags
    # A word in -ing is a verb if it has an object, and otherwise a noun.
    has_object = _is_followed_by(words, words.is_content | flags.is_article)
    is_verb = tags.is_verb | (tags.is_participle & (~tags.is_noun | has_object))
    is_nominal = tags.is_modifier & ~is_verb
    is_continued = _is_followed_by(words, is_nominal)

    # Two adjectives may share a noun: "ferritic and martensitic steels".
    continues_document = words.position > 0
    precedes_modifying_adjective = get_next(continues_document & is_continued & ~tags.is_noun)
    is_continued |= ~tags.is_noun & _is_followed_by(words, flags.is_conjunction & precedes_modifying_adjective)

    # An abbreviation may separate an adjective from its noun: "coordinated atomic (CA) actions".
    follows_closing_bracket = continues_document & words.gaps.expand([gap == ") " for gap in words.gaps.unique], bool)
    is_abbreviation = flags.follows_opening_bracket & flags.is_acronym
    for index in np.flatnonzero(get_next(is_abbreviation & get_next(follows_closing_bracket & is_nominal))):
        text = words.documents[words.document_index[index]].document.text
        is_continued[index] |= is_adjective(text[words.start[index] : words.end[index]])
    return ~is_continued


class PhraseEndings(NamedTuple):
    """Properties of a phrase's last word, by the phrase's end offset in `text`. Each list has one entry per word."""

    text: str
    word_starts: list[int]
    word_ends: list[int]
    is_noun: list[bool]
    ends_noun_phrase: list[bool]

    def count_endings(self, spans: Sequence[Span]) -> tuple[int, int]:
        """Return the number of `spans` that end with a noun, and the number that end a noun phrase."""
        noun_count = final_count = 0
        for _, end in spans:
            index = bisect_left(self.word_ends, end, hi=len(self.word_ends) - 1)
            if end >= self.word_ends[index]:
                noun_count += self.is_noun[index]
                final_count += self.ends_noun_phrase[index]
            else:
                # The phrase ends before a hyphen, as "deep learning" does in "deep learning-based".
                parts = LETTERS.findall(self.text[self.word_starts[index] : end])
                noun_count += not parts or bool(classify_word(parts[-1]) & NOUN)
                final_count += 1
        return noun_count, final_count


def find_phrase_endings(words: Words) -> list[PhraseEndings]:
    """Tag `words`, and return the endings of each document."""
    tags = tag_words(words)
    columns = words.start, words.end, tags.is_noun, _find_noun_phrase_ends(words, tags)
    return [
        PhraseEndings(normalized.document.text, *(column[rows].tolist() for column in columns))
        for normalized, rows in zip(words.documents, words.slice_by_document(np.arange(len(words.start))), strict=True)
    ]
