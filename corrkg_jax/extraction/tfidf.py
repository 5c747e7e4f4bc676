"""TF-IDF: tf(t, d) = n_t / sum_k n_k over a document's candidates, times idf(t) = log(|D| / df(t)).

That idf is zero for a term that occurs in every document, and so for every term of a one-document corpus. Unless
`settings.plain` is set, idf(t) = log(1 + |D| / df(t)) and the score is multiplied by the prior. A term that is not in
the fitted corpus has df = 1.
"""

from collections.abc import Sequence

import numpy as np

from corrkg_jax.extraction.candidates import CandidateBatch, pack_document_hashes
from corrkg_jax.extraction.prior import compute_prior
from corrkg_jax.extraction.settings import ExtractSettings
from corrkg_jax.extraction.statistics import CorpusStatistics


def _deduplicate_stem_hashes(batch: CandidateBatch) -> np.ndarray:
    """Return each stem hash once for every document that contains it."""
    _, phrase_indices = np.unique(pack_document_hashes(batch.document_index, batch.stem_hash), return_index=True)
    return batch.stem_hash[phrase_indices]


def fit_statistics(batches: Sequence[CandidateBatch]) -> CorpusStatistics:
    """Return the document frequency of each stem hash."""
    stem_hashes = np.concatenate([_deduplicate_stem_hashes(batch) for batch in batches])
    keys, document_frequencies = np.unique(stem_hashes, return_counts=True)
    document_count = sum(batch.document_count for batch in batches)
    return CorpusStatistics(document_count, keys, document_frequencies[:, None].astype(np.int32))


def _compute_document_lengths(batch: CandidateBatch) -> np.ndarray:
    """Return the number of candidate occurrences in each document."""
    return np.bincount(batch.document_index, batch.occurrence_counts)


def score_candidates(batch: CandidateBatch, statistics: CorpusStatistics, settings: ExtractSettings) -> np.ndarray:
    """Return the TF-IDF score of each phrase in `batch`."""
    inverse_frequency = statistics.document_count / statistics.get_values(batch.stem_hash, column=0, default=1)
    term_frequency = batch.occurrence_counts / _compute_document_lengths(batch)[batch.document_index]
    if settings.plain:
        return term_frequency * np.log(inverse_frequency)
    return term_frequency * np.log1p(inverse_frequency) * compute_prior(batch)


def downweight_short_documents(
    batches: Sequence[CandidateBatch], batch_scores: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Scale `batch_scores` so that no occurrence weighs more than one in a document of median length.

    Otherwise a record with only a title would outweigh twenty abstracts in a corpus term's score.
    """
    batch_lengths = [_compute_document_lengths(batch) for batch in batches]
    sorted_lengths = np.sort(np.concatenate(batch_lengths))
    # The median is weighted by length, which makes it robust to a large number of short documents.
    median_index = sorted_lengths.cumsum().searchsorted(sorted_lengths.sum() / 2)
    median_length = sorted_lengths[median_index] if sorted_lengths.any() else 1
    return [
        scores * np.minimum(lengths / median_length, 1)[batch.document_index]
        for batch, scores, lengths in zip(batches, batch_scores, batch_lengths, strict=True)
    ]
