"""Ranks the terms of a corpus from the phrases of its documents, for `decode --corpus` and `extract --corpus`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from corrkg_jax.text.model_format import lowercase_all_caps
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.phrase_rules import choose_spelling
from corrkg_jax.types import Term

DEFAULT_TERM_COUNT = 100
_LARGE_CORPUS_SIZE = 50
_MIN_STANDALONE_FRACTION = 0.2
"""Drops fragments, such as "intelligence" from "artificial intelligence", which are as frequent as their phrases."""
_RECORD_SCORE_DECIMALS = 4


class TermTable(NamedTuple):
    """Phrase statistics, as arrays of shape [row]. Rows with equal keys belong to one term."""

    keys: np.ndarray
    """Integers. Between terms of equal score and count, the lower key ranks first."""
    scores: np.ndarray
    occurrence_counts: np.ndarray
    document_counts: np.ndarray
    standalone_counts: np.ndarray
    """The number of documents in which the phrase occurs outside a longer noun phrase."""

    def sum_by_key(self) -> "TermTable":
        """Return a table with one row for each distinct key, sorted by key."""
        unique_keys, term_indices = np.unique(self.keys, return_inverse=True)
        return TermTable(unique_keys, *(np.bincount(term_indices, column, len(unique_keys)) for column in self[1:]))


class TermLabel(NamedTuple):
    text: str
    uri: str | None


TermLabeler = Callable[[np.ndarray], Iterable[TermLabel | None]]
"""Maps ranked keys to their labels, lazily. None excludes the term."""


def _compute_min_document_count(corpus_size: int) -> int:
    """Return the number of documents that must share a term, in a corpus of `corpus_size` documents."""
    return min(corpus_size, 3 if corpus_size >= _LARGE_CORPUS_SIZE else 2)


def rank_terms(
    phrases: TermTable,
    corpus_size: int,
    label_terms: TermLabeler,
    max_count: int | None,
    min_occurrence_count: int = 1,
    use_mean_score: bool = False,
) -> list[Term]:
    """Sum `phrases` by key, and return the highest-scoring terms that enough documents share.

    Args:
        phrases: One row for each phrase of each document. A NaN score excludes the term.
        corpus_size: The number of documents that have at least one phrase.
        label_terms: Provides the text and the URI of each term.
        max_count: The maximum number of terms; `DEFAULT_TERM_COUNT` if None.
        min_occurrence_count: The minimum number of occurrences in the corpus.
        use_mean_score: Whether to divide each term's summed score by its document count.
    """
    totals = phrases.sum_by_key()
    counts, document_counts = totals.occurrence_counts, totals.document_counts
    scores = totals.scores / np.maximum(document_counts, 1) if use_mean_score else totals.scores

    is_eligible = (counts >= min_occurrence_count) & ~np.isnan(scores)
    is_eligible &= document_counts >= _compute_min_document_count(corpus_size)
    is_eligible &= totals.standalone_counts >= _MIN_STANDALONE_FRACTION * document_counts
    order = np.lexsort((totals.keys, -counts, -scores))
    order = order[is_eligible[order]]

    terms = (
        Term(label.text, float(scores[row]), int(counts[row]), int(document_counts[row]), label.uri)
        for row, label in zip(order, label_terms(totals.keys[order]), strict=True)
        if label is not None
    )
    return list(islice(terms, min(max_count or DEFAULT_TERM_COUNT, len(order))))


def _index_present_phrases(record: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the present phrases of `record` by phrase key. Of several with one key, the highest-ranked is kept."""
    present_phrases = (phrase for phrase in reversed(record["keyphrases"]) if phrase["present"])
    return {make_phrase_key(lowercase_all_caps(phrase["text"])): phrase for phrase in present_phrases}


def rank_record_terms(records: Iterable[Mapping[str, Any]], max_count: int | None) -> list[Term]:
    """Rank the present phrases of the generator's output `records` by the sum of their scores."""
    term_index_by_key: dict[str, int] = {}
    spellings: list[list[str]] = []
    uris: list[str | None] = []
    term_indices, scores, occurrence_counts = [], [], []
    corpus_size = 0
    for record in records:
        phrase_by_key = _index_present_phrases(record)
        corpus_size += bool(phrase_by_key)
        for key, phrase in phrase_by_key.items():
            term_index = term_index_by_key.setdefault(key, len(spellings))
            if term_index == len(spellings):
                spellings.append([])
                uris.append(phrase.get("uri"))
            spellings[term_index].append(phrase["text"])
            term_indices.append(term_index)
            scores.append(phrase["score"])
            occurrence_counts.append(len(phrase["spans"]))

    def label_terms(ranked_indices: np.ndarray) -> Iterator[TermLabel]:
        return (TermLabel(choose_spelling(spellings[index]), uris[index]) for index in ranked_indices)

    # Each row is one document, and the generator's selection has already removed fragments.
    ones = np.ones(len(term_indices))
    phrases = TermTable(np.array(term_indices, int), np.array(scores), np.array(occurrence_counts), ones, ones)
    terms = rank_terms(phrases, corpus_size, label_terms, max_count, min_occurrence_count=0)
    return [replace(term, score=round(term.score, _RECORD_SCORE_DECIMALS)) for term in terms]
