"""Finds the mentions of phrases in a text by their phrase keys."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.hashing import hash_texts
from corrkg_jax.text.phrase_keys import PHRASE_SUFFIX, make_gap_key, make_phrase_key, make_word_key
from corrkg_jax.text.spans import SpanIndices, iterate_spans_by_length
from corrkg_jax.text.word_parts import WordParts
from corrkg_jax.text.words import LETTERS
from corrkg_jax.types import Span


class KeyIndex:
    """A set of phrase keys, stored as sorted hashes so that whole arrays of spans are matched at once."""

    def __init__(self, keys: Sequence[str]) -> None:
        hashes, _ = hash_texts(keys)
        self._key_indices = hashes.argsort()
        self._hashes = hashes[self._key_indices]

    def match_spans(
        self, span_groups: Iterable[SpanIndices], hash_spans: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the key index, the first unit and the last unit of each span in `span_groups` that has a key."""
        matches = []
        for first, last in span_groups:
            span_hashes = hash_spans(first, last)
            positions = self._hashes.searchsorted(span_hashes) % len(self._hashes)
            is_match = self._hashes[positions] == span_hashes
            matches.append((self._key_indices[positions[is_match]], first[is_match], last[is_match]))
        key_indices, first, last = map(np.concatenate, zip(*matches, strict=True))
        return key_indices, first, last


class TermIndex:
    """A vocabulary's terms, prepared for `PhraseIndex.find_terms`."""

    def __init__(self, spelling_by_key: Mapping[str, str]) -> None:
        self.spelling_by_key = spelling_by_key
        self.max_key_length = max(map(len, spelling_by_key), default=0)
        # A key may end in a suffix that follows its last word ("Alzheimer's"), so it is also indexed without it.
        keys_by_prefix = {key: [key] for key in spelling_by_key}
        for key in spelling_by_key:
            if key.endswith(("'", ")")):
                keys_by_prefix.setdefault(key[:-1], []).append(key)
        self.key_index = KeyIndex(list(keys_by_prefix))
        self.key_groups = list(keys_by_prefix.values())
        """For each entry of `key_index`, the keys of the terms that may occur at a span that matches it."""


class Mention(NamedTuple):
    """An occurrence of a phrase in the normalized text."""

    span: Span
    entity_span: Span
    """`span`, extended to cover any entity that it splits: from "type" to "type 2 diabetes"."""
    splits_word: bool
    """Whether the entity that it splits is a single word, as "SARS" splits "SARS-CoV-2"."""
    is_ignored: bool
    """Whether it overlaps boilerplate or a formula."""
    first_word: int
    last_word: int
    """Indices into the arrays of `Words`."""


