"""Adapts candidate batches to `ranking.corpus_terms`: builds the term table and looks up each term's spelling."""

from collections.abc import Iterator, Sequence

import numpy as np

from corrkg_jax.extraction.candidates import CandidateBatch
from corrkg_jax.extraction.features import has_standalone_occurrence, is_generic, is_single_letter
from corrkg_jax.extraction.settings import ExtractSettings
from corrkg_jax.extraction.statistics import search_keys
from corrkg_jax.ranking.corpus_terms import DEFAULT_TERM_COUNT, TermLabel, TermTable, rank_terms
from corrkg_jax.ranking.word_lists import WordLists
from corrkg_jax.text.phrase_rules import choose_spelling, is_well_formed
from corrkg_jax.types import Term

_CHUNK_GROWTH_FACTOR = 4


def rank_candidate_terms(
    batches: Sequence[CandidateBatch],
    batch_scores: Sequence[np.ndarray],
    settings: ExtractSettings,
    word_lists: WordLists,
) -> list[Term]:
    """Return the corpus terms of `batches`. Vocabulary terms with one preferred form count as one term."""
    batch_keys, preferred_by_key = _merge_synonyms(batches, word_lists)
    tables = map(_build_term_table, batches, batch_keys, batch_scores)
    phrases = TermTable(*map(np.concatenate, zip(*tables, strict=True)))

    def label_terms(ranked_keys: np.ndarray) -> Iterator[TermLabel | None]:
        # Twice the requested number leaves a margin for the terms that are excluded below.
        first_chunk_size = 2 * (settings.top or DEFAULT_TERM_COUNT)
        for key, spelling in _iterate_spellings(batches, ranked_keys, first_chunk_size):
            preferred_form = preferred_by_key.get(key)
            if (preferred_form or is_well_formed(spelling)) and word_lists.is_allowed(spelling, preferred_form):
                yield TermLabel(preferred_form or spelling, word_lists.vocabulary.uris.get(preferred_form or ""))
            else:
                yield None

    return rank_terms(
        phrases,
        corpus_size=sum(len(np.unique(batch.document_index)) for batch in batches),
        label_terms=label_terms,
        max_count=settings.top,
        # The KL methods apply `min_count` when they are fitted.
        min_occurrence_count=1 if settings.is_kl_method else settings.min_count or 1,
        # An unweighted divergence is the same in every document, so its sum would only measure frequency.
        use_mean_score=settings.is_kl_method and settings.plain,
    )


def _build_term_table(batch: CandidateBatch, keys: np.ndarray, scores: np.ndarray) -> TermTable:
    # Synonyms in one document share a key, and the document must be counted once.
    _, first_rows = np.unique(keys + batch.document_index.astype(np.uint64), return_index=True)
    is_first_in_document = np.zeros(len(keys), bool)
    is_first_in_document[first_rows] = True
    is_standalone = has_standalone_occurrence(batch) | batch.is_term
    # A generic word, such as "paper", is frequent in every corpus.
    is_specific = ~(is_generic(batch) | is_single_letter(batch)) | batch.is_term
    columns = keys, scores, batch.occurrence_counts, is_first_in_document, is_standalone
    return TermTable(*(column[is_specific] for column in columns))


def _merge_synonyms(
    batches: Sequence[CandidateBatch], word_lists: WordLists
) -> tuple[list[np.ndarray], dict[int, str]]:
    """Return each batch's key hashes, with one hash for all terms of a preferred form, and those forms by hash."""
    if not word_lists.vocabulary:
        return [batch.key_hash for batch in batches], {}
    key_by_preferred: dict[str, int] = {}
    batch_keys = [batch.key_hash.copy() for batch in batches]
    for batch, keys in zip(batches, batch_keys, strict=True):
        term_rows = np.flatnonzero(batch.is_term)
        for row, spelling in zip(term_rows.tolist(), _get_first_spellings(batch, term_rows), strict=True):
            preferred_form = word_lists.vocabulary.get_preferred_form(spelling, is_matched_term=True)
            if preferred_form and word_lists.is_allowed(spelling, preferred_form):
                keys[row] = key_by_preferred.setdefault(preferred_form, int(keys[row]))
    return batch_keys, {key: preferred_form for preferred_form, key in key_by_preferred.items()}


def _get_first_spellings(batch: CandidateBatch, phrase_indices: np.ndarray) -> list[str]:
    """Return the text of the first occurrence of each of `phrase_indices`."""
    texts = [normalized.document.text for normalized in batch.words.documents]
    occurrence_indices = batch.occurrence_offsets[phrase_indices]
    document_indices = batch.document_index[phrase_indices].tolist()
    starts = batch.occurrences.start[occurrence_indices].tolist()
    ends = batch.occurrences.end[occurrence_indices].tolist()
    return [texts[index][start:end] for index, start, end in zip(document_indices, starts, ends, strict=True)]


def _iterate_spellings(
    batches: Sequence[CandidateBatch], keys: np.ndarray, chunk_size: int
) -> Iterator[tuple[int, str]]:
    """Yield each of `keys` with its spelling. Every lookup scans all batches, so keys are read in growing chunks."""
    while len(keys):
        chunk, keys = keys[:chunk_size], keys[chunk_size:]
        chunk_size *= _CHUNK_GROWTH_FACTOR
        spellings_by_key: dict[int, list[str]] = {key: [] for key in chunk.tolist()}
        for batch in batches:
            _, is_in_chunk = search_keys(np.sort(chunk), batch.key_hash)
            rows = np.flatnonzero(is_in_chunk)
            for key, spelling in zip(batch.key_hash[rows].tolist(), _get_first_spellings(batch, rows), strict=True):
                spellings_by_key[key].append(spelling)
        for key, spellings in spellings_by_key.items():
            yield key, choose_spelling(spellings)
