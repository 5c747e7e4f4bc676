"""Splits the words of a batch at their hyphens. A phrase may start or end at any of the resulting parts."""

from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from corrkg_jax.text.arrays import InternedStrings, get_next
from corrkg_jax.text.hashing import hash_texts
from corrkg_jax.text.phrase_keys import make_gap_key, make_word_key
from corrkg_jax.text.segmentation import PhraseHasher, Words, compute_offsets
from corrkg_jax.text.words import split_compound


class WordParts(NamedTuple):
    """Each array has one entry per part, in text order. A word without hyphens is one part."""

    words: Words
    document_offsets: list[int]
    """The index of each document's first part, and then the number of parts."""
    forms: InternedStrings
    word_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    continues_word: np.ndarray
    continues_entity: np.ndarray
    entity_start: np.ndarray
    entity_end: np.ndarray
    """The offsets of the entity that contains the part. A lone part counts as an entity."""
    document_keys: list[str]
    """For each document, the keys of its gaps and its parts, concatenated up to its last part."""
    key_start: np.ndarray
    key_end: np.ndarray
    """The offsets of the part's key in its document's key."""
    phrase_hasher: PhraseHasher


def split_word_parts(words: Words) -> WordParts:
    """Split `words` with `split_compound`, which runs once for each distinct word."""
    compounds = list(map(split_compound, words.forms.unique))
    rows = np.fromiter(chain.from_iterable(chain.from_iterable(compounds)), np.int32).reshape(-1, 3)
    unique_forms = [
        word[start:end] for word, parts in zip(words.forms.unique, compounds, strict=True) for start, end, _ in parts
    ]
    unique_counts = np.fromiter(map(len, compounds), int)
    part_counts = words.forms.expand(unique_counts)
    word_index = np.repeat(np.arange(len(part_counts)), part_counts)
    row_shifts = words.forms.expand(unique_counts.cumsum()) - part_counts.cumsum()
    forms = InternedStrings(unique_forms, np.arange(len(word_index)) + row_shifts[word_index])

    start, end = words.start[word_index] + rows[forms.indices, :2].T
    continues_word = rows[forms.indices, 0] > 0
    continues_entity = np.where(continues_word, rows[forms.indices, 2] > 0, words.continues_entity[word_index])
    entity_index = (~continues_entity).cumsum() - 1

    # The hyphen inside a word has an empty key, which is the last of `gap_keys`.
    gap_keys = [*map(make_gap_key, words.gaps.unique), ""]
    gaps = InternedStrings(gap_keys, np.where(continues_word, -1, words.gaps.indices[word_index]))
    keys = InternedStrings(list(map(make_word_key, forms.unique)), forms.indices)
    key_pieces = np.stack([gaps.expand(gaps.unique, object), keys.expand(keys.unique, object)], axis=1)
    document_index = words.document_index[word_index]
    document_offsets = document_index.searchsorted(np.arange(len(words.documents) + 1))
    return WordParts(
        words,
        document_offsets.tolist(),
        forms,
        word_index,
        start,
        end,
        continues_word,
        continues_entity,
        start[~continues_entity][entity_index],
        end[~get_next(continues_entity)][entity_index],
        ["".join(key_pieces[start:stop].ravel().tolist()) for start, stop in pairwise(document_offsets.tolist())],
        *compute_offsets(keys, gaps, document_offsets[document_index]),
        PhraseHasher(keys, gaps, hash_texts(keys.unique), hash_texts(gaps.unique)),
    )