class PhraseIndex:
    """The phrase key of one whole document of `parts`. The key of any phrase of the document is a substring of it."""

    def __init__(self, parts: WordParts, document_index: int = 0) -> None:
        start, stop = parts.document_offsets[document_index : document_index + 2]
        words = parts.words
        self.text = words.documents[document_index].document.text
        self._parts = parts
        self._part_slice = slice(start, stop)
        trailing_gap = self.text[parts.end[stop - 1] :] if stop > start else ""
        self._document_key = parts.document_keys[document_index] + make_gap_key(trailing_gap)
        self._key_starts, self._key_ends = parts.key_start[start:stop].tolist(), parts.key_end[start:stop].tolist()
        # Few elements of these are read. A memoryview returns each as a Python number without converting the others.
        columns = parts.start, parts.end, parts.entity_start, parts.entity_end, parts.word_index
        self._starts, self._ends, self._entity_starts, self._entity_ends, self._word_indices = (
            column[start:stop].data for column in columns
        )
        self._is_content, self._is_function_word = words.is_content.data, words.flags.is_function_word.data
        self._is_ignored = words.is_ignored.data

    @cached_property
    def forms(self) -> list[str]:
        """The document's words."""
        forms, word_indices = self._parts.words.forms, self._word_indices
        indices = forms.indices[word_indices[0] : word_indices[-1] + 1].tolist() if word_indices else []
        return list(map(forms.unique.__getitem__, indices))

    @cached_property
    def word_keys(self) -> set[str]:
        return set(map(make_word_key, set(self.forms)))

    def find_mentions(self, phrase: str) -> list[Mention]:
        """Return the mentions of `phrase`, in any form that has its key."""
        return list(self.iterate_mentions(make_phrase_key(phrase), phrase))

    def iterate_mentions(self, key: str, spelling: str) -> Iterator[Mention]:
        """Yield the mentions of the phrase that has `key` and is written as `spelling`."""
        key_start = self._document_key.find(key) if key else -1
        while key_start >= 0:
            first_part = bisect_right(self._key_starts, key_start) - 1
            if self._key_starts[first_part] == key_start and (
                mention := self._create_mention(first_part, key, spelling)
            ):
                yield mention
            key_start = self._document_key.find(key, key_start + 1)

    def find_terms(self, terms: TermIndex) -> Iterator[tuple[str, Mention]]:
        """Yield the key and the mention for each occurrence of one of `terms`, in the order of the text."""
        part_count, offset = len(self._key_starts), self._part_slice.start
        if not part_count or not terms.max_key_length:
            return
        # Spaces are not part of a key, so only the longest key's length bounds the number of parts in a term.
        end_limits = np.searchsorted(self._key_ends, np.add(self._key_starts, terms.max_key_length), "right")
        max_part_count = max(1, int((end_limits - np.arange(part_count)).max()))
        all_parts = np.ones(part_count, bool)
        group_indices, first_parts, last_parts = terms.key_index.match_spans(
            iterate_spans_by_length(all_parts, all_parts, all_parts, max_part_count),
            lambda first, last: self._parts.phrase_hasher.hash_phrases(offset + first, offset + last),
        )
        order = np.lexsort((last_parts, first_parts))
        for group_index, first_part in zip(group_indices[order].tolist(), first_parts[order].tolist(), strict=True):
            for key in terms.key_groups[group_index]:
                is_match = self._document_key.startswith(key, self._key_starts[first_part])
                if is_match and (mention := self._create_mention(first_part, key, terms.spelling_by_key[key])):
                    yield key, mention

    def find_entity_spans(self) -> list[Span]:
        """Return the span of each entity that has several parts."""
        inner_parts = np.flatnonzero(self._parts.continues_entity[self._part_slice]).tolist()
        return list(dict.fromkeys((self._entity_starts[part], self._entity_ends[part]) for part in inner_parts))

    def _create_mention(self, first_part: int, key: str, spelling: str) -> Mention | None:
        """Return the mention of `key` that starts at `first_part`, or None if it does not end at a part's end."""
        key_end = self._key_starts[first_part] + len(key)
        last_part = bisect_right(self._key_ends, key_end) - 1
        if last_part < first_part:
            return None
        start, end = self._starts[first_part], self._ends[last_part]
        entity_start, entity_end = self._entity_starts[first_part], self._entity_ends[last_part]
        word_indices = self._word_indices
        first_word, last_word = word_indices[first_part], word_indices[last_part]
        splits_word = (entity_start < start and word_indices[first_part - 1] == first_word) or (
            entity_end > end and word_indices[last_part + 1] == last_word
        )
        if suffix_length := key_end - self._key_ends[last_part]:
            if suffix_length > 1 or not (suffix := PHRASE_SUFFIX.match(self.text, end)):
                return None
            end = suffix.end()
            entity_end = max(end, entity_end)
        for word_index in (first_word, last_word):
            is_function_word = self._is_function_word[word_index] and not self._is_content[word_index]
            if is_function_word and not _contains_word(spelling, self.forms[word_index - word_indices[0]]):
                return None
        is_ignored = True in self._is_ignored[first_word : last_word + 1]
        return Mention((start, end), (entity_start, entity_end), splits_word, is_ignored, first_word, last_word)


def _contains_word(phrase: str, function_word: str) -> bool:
    """Return True if `phrase` has `function_word` as a separate word.

    Keys ignore spaces and case, but "therapist" must not match "the rapist", nor "vitamin A" match "vitamin a".
    """
    phrase_words = {word if word == "A" else word.lower() for word in LETTERS.findall(phrase)}
    return all(word in phrase_words or word.lower() in phrase_words for word in LETTERS.findall(function_word))
