"""The candidate phrases of a batch of documents, noun phrases or n-grams, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corrkg_jax.extraction.settings import ExtractSettings
from corrkg_jax.extraction.stem_hashes import build_stem_hasher
from corrkg_jax.ranking.word_lists import WordLists
from corrkg_jax.text.arrays import get_next, get_previous, is_repeated_in_document
from corrkg_jax.text.english.tagging import Tags, tag_words
from corrkg_jax.text.hashing import hash_texts
from corrkg_jax.text.matching import PhraseIndex
from corrkg_jax.text.normalization.normalize import normalize_document
from corrkg_jax.text.segmentation import Words, segment_documents
from corrkg_jax.text.spans import enumerate_spans
from corrkg_jax.text.vocabulary import Vocabulary
from corrkg_jax.text.word_parts import split_word_parts
from corrkg_jax.types import Document

_DOCUMENT_INDEX_BITS = 11
MAX_BATCH_DOCUMENTS = 2**_DOCUMENT_INDEX_BITS


class Occurrences(NamedTuple):
    """The occurrences of candidate phrases. Each array has shape [occurrence]."""

    first_word: np.ndarray
    last_word: np.ndarray
    """Inclusive indices into the batch's words."""
    start: np.ndarray
    end: np.ndarray
    """Character offsets into the document's normalized text."""
    key_hash: np.ndarray
    """The hash of the phrase key."""
    is_term: np.ndarray
    """Whether the occurrence matches a term of the vocabulary."""


class CandidateBatch(NamedTuple):
    """The candidates of a batch. There is one phrase for each distinct key in each document, ordered by document."""

    words: Words
    tags: Tags
    word_stem_hash: np.ndarray
    """[word]"""
    occurrences: Occurrences
    occurrence_offsets: np.ndarray
    """[phrase + 1]: phrase i has the occurrences from offset i to offset i + 1, in text order."""
    document_index: np.ndarray
    """[phrase]"""
    key_hash: np.ndarray
    """[phrase]: the hash of the phrase key."""
    stem_hash: np.ndarray
    """[phrase]: the key into `CorpusStatistics`."""
    first_word: np.ndarray
    last_word: np.ndarray
    """[phrase]: the inclusive word indices of the first occurrence."""

    @property
    def document_count(self) -> int:
        return len(self.words.documents)

    @property
    def occurrence_counts(self) -> np.ndarray:
        return np.diff(self.occurrence_offsets)

    @property
    def word_counts(self) -> np.ndarray:
        return self.last_word - self.first_word + 1

    @property
    def is_term(self) -> np.ndarray:
        return self.occurrences.is_term[self.occurrence_offsets[:-1]]

    def compute_fraction(self, occurrence_mask: np.ndarray) -> np.ndarray:
        """Return the fraction of each phrase's occurrences for which `occurrence_mask` is true."""
        return np.add.reduceat(occurrence_mask.astype(np.int32), self.occurrence_offsets[:-1]) / self.occurrence_counts


