"""A labelled document with its candidates, on which rankers are evaluated."""

from collections.abc import Sequence

import numpy as np

from corrkg_jax.evaluation.metrics import count_matches
from corrkg_jax.evaluation.protocol import stem_document, stem_predictions
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.rankers import Ranker
from corrkg_jax.ranking.table import CandidateTable
from corrkg_jax.types import Document


class CalibrationSample:
    """A labelled `document` and the `table` that `pipeline` proposed for it.

    Match counts have the layout of `count_matches`: [kind, cutoff, 3].

    Attributes:
        table: The candidates.
        is_correct: Whether each candidate is a gold phrase, [candidate].
    """

    def __init__(self, pipeline: Pipeline, document: Document, table: CandidateTable) -> None:
        self._pipeline = pipeline
        self.table = table
        self._stemmed = stem_document(document.text, document.keyphrases or (), ())
        gold_stems = set(self._stemmed.gold)
        self.is_correct = np.array(
            [not gold_stems.isdisjoint(stem_predictions([candidate.text])) for candidate in table.candidates], bool
        )
        self._counts_by_selection: dict[tuple[str, ...], np.ndarray] = {}
        # The sweep over vote thresholds is the same in every fold, so the latest sweep is cached.
        self._swept_rankers: Sequence[Ranker] = ()
        self._sweep_counts = np.zeros(0)

    def evaluate_ranker(self, ranker: Ranker) -> np.ndarray:
        """Return the match counts of the list that `ranker` selects."""
        return self._count_selected_matches(self._pipeline.rank(self.table, ranker), ranker)

    def sweep_thresholds(self, rankers: Sequence[Ranker]) -> np.ndarray:
        """Return the match counts [ranker, kind, cutoff, 3] of `rankers` that differ only in their thresholds."""
        if rankers != self._swept_rankers:
            ranking = self._pipeline.rank(self.table, rankers[0])
            self._sweep_counts = np.stack([self._count_selected_matches(ranking, ranker) for ranker in rankers])
            self._swept_rankers = rankers
        return self._sweep_counts

    def evaluate_all_proposed(self) -> np.ndarray:
        """Return the match counts of all the phrases that the model proposed, without selection."""
        return self._count_matches([candidate for candidate in self.table.candidates if candidate.is_proposed])

    def _count_selected_matches(self, ranking: Sequence[Candidate], ranker: Ranker) -> np.ndarray:
        return self._count_matches(self._pipeline.select(self.table.document, ranking, ranker))

    def _count_matches(self, selected: Sequence[Candidate]) -> np.ndarray:
        texts = tuple(candidate.text for candidate in selected)
        if texts not in self._counts_by_selection:
            stemmed = self._stemmed._replace(predicted=stem_predictions(texts))
            self._counts_by_selection[texts] = count_matches([stemmed])[0]
        return self._counts_by_selection[texts]
