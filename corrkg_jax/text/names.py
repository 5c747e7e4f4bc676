"""Finds the names and the list items of a batch of documents. They are candidates whatever a model proposes."""

import numpy as np

from corrkg_jax.text.arrays import get_next, get_previous
from corrkg_jax.text.segmentation import Words
from corrkg_jax.text.spans import SpanIndices, enumerate_maximal_spans
from corrkg_jax.types import Span

_MAX_LIST_ITEM_WORDS = 5


def find_names_and_list_items(words: Words, with_content_words: bool = False) -> list[list[tuple[Span, ...]]]:
    """Return, for each document, the sorted spans of each phrase. `with_content_words` makes every such word a name."""
    is_name = words.continues_entity | get_next(words.continues_entity)
    is_name |= words.is_content & (words.flags.is_acronym | with_content_words)
    first, last = map(np.append, _find_list_items(words), enumerate_maximal_spans(is_name, words.continues_entity))

    spans_by_hash: list[dict[int, set[Span]]] = [{} for _ in words.documents]
    phrase_hashes = words.phrase_hasher.hash_phrases(first, last)
    columns = words.document_index[first], phrase_hashes, words.start[first], words.end[last]
    for document_index, phrase_hash, start, end in zip(*(column.tolist() for column in columns), strict=True):
        spans_by_hash[document_index].setdefault(phrase_hash, set()).add((start, end))
    return [[tuple(sorted(spans)) for spans in phrases.values()] for phrases in spans_by_hash]


def _find_list_items(words: Words) -> SpanIndices:
    """Return the first and last word indices of each short line without punctuation or function words."""
    first, last = enumerate_maximal_spans(np.ones_like(words.continues_phrase), words.continues_phrase)
    function_word_counts = (~(words.is_content | words.continues_entity)).cumsum()
    has_function_word = function_word_counts[last] > get_previous(function_word_counts)[first]
    indices = np.flatnonzero((last - first < _MAX_LIST_ITEM_WORDS) & ~has_function_word)
    first, last = first[indices], last[indices]
    padded_texts = [f"\n{normalized.document.text}\n" for normalized in words.documents]
    rows = zip(words.document_index[first].tolist(), words.start[first].tolist(), words.end[last].tolist(), strict=True)
    is_line = np.array(
        [padded_texts[index][start] == padded_texts[index][end + 1] == "\n" for index, start, end in rows], bool
    )
    return first[is_line], last[is_line]
