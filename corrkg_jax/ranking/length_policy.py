"""The length of the generator's output list, and how it is padded with candidates below their threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.rankers import Ranker
from corrkg_jax.ranking.selection import SelectionLimits
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.text.model_format import get_title

# A document is long if it has several windows.
_MIN_PRESENT_COUNT = 3
_MIN_PRESENT_COUNT_IF_LONG = 5
_MAX_COUNT_IF_LONG = 15
_MAX_COUNT_WITH_TERMS = 10
_MAX_COUNT_WITH_HEAD_RANKED_TERMS = 5
_TITLE_VOTE_RATIO = 1 / 3
"""The fraction of the vote threshold that a phrase needs if it is in the title and occurs again."""
_PADDING_SCORE_RATIO = 0.75
"""The fraction of the score threshold that a phrase needs to pad a list."""
_PADDING_SCORE_RATIO_IF_SHORT = 0.2
"""In a text as short as a title, nearly every phrase is a topic."""
_MAX_SHORT_TEXT_WORDS = 25


@dataclass(frozen=True)
class LengthPolicy:
    """Computes each document's `SelectionLimits`.

    Attributes:
        base_limits: The limits that do not depend on the document.
        max_count_if_long: An additional maximum for a document with several windows.
        is_padded: Whether present phrases below the threshold may be selected.
        has_padding_threshold: Whether those need a fraction of the threshold.
    """

    base_limits: SelectionLimits
    max_count_if_long: float = inf
    is_padded: bool = False
    has_padding_threshold: bool = False

    @classmethod
    def from_settings(cls, settings: DecodeSettings, uses_span_head: bool, uses_thresholds: bool) -> "LengthPolicy":
        """`uses_thresholds` is False for the FreqFS variants without filtering."""
        if settings.top:
            return cls(SelectionLimits(settings.top))
        max_count_if_long = _MAX_COUNT_IF_LONG if uses_thresholds else inf
        if uses_thresholds and settings.present_votes:
            return cls(SelectionLimits(is_filtered=True), max_count_if_long)
        if settings.vocabulary_only:
            max_count_with_terms = _MAX_COUNT_WITH_HEAD_RANKED_TERMS if uses_span_head else inf
        else:
            max_count_with_terms = _MAX_COUNT_WITH_TERMS if uses_thresholds else inf
        base_limits = SelectionLimits(is_filtered=True, max_count_with_terms=max_count_with_terms)
        return cls(base_limits, max_count_if_long, is_padded=True, has_padding_threshold=uses_span_head)

    def compute_limits(
        self, document: PreprocessedDocument, ranking: Sequence[Candidate], ranker: Ranker
    ) -> SelectionLimits:
        limits = self.base_limits
        is_long = len(document.windows) > 1
        if is_long:
            limits = limits._replace(max_count=min(limits.max_count, self.max_count_if_long))
        if not self.is_padded:
            return limits
        min_votes = ranker.get_min_votes(is_present=True)
        return limits._replace(
            min_present_count=_MIN_PRESENT_COUNT_IF_LONG if is_long else _MIN_PRESENT_COUNT,
            min_padding_score=self._compute_min_padding_score(document, ranking, ranker),
            title_length=len(get_title(document.document)),
            # A logistic ranker already has the title as a feature.
            min_title_votes=inf if min_votes is None else _TITLE_VOTE_RATIO * min_votes,
        )

    def _compute_min_padding_score(
        self, document: PreprocessedDocument, ranking: Sequence[Candidate], ranker: Ranker
    ) -> float:
        if not self.has_padding_threshold:
            return -inf
        is_short = len(document.phrase_index.forms) <= _MAX_SHORT_TEXT_WORDS
        ratio = _PADDING_SCORE_RATIO_IF_SHORT if is_short else _PADDING_SCORE_RATIO
        return ratio * ranker.compute_min_score(True, ranking)
