"""Converts the scores of a candidate batch to one `Prediction` for each document."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from corrkg_jax.extraction.candidates import CandidateBatch
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.selection import SelectionLimits, convert_to_keyphrases, select_candidates
from corrkg_jax.ranking.word_lists import WordLists
from corrkg_jax.text.phrase_rules import choose_spelling, is_well_formed
from corrkg_jax.types import Prediction

_NON_ENGLISH_WARNING = (
    "The text does not seem to be in English, so its phrases are runs of words, and inflections are not merged. "
    "A stop list of its language helps. Words must have spaces between them."
)
_RARE_PHRASES_WARNING = "None of the text's phrases occurs often enough to be ranked."


def _sort_phrases(batch: CandidateBatch, scores: np.ndarray) -> np.ndarray:
    """Return phrase indices by document, then by score, count, position and length. NaN scores are dropped."""
    order = np.lexsort((-batch.last_word, batch.first_word, -batch.occurrence_counts, -scores, batch.document_index))
    return order[~np.isnan(scores[order])]


def build_predictions(
    batch: CandidateBatch, scores: np.ndarray, word_lists: WordLists, max_count: int
) -> Iterator[Prediction]:
    """Yield up to `max_count` phrases for each document. Ties go to the more frequent, earlier and longer phrase."""
    order = _sort_phrases(batch, scores)
    document_offsets = batch.document_index[order].searchsorted(np.arange(batch.document_count + 1)).tolist()
    candidate_counts = np.bincount(batch.document_index, minlength=batch.document_count)
    # Selection reads few elements. A memoryview returns each as a Python number without converting the others.
    starts, ends = batch.occurrences.start.data, batch.occurrences.end.data
    occurrence_offsets, occurrence_counts, sorted_scores, is_term = (
        column[order].data for column in (batch.occurrence_offsets, batch.occurrence_counts, scores, batch.is_term)
    )

    def iterate_candidates(text: str, rows: Iterable[int]) -> Iterator[Candidate]:
        """Build the candidates lazily, because selection stops after `max_count`."""
        for row in rows:
            offset, count = occurrence_offsets[row], occurrence_counts[row]
            spans = tuple(zip(starts[offset : offset + count], ends[offset : offset + count], strict=True))
            spelling = choose_spelling([text[start:end] for start, end in spans])
            if is_well_formed(spelling) or is_term[row]:
                yield Candidate(spelling, spans, count, sorted_scores[row], is_term=bool(is_term[row]))

    for document_index, normalized in enumerate(batch.words.documents):
        text = normalized.document.text
        rows = range(document_offsets[document_index], document_offsets[document_index + 1])
        term_rows = compress(rows, is_term[rows.start : rows.stop]) if word_lists.vocabulary else ()
        ranking = word_lists.filter_candidates(iterate_candidates(text, rows), iterate_candidates(text, term_rows))
        selected = select_candidates(ranking, text, SelectionLimits(max_count))
        warnings = []
        if batch.tags.is_non_english[document_index]:
            warnings.append(_NON_ENGLISH_WARNING)
        if not rows and candidate_counts[document_index]:
            warnings.append(_RARE_PHRASES_WARNING)
        yield Prediction(normalized.document.id, convert_to_keyphrases(selected, normalized), tuple(warnings))
