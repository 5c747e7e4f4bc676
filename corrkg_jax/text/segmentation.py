"""Converts documents to arrays with one entry per word, which both the generator and the extractors read.

Python code runs once per distinct word and the rest is vectorized, so a batch of thousands of documents costs little
more than tokenizing them.
"""

from collections.abc import Sequence
from itertools import chain, pairwise, starmap
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.arrays import InternedStrings
from corrkg_jax.text.boilerplate import find_boilerplate_spans
from corrkg_jax.text.entities import link_words
from corrkg_jax.text.hashing import SpanHasher, hash_texts
from corrkg_jax.text.model_format import get_title
from corrkg_jax.text.normalization.normalize import NormalizedDocument
from corrkg_jax.text.phrase_keys import make_gap_key, make_word_key
from corrkg_jax.text.token_flags import TokenFlags, compute_gap_flags, compute_word_flags
from corrkg_jax.text.words import split_words
from corrkg_jax.types import Span


class PhraseHasher:
    """Hashes any span of words, including the gaps inside it.

    `form_hashes` and `gap_hashes` are `(hashes, lengths)` of the unique strings of `forms` and `gaps`.
    """

    def __init__(
        self,
        forms: InternedStrings,
        gaps: InternedStrings,
        form_hashes: tuple[np.ndarray, np.ndarray],
        gap_hashes: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.word_hashes = form_hashes[0][forms.indices]
        # The hashed sequence interleaves gaps and words, so word i is item 2 * i + 1.
        hashes, lengths = (
            np.stack([gap_values[gaps.indices], form_values[forms.indices]], axis=1).ravel()
            for gap_values, form_values in zip(gap_hashes, form_hashes, strict=True)
        )
        self._span_hasher = SpanHasher(hashes, lengths)

    def hash_phrases(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the hashes of the phrases from the word indices `first` to `last`, inclusive."""
        return self._span_hasher.hash_spans(2 * first + 1, 2 * last + 1)


class Words(NamedTuple):
    """The words of a batch of documents. Each array has one entry per word, in text order."""

    documents: list[NormalizedDocument]
    forms: InternedStrings
    """The surface forms, with all-caps text lowercased."""
    gaps: InternedStrings
    """The text between each word and the previous one."""
    document_index: np.ndarray
    position: np.ndarray
    """The index of the word within its document."""
    start: np.ndarray
    end: np.ndarray
    """`start` and `end` are character offsets into the normalized text of the word's document."""
    is_in_title: np.ndarray
    flags: TokenFlags
    is_ignored: np.ndarray
    """True for words in boilerplate or in a formula, which no phrase may include."""
    is_content: np.ndarray
    """True for labels, and for words that have a letter and are not function words."""
    continues_phrase: np.ndarray
    """True if a phrase may extend from the previous word to this one."""
    continues_entity: np.ndarray
    """True if the word forms an entity with the previous word, so that no phrase may separate them."""
    phrase_hasher: PhraseHasher
    """Hashes phrase keys."""

    def slice_by_document(self, word_indices: np.ndarray) -> list[slice]:
        """Return the slice of the sorted `word_indices` that belongs to each document."""
        offsets = self.document_index[word_indices].searchsorted(np.arange(len(self.documents) + 1))
        return list(starmap(slice, pairwise(offsets.tolist())))


def segment_documents(documents: Sequence[NormalizedDocument]) -> Words:
    """Tokenize `documents`, and compute the offsets, flags and links of their words."""
    forms, gaps, word_counts = _tokenize_documents(documents)
    document_index = np.repeat(np.arange(len(documents), dtype=np.int32), word_counts)
    first_word_index = (word_counts.cumsum() - word_counts)[document_index]
    position = (np.arange(len(document_index)) - first_word_index).astype(np.int32)
    start, end = compute_offsets(forms, gaps, first_word_index)
    title_lengths = np.array([len(get_title(normalized.document)) for normalized in documents], int)
    is_in_title = end <= title_lengths[document_index]
    is_ignored = _mark_ignored_words(documents, document_index, start, end)

    form_hashes = hash_texts(list(map(make_word_key, forms.unique)))
    gap_hashes = hash_texts(list(map(make_gap_key, gaps.unique)))
    hasher = PhraseHasher(forms, gaps, form_hashes, gap_hashes)
    flag_masks = forms.expand(list(map(compute_word_flags, forms.unique)))
    flag_masks |= gaps.expand(list(map(compute_gap_flags, gaps.unique)))
    flags = TokenFlags(flag_masks, starts_document=position == 0)
    links = link_words(flags, is_ignored, document_index, hasher.hash_phrases)
    return Words(
        list(documents),
        forms,
        gaps,
        document_index,
        position,
        start,
        end,
        is_in_title,
        flags,
        is_ignored,
        *links,
        hasher,
    )


def _tokenize_documents(documents: Sequence[NormalizedDocument]) -> tuple[InternedStrings, InternedStrings, np.ndarray]:
    """Return the forms of all words, the gaps before them, and the word count of each document."""
    split_texts = [split_words(normalized.lowercased_text) for normalized in documents]
    forms = InternedStrings.from_strings(chain.from_iterable(pieces[1::2] for pieces in split_texts))
    gaps = InternedStrings.from_strings(chain.from_iterable(pieces[:-1:2] for pieces in split_texts))
    return forms, gaps, np.array([len(pieces) // 2 for pieces in split_texts], int)


def compute_offsets(
    forms: InternedStrings, gaps: InternedStrings, first_word_index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end offsets of the words. `first_word_index` is the first word of each word's document."""
    lengths = forms.expand(list(map(len, forms.unique)))
    lengths_with_gap = lengths + gaps.expand(list(map(len, gaps.unique)))
    end = lengths_with_gap.cumsum()
    end -= (end - lengths_with_gap)[first_word_index]
    return (end - lengths).astype(np.int32), end.astype(np.int32)


def _mark_ignored_words(
    documents: Sequence[NormalizedDocument], document_index: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Return a mask of the words that overlap boilerplate or a formula."""
    # Offsets into the concatenation of all texts are sorted, so one binary search serves the entire batch.
    text_offsets = np.cumsum([0, *(len(normalized.document.text) for normalized in documents)])
    spans_by_document = list(map(_find_ignored_spans, documents))
    spans = np.array(list(chain.from_iterable(spans_by_document)), int).reshape(-1, 2)
    spans += np.repeat(text_offsets[:-1], list(map(len, spans_by_document)))[:, None]
    word_text_offsets = text_offsets[document_index]
    first_indices = (word_text_offsets + end).searchsorted(spans[:, 0], "right")
    stop_indices = (word_text_offsets + start).searchsorted(spans[:, 1])
    bin_count = len(start) + 1
    depth_changes = np.bincount(first_indices, minlength=bin_count) - np.bincount(stop_indices, minlength=bin_count)
    return depth_changes.cumsum()[:-1] > 0


def _find_ignored_spans(normalized: NormalizedDocument) -> list[Span]:
    text = normalized.document.text
    spans = list(find_boilerplate_spans(text, len(normalized.document.title)))
    for formula in normalized.formulas:
        offset = -1
        while (offset := text.find(formula, offset + 1)) >= 0:
            spans.append((offset, offset + len(formula)))
    return spans
