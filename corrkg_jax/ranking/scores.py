"""The span head's and the keyword classifier's scores for one document."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corrkg_jax.freqfs import pool_over_windows
from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.text.model_format import get_title
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.types import Evidence

_MAX_PHRASES_PER_WINDOW = 80
_MAX_PHRASES_PER_DOCUMENT = 160
_PROBABILITY_EPSILON = 1e-9
"""Keeps a pooled probability's logit finite."""
_LOGIT_DECIMALS = 3
"""Logits are rounded before ranking, so that a ranking from saved `Evidence` equals the original one."""

_ScoredSpans = tuple[np.ndarray, np.ndarray]
"""One span index and one probability for each phrase, best first."""


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Equal to `scipy.special.expit`, whose import would double the time to import the pipeline."""
    return (1 + np.tanh(logits / 2)) / 2


@dataclass(frozen=True)
class DocumentScores:
    """The model's scores for one document.

    Attributes:
        logit_by_key: The span head's logits of its top-scoring phrases, by phrase key and best first.
        texts: The spelling that the span head read, for each of those phrases.
        keyword_log_probabilities: The classifier's scores, best first. They are keyed by text, because most keywords
            do not occur in the document.
        saved_evidence: The serialized form that this was restored from, if any.
    """

    logit_by_key: dict[str, float]
    texts: list[str]
    keyword_log_probabilities: dict[str, float]
    saved_evidence: Evidence | None = None

    @classmethod
    def from_windows(
        cls,
        document: PreprocessedDocument,
        window_logits: Sequence[tuple[np.ndarray, np.ndarray]],
        keyword_log_probabilities: dict[str, float],
    ) -> "DocumentScores":
        """Pool the span head's probabilities over the windows of `document`, as votes are pooled.

        `window_logits` has the `WindowSpans.first_spans` [phrase] and the logits [padded phrase] of each window.
        """
        top_phrases = [_select_top_phrases(first_spans, logits) for first_spans, logits in window_logits]
        span_indices, probabilities = top_phrases[0] if len(top_phrases) == 1 else _pool_phrases(document, top_phrases)
        probabilities = probabilities.clip(_PROBABILITY_EPSILON, 1 - _PROBABILITY_EPSILON)
        logits = np.log(probabilities / (1 - probabilities)).round(_LOGIT_DECIMALS).tolist()
        spans = document.phrase_spans
        logit_by_key = dict(zip(spans.list_keys(span_indices), logits, strict=True))
        return cls(logit_by_key, spans.list_texts(span_indices), keyword_log_probabilities)

    @classmethod
    def from_evidence(cls, evidence: Evidence, document: PreprocessedDocument) -> "DocumentScores":
        """Restore the scores that were serialized as `evidence`. A phrase that `document` lacks is ignored."""
        text_by_key: dict[str, str] = {}
        for text in evidence.spans:
            if document.phrase_spans.find_phrase(key := make_phrase_key(text)) is not None:
                text_by_key.setdefault(key, text)
        logit_by_key = {key: evidence.spans[text] for key, text in text_by_key.items()}
        return cls(logit_by_key, list(text_by_key.values()), evidence.keywords, evidence)

    def to_evidence(self) -> Evidence:
        """Return the serialized form, as in `Prediction.evidence`."""
        if self.saved_evidence is not None:
            return self.saved_evidence
        return Evidence(dict(zip(self.texts, self.logit_by_key.values(), strict=True)), self.keyword_log_probabilities)


def _select_top_phrases(first_spans: np.ndarray, logits: np.ndarray) -> _ScoredSpans:
    logits = logits[: len(first_spans)]
    is_contender = logits >= np.sort(logits)[-_MAX_PHRASES_PER_WINDOW:][:1]
    top_rows = np.flatnonzero(is_contender)[np.argsort(-logits[is_contender], kind="stable")][:_MAX_PHRASES_PER_WINDOW]
    return first_spans[top_rows], compute_sigmoid(logits[top_rows].astype(float))


def _pool_phrases(document: PreprocessedDocument, top_phrases: Sequence[_ScoredSpans]) -> _ScoredSpans:
    """Merge the `top_phrases` of all windows. A phrase keeps its span from the first window that scores it."""
    spans = document.phrase_spans
    scores_by_phrase: dict[int, tuple[int, list[float]]] = {}
    for span_indices, probabilities in top_phrases:
        columns = spans.phrase_indices[span_indices], span_indices, probabilities
        for phrase_index, span_index, probability in zip(*(column.tolist() for column in columns), strict=True):
            scores_by_phrase.setdefault(phrase_index, (span_index, []))[1].append(probability)

    title = get_title(document.document).lower()
    first_texts = spans.list_texts(np.maximum.accumulate(spans.phrase_indices).searchsorted(list(scores_by_phrase)))
    pooled = {
        span_index: pool_over_windows(values, len(top_phrases), text.lower() in title)
        for (span_index, values), text in zip(scores_by_phrase.values(), first_texts, strict=True)
    }
    top_spans = sorted(pooled, key=lambda span_index: -pooled[span_index])[:_MAX_PHRASES_PER_DOCUMENT]
    return np.array(top_spans, int), np.array([pooled[span_index] for span_index in top_spans])
