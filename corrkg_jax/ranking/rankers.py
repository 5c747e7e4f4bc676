"""The ranking stage: a score for each candidate, and the threshold that it must reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from corrkg_jax.freqfs import VoteThresholds
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.config import LogisticModel, LogisticModels
from corrkg_jax.ranking.features import compute_feature_matrix
from corrkg_jax.ranking.scores import compute_sigmoid
from corrkg_jax.ranking.table import CandidateTable

_PROBABILITY_DECIMALS = 4


class Ranker(Protocol):
    """Scores candidates, with one threshold for present phrases and one for absent phrases."""

    def score_candidates(self, table: CandidateTable) -> list[Candidate]:
        """Return the candidates of `table` with `score` set, in the table's order."""

    def compute_min_score(self, is_present: bool, ranking: Sequence[Candidate]) -> float:
        """Return the score threshold for the present, or for the absent, candidates of `ranking`."""

    def get_min_votes(self, is_present: bool) -> int | None:
        """Return the threshold as a vote count, or None if scores are not vote fractions."""

    def apply_thresholds(self, ranking: Sequence[Candidate]) -> list[Candidate]:
        """Return the scored `ranking` with `passes_threshold` set. A candidate that no model proposed never passes."""


@dataclass(frozen=True)
class VoteRanker:
    """FreqFS: a candidate's score is the fraction of the beams that contain it."""

    thresholds: VoteThresholds

    def score_candidates(self, table: CandidateTable) -> list[Candidate]:
        compute_score = self.thresholds.compute_score
        return [candidate.with_score(compute_score(candidate.votes)) for candidate in table.candidates]

    def compute_min_score(self, is_present: bool, ranking: Sequence[Candidate]) -> float:
        return self.thresholds.compute_score(self.get_min_votes(is_present))

    def get_min_votes(self, is_present: bool) -> int:
        return self.thresholds.get_min_votes(is_present)

    def apply_thresholds(self, ranking: Sequence[Candidate]) -> list[Candidate]:
        return [
            candidate.with_score(candidate.score, self.thresholds.is_reached(candidate.votes, candidate.is_present))
            for candidate in ranking
        ]


@dataclass(frozen=True)
class LogisticRanker:
    """A candidate's score is the probability that it is a gold phrase."""

    models: LogisticModels

    def score_candidates(self, table: CandidateTable) -> list[Candidate]:
        is_present = [bool(candidate.spans) for candidate in table.candidates]
        logits = np.where(
            is_present, _compute_logits(self.models.present, table), _compute_logits(self.models.absent, table)
        )
        scores = compute_sigmoid(logits).round(_PROBABILITY_DECIMALS).tolist()
        return list(map(Candidate.with_score, table.candidates, scores))

    def compute_min_score(self, is_present: bool, ranking: Sequence[Candidate]) -> float:
        model = self.models.get_model(is_present)
        if not model.relative:
            return model.cut
        return model.cut * max(
            (candidate.score for candidate in ranking if candidate.is_present == is_present), default=1
        )

    def get_min_votes(self, is_present: bool) -> None:
        return None

    def apply_thresholds(self, ranking: Sequence[Candidate]) -> list[Candidate]:
        min_scores = {is_present: self.compute_min_score(is_present, ranking) for is_present in (False, True)}
        return [
            candidate.with_score(candidate.score, passes_threshold=True)
            if candidate.score >= min_scores[bool(candidate.spans)] and candidate.is_proposed
            else candidate
            for candidate in ranking
        ]


def _compute_logits(model: LogisticModel, table: CandidateTable) -> np.ndarray:
    return compute_feature_matrix(table, model.weights) @ list(model.weights.values())
