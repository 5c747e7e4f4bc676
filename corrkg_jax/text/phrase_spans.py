"""The candidate spans that the span head scores, enumerated for a batch of documents on their normalized texts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from corrkg_jax.text.arrays import combine_with_document, get_next, get_previous, number_by_first_occurrence
from corrkg_jax.text.english.lexicon import is_function_word
from corrkg_jax.text.spans import SpanIndices, enumerate_spans
from corrkg_jax.text.word_parts import WordParts

MAX_SPAN_WORDS = 6
_MAX_SPAN_PARTS = 2 * MAX_SPAN_WORDS
_MAX_NON_CONTENT_PARTS = 2


@dataclass(frozen=True)
class PhraseSpans:
    """Every span of one document that could be a phrase, grouped into phrases by key.

    A span starts and ends with a content word, splits no entity, and splits a word only at a hyphen. Spans are sorted
    by start and then by end, and phrases are indexed by their first span.

    Attributes:
        text: The document's text, with all-caps prose in lower case.
        document_key: The phrase key of `text`.
        start: [span] The character offset of the span's start.
        end: [span] The character offset of its exclusive end.
        word_count: [span] Its number of words.
        splits_word: [span] Whether it starts or ends inside a hyphenated word.
        key_start: [span] The offset of its key in `document_key`.
        key_end: [span] The offset of its key's exclusive end.
        phrase_indices: [span] The index of its phrase.
    """

    text: str
    document_key: str
    start: np.ndarray
    end: np.ndarray
    word_count: np.ndarray
    splits_word: np.ndarray
    key_start: np.ndarray
    key_end: np.ndarray
    phrase_indices: np.ndarray

    def list_texts(self, span_indices: np.ndarray) -> list[str]:
        return _list_substrings(self.text, self.start[span_indices], self.end[span_indices])

    def list_keys(self, span_indices: np.ndarray) -> list[str]:
        return _list_substrings(self.document_key, self.key_start[span_indices], self.key_end[span_indices])

    def find_phrase(self, key: str) -> int | None:
        """Return the index of the phrase that has `key`, if there is one."""
        return self._phrase_by_key.get(key)

    @cached_property
    def _phrase_by_key(self) -> dict[str, int]:
        keys = _list_substrings(self.document_key, self.key_start, self.key_end)
        return dict(zip(keys, self.phrase_indices.tolist(), strict=True))


def _list_substrings(text: str, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _enumerate_part_spans(parts: WordParts) -> SpanIndices:
    """Return the first and the last part of each candidate span, sorted by the first and then by the last."""
    is_content = parts.words.is_content[parts.word_index]
    is_continued = get_next(parts.continues_word)
    compound_parts = np.flatnonzero(is_content & (parts.continues_word | is_continued))
    compound_forms = map(parts.forms.unique.__getitem__, parts.forms.indices[compound_parts].tolist())
    # A function word is no edge inside a compound, but is one at the compound's own edge: "well-being", "blow-up".
    is_function_part = np.zeros_like(is_content)
    is_function_part[compound_parts] = np.fromiter(map(is_function_word, compound_forms), bool)
    first, last = enumerate_spans(
        can_start=is_content & ~(is_function_part & parts.continues_word) & ~parts.continues_entity,
        can_continue=parts.continues_word | parts.words.continues_phrase[parts.word_index],
        can_end=is_content & ~(is_function_part & is_continued) & ~get_next(parts.continues_entity),
        max_length=_MAX_SPAN_PARTS,
    )
    cumulative_non_content = (~is_content).cumsum()
    is_kept = cumulative_non_content[last] - get_previous(cumulative_non_content)[first] <= _MAX_NON_CONTENT_PARTS
    is_kept &= parts.word_index[last] - parts.word_index[first] < MAX_SPAN_WORDS
    first, last = first[is_kept], last[is_kept]
    order = first.argsort(kind="stable")
    return first[order], last[order]


def find_phrase_spans(parts: WordParts) -> list[PhraseSpans]:
    """Return the spans of each document of `parts`."""
    first, last = _enumerate_part_spans(parts)
    first_word = parts.word_index[first]
    document_index = parts.words.document_index[first_word]
    hashes = combine_with_document(document_index, parts.phrase_hasher.hash_phrases(first, last))
    _, phrase_indices = number_by_first_occurrence(np.unique(hashes, return_inverse=True)[1])
    span_offsets = first.searchsorted(parts.document_offsets)
    columns = (
        parts.start[first],
        parts.end[last],
        parts.word_index[last] - first_word + 1,
        parts.continues_word[first] | get_next(parts.continues_word)[last],
        parts.key_start[first],
        parts.key_end[last],
        phrase_indices - phrase_indices[span_offsets[document_index]],
    )
    return [
        PhraseSpans(normalized.lowercased_text, document_key, *(column[start:stop] for column in columns))
        for (start, stop), normalized, document_key in zip(
            pairwise(span_offsets.tolist()), parts.words.documents, parts.document_keys, strict=True
        )
    ]
