"""Training data for the embeddings: the sentences in which each word, n-gram and tilda token occurs.

An n-gram's tilda token occurs in each sentence that contains its words in any order, but not the n-gram itself. Without
that exception, the two would be most similar for exactly those terms whose words rarely occur separately.
"""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.extraction.candidates import CandidateBatch
from corrkg_jax.extraction.settings import ExtractSettings
from corrkg_jax.extraction.statistics import search_keys

MIN_CORPUS_WORDS = 10_000
_MAX_SENTENCE_WORDS = 48
"""Longer sentences are split, which bounds the search for co-occurring words."""
_DEFAULT_MIN_COUNT = 4
_MIN_COUNT_DIVISOR = 80
"""In a large corpus, the default `min_count` is the square root of the word count divided by this."""


class ContextData(NamedTuple):
    """Token ids number the words from the rarest, then the n-grams, then their tilda tokens in the same order."""

    token_words: np.ndarray
    """[token, max_words]: the ids of each token's words, padded with -1."""
    word_ids: np.ndarray
    """The content words of all sentences, concatenated."""
    sentence_offsets: np.ndarray
    """[sentence + 1]: offsets into `word_ids`."""
    occurrences: np.ndarray
    """[occurrence, 2]: a token id and a sentence index."""


class _BatchSentences(NamedTuple):
    word_ids: np.ndarray
    sentence_indices: np.ndarray
    """Both have one element for each content word of the batch."""
    ngram_occurrences: np.ndarray
    """Packed pairs of a sentence index and an n-gram index."""