def get_eligible_words(tags: Tags, settings: ExtractSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the words that can be in a candidate, and of those that can end one."""
    if settings.candidates == "ngrams":
        return tags.is_content, tags.is_content
    return tags.is_modifier, tags.is_noun


def pack_document_hashes(document_index: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Pack each pair into one uint64, with `document_index` in the high bits so that pairs sort by document."""
    high_bits = document_index.astype(np.uint64) << np.uint64(64 - _DOCUMENT_INDEX_BITS)
    return high_bits | hashes >> np.uint64(_DOCUMENT_INDEX_BITS)


def is_any_in_span(word_mask: np.ndarray, first_word: np.ndarray, last_word: np.ndarray) -> np.ndarray:
    """Return whether `word_mask` is true for any word of each inclusive span."""
    prefix_sums = np.append(0, word_mask.cumsum())
    return prefix_sums[last_word + 1] > prefix_sums[first_word]


def _is_proper_name(words: Words, first_word: np.ndarray, last_word: np.ndarray) -> np.ndarray:
    """Return whether all words of each span but "of" are capitalized, outside a title or the start of a sentence."""
    flags = words.flags
    is_name_word = flags.is_capitalized & ~flags.starts_sentence & ~flags.is_acronym & ~words.is_in_title
    return ~is_any_in_span(~(is_name_word | flags.is_of), first_word, last_word)


def _find_phrase_occurrences(words: Words, tags: Tags, settings: ExtractSettings) -> Occurrences:
    """Return every span of eligible words that splits no entity, including the parts of longer noun phrases.

    A span may also contain one "of", if it is repeated in its document or is a proper name ("Gulf of Mexico").
    """
    is_eligible, can_end = get_eligible_words(tags, settings)
    continues_phrase, continues_entity = words.continues_phrase, words.continues_entity
    is_linking_of = words.flags.is_of & continues_phrase & ~continues_entity
    is_linking_of &= get_previous(can_end) & get_next(is_eligible & continues_phrase)
    is_member = is_eligible | is_linking_of | (continues_entity & get_next(continues_entity))
    first_word, last_word = enumerate_spans(
        can_start=is_eligible & ~continues_entity,
        can_continue=is_member & continues_phrase & get_previous(is_member),
        can_end=can_end & ~get_next(continues_entity),
        max_length=settings.max_words,
        min_length=settings.min_words,
    )
    key_hash = words.phrase_hasher.hash_phrases(first_word, last_word)

    cumulative_of_counts = is_linking_of.cumsum()
    of_counts = cumulative_of_counts[last_word] - cumulative_of_counts[first_word]
    is_kept = of_counts == 0
    of_spans = np.flatnonzero(of_counts == 1)
    is_repeated = is_repeated_in_document(words.document_index[first_word[of_spans]], key_hash[of_spans])
    is_kept[of_spans] = is_repeated | _is_proper_name(words, first_word[of_spans], last_word[of_spans])

    first_word, last_word = first_word[is_kept], last_word[is_kept]
    is_term = np.zeros(len(first_word), bool)
    return Occurrences(first_word, last_word, words.start[first_word], words.end[last_word], key_hash[is_kept], is_term)


def _find_term_occurrences(words: Words, vocabulary: Vocabulary) -> Occurrences:
    """Return the mentions of the terms of `vocabulary`, regardless of their length and parts of speech."""
    keys, positions = [], []
    parts = split_word_parts(words)
    for document_index in range(len(words.documents)):
        for key, mentions in vocabulary.find_term_mentions(PhraseIndex(parts, document_index)).items():
            keys += [key] * len(mentions)
            positions += [(mention.first_word, mention.last_word, *mention.span) for mention in mentions]
    first_word, last_word, start, end = np.array(positions, np.int32).reshape(-1, 4).T
    key_hash, _ = hash_texts(keys)
    return Occurrences(first_word, last_word, start, end, key_hash, np.ones(len(keys), bool))


def _mark_group_starts(sorted_values: np.ndarray) -> np.ndarray:
    """Return a mask of the first element of each group of equal values."""
    return np.append(True, sorted_values[1:] != sorted_values[:-1])[: len(sorted_values)]


def _group_by_phrase(occurrences: Occurrences, words: Words) -> tuple[Occurrences, np.ndarray]:
    """Sort `occurrences` by document, key and position. Also return the index at which each phrase starts."""
    phrase_ids = pack_document_hashes(words.document_index[occurrences.first_word], occurrences.key_hash)
    order = np.lexsort((occurrences.start, phrase_ids))
    # A term that is also a noun phrase appears twice. The sort is stable, so the term's occurrence is the one kept.
    order = order[_mark_group_starts(phrase_ids[order]) | _mark_group_starts(occurrences.start[order])]
    phrase_starts = np.flatnonzero(_mark_group_starts(phrase_ids[order]))
    return Occurrences(*(column[order] for column in occurrences)), phrase_starts


def find_candidates(documents: Sequence[Document], settings: ExtractSettings, word_lists: WordLists) -> CandidateBatch:
    """Return the candidate phrases of up to `MAX_BATCH_DOCUMENTS` documents."""
    words = segment_documents(list(map(normalize_document, documents)))
    tags = tag_words(words, word_lists.stop_words)
    occurrences = _find_phrase_occurrences(words, tags, settings)
    if word_lists.vocabulary:
        term_occurrences = _find_term_occurrences(words, word_lists.vocabulary)
        occurrences = Occurrences(*map(np.concatenate, zip(term_occurrences, occurrences, strict=True)))
    occurrences, phrase_starts = _group_by_phrase(occurrences, words)
    first_word, last_word = occurrences.first_word[phrase_starts], occurrences.last_word[phrase_starts]
    stem_hasher = build_stem_hasher(words)
    return CandidateBatch(
        # The hasher's prefix sums are large, and fitting keeps every batch in memory.
        words=words._replace(phrase_hasher=None),  # type: ignore[arg-type]
        tags=tags,
        word_stem_hash=stem_hasher.word_hashes,
        occurrences=occurrences,
        occurrence_offsets=np.append(phrase_starts, len(occurrences.start)).astype(np.int32),
        document_index=words.document_index[first_word],
        key_hash=occurrences.key_hash[phrase_starts],
        stem_hash=stem_hasher.hash_phrases(first_word, last_word),
        first_word=first_word,
        last_word=last_word,
    )
