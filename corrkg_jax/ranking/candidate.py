"""The record of a candidate phrase, shared by the generator and the extractors."""

from dataclasses import dataclass

from corrkg_jax.types import Span


@dataclass(slots=True)
class Candidate:
    """A phrase that may be selected for a document. Proposers update it in place, and later stages copy it.

    Attributes:
        text: The spelling to output.
        spans: Its occurrences in the normalized text, in order. Empty for an absent phrase.
        votes: The number of beams that contain it. For an extractor, its number of occurrences.
        score: Set by the ranker.
        passes_threshold: Whether `score` reaches the ranker's threshold. Extractors have no threshold.
        is_term: Whether it is in the user's vocabulary.
        head_logit: The span head's logit, if it is among the head's top-scoring phrases.
        keyword_log_probability: The keyword classifier's score, if it is among the classifier's outputs.
        best_beam_index: The index of the best beam that contains it, if any does.
        uri: The identifier of its concept in the vocabulary.
    """

    text: str
    spans: tuple[Span, ...]
    votes: int = 0
    score: float = 0.0
    passes_threshold: bool = False
    is_term: bool = False
    head_logit: float | None = None
    keyword_log_probability: float | None = None
    best_beam_index: int | None = None
    uri: str | None = None

    def with_score(self, score: float, passes_threshold: bool = False) -> "Candidate":
        """Return an updated copy. Every candidate needs one, and `dataclasses.replace` is several times slower."""
        return Candidate(
            self.text,
            self.spans,
            self.votes,
            score,
            passes_threshold,
            self.is_term,
            self.head_logit,
            self.keyword_log_probability,
            self.best_beam_index,
            self.uri,
        )

    @property
    def is_present(self) -> bool:
        return bool(self.spans)

    @property
    def is_proposed(self) -> bool:
        """Whether the model proposed it, as opposed to only the text or the vocabulary."""
        return self.votes > 0 or self.head_logit is not None or self.keyword_log_probability is not None