def _pack_pairs(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Pack pairs of non-negative int32 values into int64 values that sort by `high` and then by `low`."""
    return high.astype(np.int64) << 32 | low.astype(np.int64)


def _unpack_pairs(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def _is_ngram(batch: CandidateBatch, max_words: int) -> np.ndarray:
    """Return a mask of the phrases that start and end with a content word, and have 2 to `max_words` of them."""
    is_content = batch.tags.is_content
    cumulative_counts = is_content.cumsum()
    content_counts = cumulative_counts[batch.last_word] - cumulative_counts[batch.first_word] + 1
    has_content_boundaries = is_content[batch.first_word] & is_content[batch.last_word]
    return has_content_boundaries & (content_counts > 1) & (content_counts <= max_words)


def _find_frequent_ngrams(batches: Sequence[CandidateBatch], min_count: int, max_words: int) -> np.ndarray:
    """Return the sorted stem hashes of the n-grams that occur at least `min_count` times."""
    stem_hashes, occurrence_counts = [], []
    for batch in batches:
        is_ngram = _is_ngram(batch, max_words)
        stem_hashes.append(batch.stem_hash[is_ngram])
        occurrence_counts.append(batch.occurrence_counts[is_ngram])
    ngram_hashes, ngram_indices = np.unique(np.concatenate(stem_hashes), return_inverse=True)
    is_frequent = np.bincount(ngram_indices, np.concatenate(occurrence_counts)) >= min_count
    if not is_frequent.any():
        raise InputError(f"No phrase of two or more words occurs {min_count} times. Add text, or lower min_count.")
    return ngram_hashes[is_frequent]


def _assign_word_ids(batches: Sequence[CandidateBatch]) -> tuple[list[np.ndarray], int]:
    """Number the stems from the rarest. Return the ids of each batch's content words, and the number of stems."""
    batch_hashes = [batch.word_stem_hash[batch.tags.is_content] for batch in batches]
    unique_hashes, counts = np.unique(np.concatenate(batch_hashes), return_counts=True)
    word_ids = np.empty(len(unique_hashes), np.int32)
    word_ids[counts.argsort(kind="stable")] = np.arange(len(unique_hashes))
    return [word_ids[unique_hashes.searchsorted(hashes)] for hashes in batch_hashes], len(unique_hashes)


def _assign_sentence_indices(batch: CandidateBatch) -> np.ndarray:
    """Return the sentence index of each content word, from 0, with sentences split at `_MAX_SENTENCE_WORDS`."""
    source_sentences = batch.words.flags.starts_sentence.cumsum()[batch.tags.is_content]
    starts_sentence = np.diff(source_sentences, prepend=-1) > 0
    sentence_starts = np.flatnonzero(starts_sentence)[starts_sentence.cumsum() - 1]
    positions = np.arange(len(source_sentences)) - sentence_starts
    return (positions % _MAX_SENTENCE_WORDS == 0).cumsum(dtype=np.int32) - 1


def _find_ngram_occurrences(
    batch: CandidateBatch, ngram_hashes: np.ndarray, max_words: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the n-gram index and the inclusive span of each occurrence, as indices into the batch's content words."""
    content_indices = np.flatnonzero(batch.tags.is_content)
    first_word = content_indices.searchsorted(batch.occurrences.first_word)
    last_word = content_indices.searchsorted(batch.occurrences.last_word, "right") - 1
    ngram_indices, is_match = search_keys(ngram_hashes, np.repeat(batch.stem_hash, batch.occurrence_counts))
    is_match &= np.repeat(_is_ngram(batch, max_words), batch.occurrence_counts) & (last_word >= first_word)
    return ngram_indices[is_match], first_word[is_match], last_word[is_match]


def _find_cooccurrences(sentences: _BatchSentences, ngram_words: np.ndarray) -> Iterator[np.ndarray]:
    """Yield packed pairs of a sentence index and the index of an n-gram whose words are all in that sentence.

    N-grams are indexed by their anchor: the pair of their two rarest words. The other words are checked only in the
    sentences that contain the anchor.
    """
    sentence_word_pairs = np.unique(_pack_pairs(sentences.sentence_indices, sentences.word_ids))
    sentence_indices, word_ids = _unpack_pairs(sentence_word_pairs)

    # Padding is replaced by a repeat of the most frequent word, which adds no constraint.
    sorted_words = np.sort(np.where(ngram_words < 0, ngram_words.max(axis=1, keepdims=True), ngram_words), axis=1)
    second_rarest = np.where(sorted_words > sorted_words[:, :1], sorted_words, sorted_words[:, -1:]).min(axis=1)
    anchors = _pack_pairs(sorted_words[:, 0], second_rarest)
    anchor_order = anchors.argsort()
    unique_anchors, group_starts, group_sizes = np.unique(anchors[anchor_order], return_index=True, return_counts=True)

    for offset in range(1, _MAX_SENTENCE_WORDS):
        pair_starts = np.flatnonzero(sentence_indices[offset:] == sentence_indices[:-offset])
        word_pairs = _pack_pairs(word_ids[pair_starts], word_ids[pair_starts + offset])
        anchor_indices, is_anchor = search_keys(unique_anchors, word_pairs)
        # Expand each matching pair to all n-grams that have it as their anchor.
        starts, sizes = group_starts[anchor_indices[is_anchor]], group_sizes[anchor_indices[is_anchor]]
        ngram_indices = anchor_order[np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]
        match_sentences = np.repeat(sentence_indices[pair_starts[is_anchor]], sizes)
        for column in range(2, ngram_words.shape[1]):
            required_pairs = _pack_pairs(match_sentences, sorted_words[ngram_indices, column])
            _, has_word = search_keys(sentence_word_pairs, required_pairs)
            match_sentences, ngram_indices = match_sentences[has_word], ngram_indices[has_word]
        yield _pack_pairs(match_sentences, ngram_indices)


def _list_token_occurrences(sentences: _BatchSentences, ngram_words: np.ndarray, word_count: int) -> np.ndarray:
    """Return the [occurrence, 2] token ids and sentence indices of a batch's words, n-grams and tilda tokens."""
    cooccurrences = np.concatenate(list(_find_cooccurrences(sentences, ngram_words)))
    token_groups = (
        (_pack_pairs(sentences.sentence_indices, sentences.word_ids), 0),
        (sentences.ngram_occurrences, word_count),
        (np.setdiff1d(cooccurrences, sentences.ngram_occurrences), word_count + len(ngram_words)),
    )
    occurrences = []
    for pairs, first_token_id in token_groups:
        sentence_indices, group_indices = _unpack_pairs(pairs)
        occurrences.append(np.stack([first_token_id + group_indices, sentence_indices], axis=1).astype(np.int32))
    return np.concatenate(occurrences)


def build_context_data(batches: Sequence[CandidateBatch], settings: ExtractSettings) -> tuple[np.ndarray, ContextData]:
    """Return the sorted stem hashes of the frequent n-grams, and the training data for their embeddings."""
    corpus_word_count = sum(len(batch.word_stem_hash) for batch in batches)
    if corpus_word_count < MIN_CORPUS_WORDS:
        raise InputError(
            f"The KL methods are trained on the corpus, and need at least {MIN_CORPUS_WORDS:,} words, or about 70 "
            f"abstracts. This corpus has {corpus_word_count:,}. Use tfidf or textrank, or load an extractor that was "
            "fitted on a larger corpus."
        )
    min_count = settings.min_count or max(_DEFAULT_MIN_COUNT, isqrt(corpus_word_count) // _MIN_COUNT_DIVISOR)
    ngram_hashes = _find_frequent_ngrams(batches, min_count, settings.max_words)
    batch_word_ids, word_count = _assign_word_ids(batches)

    columns = np.arange(settings.max_words)
    ngram_words = np.full((len(ngram_hashes), settings.max_words), -1, np.int32)
    batch_sentences = []
    sentence_count = 0
    for batch, word_ids in zip(batches, batch_word_ids, strict=True):
        sentence_indices = sentence_count + _assign_sentence_indices(batch)
        sentence_count = int(sentence_indices.max(initial=sentence_count - 1)) + 1
        ngram_indices, first_word, last_word = _find_ngram_occurrences(batch, ngram_hashes, settings.max_words)
        positions, last_positions = first_word[:, None] + columns, last_word[:, None]
        padded_words = word_ids[np.minimum(positions, last_positions)]
        ngram_words[ngram_indices] = np.where(positions <= last_positions, padded_words, -1)
        ngram_occurrences = _pack_pairs(sentence_indices[first_word], ngram_indices)
        batch_sentences.append(_BatchSentences(word_ids, sentence_indices, ngram_occurrences))

    unigram_words = np.where(columns == 0, np.arange(word_count, dtype=np.int32)[:, None], -1)
    sentence_lengths = np.bincount(np.concatenate([sentences.sentence_indices for sentences in batch_sentences]))
    occurrences = [_list_token_occurrences(sentences, ngram_words, word_count) for sentences in batch_sentences]
    return ngram_hashes, ContextData(
        token_words=np.concatenate([unigram_words, ngram_words, ngram_words]),
        word_ids=np.concatenate(batch_word_ids),
        sentence_offsets=np.append(0, sentence_lengths.cumsum()).astype(np.int32),
        occurrences=np.concatenate(occurrences),
    )
