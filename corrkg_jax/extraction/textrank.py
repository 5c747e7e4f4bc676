"""TextRank (Mihalcea and Tarau, 2004): WS(i) = (1 - d) + d sum_j w_ji / (sum_k w_jk) WS(j), with d = 0.85.

The nodes are the stems of a document's eligible words, and an edge's weight counts the co-occurrences of its nodes
within `settings.window` words. With `settings.plain`, a phrase's score is the sum of its words' ranks. Otherwise it is
their geometric mean, times the square root of the phrase's count, times the prior.
"""

import numpy as np
from scipy.sparse import csr_array

from corrkg_jax.extraction.candidates import CandidateBatch, get_eligible_words, pack_document_hashes
from corrkg_jax.extraction.prior import compute_prior
from corrkg_jax.extraction.settings import ExtractSettings

_DAMPING_FACTOR = 0.85
_ITERATION_COUNT = 100
"""Fixed, so that a document's scores do not depend on the other documents in its batch."""


def _compute_pagerank(adjacency: csr_array) -> np.ndarray:
    out_weights = adjacency.sum(axis=1)
    transitions = (adjacency.T * (_DAMPING_FACTOR / np.where(out_weights > 0, out_weights, 1))).tocsr()
    ranks = np.ones(adjacency.shape[0])
    for _ in range(_ITERATION_COUNT):
        ranks = 1 - _DAMPING_FACTOR + transitions @ ranks
    return ranks


def _rank_words(batch: CandidateBatch, word_indices: np.ndarray, window: int) -> np.ndarray:
    """Return the PageRank of each of `word_indices`. The documents' graphs are the blocks of one sparse matrix."""
    document_index = batch.words.document_index[word_indices]
    node_keys = pack_document_hashes(document_index, batch.word_stem_hash[word_indices])
    unique_keys, nodes = np.unique(node_keys, return_inverse=True)
    edge_arrays = []
    for offset in range(1, window):
        is_edge = (word_indices[offset:] - word_indices[:-offset] < window) & (nodes[offset:] != nodes[:-offset])
        is_edge &= document_index[offset:] == document_index[:-offset]
        edge_arrays.append(np.stack([nodes[offset:][is_edge], nodes[:-offset][is_edge]]))
    edges, node_count = np.concatenate(edge_arrays, axis=1), len(unique_keys)
    adjacency = csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(node_count, node_count))
    return _compute_pagerank(adjacency + adjacency.T)[nodes]


def score_candidates(batch: CandidateBatch, settings: ExtractSettings) -> np.ndarray:
    """Return the TextRank score of each phrase in `batch`."""
    is_node, _ = get_eligible_words(batch.tags, settings)
    word_indices = np.flatnonzero(is_node)
    ranks = _rank_words(batch, word_indices, settings.window)
    word_scores = np.zeros(len(is_node))
    word_scores[word_indices] = ranks if settings.plain else np.log(ranks)

    word_counts = batch.word_counts
    score_sums, node_counts = np.zeros((2, len(word_counts)))
    for offset in range(word_counts.max(initial=0)):
        phrase_indices = np.flatnonzero(word_counts > offset)
        phrase_words = batch.first_word[phrase_indices] + offset
        score_sums[phrase_indices] += word_scores[phrase_words]
        node_counts[phrase_indices] += is_node[phrase_words]
    if settings.plain:
        return score_sums
    geometric_means = np.exp(score_sums / np.maximum(node_counts, 1))
    return geometric_means * np.sqrt(batch.occurrence_counts) * compute_prior(batch)
