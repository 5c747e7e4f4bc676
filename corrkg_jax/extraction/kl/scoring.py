"""The KL methods score an n-gram by how much its usage differs from that of its words: the largest divergence is best.

Closed KL compares the n-gram's Gaussian with its tilda token's, and variational KL with the uniform mixture of its
words' Gaussians. One fit computes both divergences in both argument orders. A rare n-gram's divergence is mostly noise,
so unless `settings.plain` is set, it is multiplied by the phrase's count and the prior.
"""

from collections.abc import Sequence

import numpy as np

from corrkg_jax.extraction.candidates import CandidateBatch
from corrkg_jax.extraction.kl.contexts import build_context_data
from corrkg_jax.extraction.prior import compute_prior
from corrkg_jax.extraction.settings import ExtractSettings
from corrkg_jax.extraction.statistics import CorpusStatistics

_DIVERGENCE_COLUMNS = (
    ("closed-kl", "ngram-tilda"),
    ("closed-kl", "tilda-ngram"),
    ("variational-kl", "ngram-tilda"),
    ("variational-kl", "tilda-ngram"),
)
"""The method and the argument order of each column that `compute_divergences` returns and saved extractors store."""


def fit_statistics(batches: Sequence[CandidateBatch], settings: ExtractSettings) -> CorpusStatistics:
    """Train Gaussian embeddings on `batches`, and return the four divergences of each frequent n-gram."""
    ngram_hashes, data = build_context_data(batches, settings)

    # JAX is imported only after the corpus has been validated, and never to apply a saved extractor.
    from corrkg_jax.extraction.kl.embeddings import compute_divergences, train_embeddings
    from corrkg_jax.runtime.compilation import check_not_forked

    check_not_forked()
    word_count = len(data.token_words) - 2 * len(ngram_hashes)
    embeddings = train_embeddings(data, word_count, settings.epochs, settings.seed)
    ngram_ids = word_count + np.arange(len(ngram_hashes))
    divergences = compute_divergences(embeddings, ngram_ids, data.token_words[ngram_ids])
    document_count = sum(batch.document_count for batch in batches)
    return CorpusStatistics(document_count, ngram_hashes, np.stack(divergences, axis=1))


def score_candidates(batch: CandidateBatch, statistics: CorpusStatistics, settings: ExtractSettings) -> np.ndarray:
    """Return each phrase's score. A phrase without an embedding scores NaN, or 0 if it is a vocabulary term."""
    column = _DIVERGENCE_COLUMNS.index((settings.method, settings.order))
    divergences = statistics.get_values(batch.stem_hash, column, default=np.nan)
    divergences[np.isnan(divergences) & batch.is_term] = 0
    if settings.plain:
        return divergences
    return np.maximum(divergences, 0) * batch.occurrence_counts * compute_prior(batch)
