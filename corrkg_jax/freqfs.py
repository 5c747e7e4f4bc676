"""Frequency-based filtering and sorting (FreqFS, Eq. 13 and 14 of the paper). Strings in, phrases out; no model.

Each hypothesis of a beam search gives one vote to each distinct phrase in it. A phrase is kept if its votes reach a
threshold (Eq. 13), and the phrases are sorted by their votes (Eq. 14).

Departure from the paper: read literally, Eq. 13 skips a match at the same position of another hypothesis. That
contradicts the paper's Figure 1, so such a match counts here.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from numbers import Integral
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeVar

from corrkg_jax.errors import InputError
from corrkg_jax.text.model_format import TextFormat, get_title
from corrkg_jax.text.stemming import StemIndex, stem_phrase
from corrkg_jax.types import Beam, Document, Keyphrase, Span

__all__ = ["PhraseMatch", "VoteThresholds", "VotedPhrase", "count_votes", "select_keyphrases"]

PAPER_BEAM_COUNT = 50
PAPER_PRESENT_VOTES = 13
PAPER_ABSENT_VOTES = 2


@dataclass(frozen=True)
class VoteThresholds:
    """The thresholds of Eq. 13. The defaults are the paper's, and the field names are keys of corrkg.json.

    Attributes:
        beams: The number of hypotheses that vote.
        present_votes: The minimum votes of a phrase that occurs in the source.
        absent_votes: The minimum votes of any other phrase.

    Raises:
        InputError: If a value is not a positive integer.
    """

    beams: int = PAPER_BEAM_COUNT
    present_votes: int = PAPER_PRESENT_VOTES
    absent_votes: int = PAPER_ABSENT_VOTES

    def __post_init__(self) -> None:
        for name in ("beams", "present_votes", "absent_votes"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} should be an integer of at least 1, not {value!r}.")

    def scale_to(self, beam_count: int) -> "VoteThresholds":
        """Return the proportional thresholds for `beam_count` hypotheses, rounded up."""
        present_votes = ceil(self.present_votes * beam_count / self.beams)
        absent_votes = ceil(self.absent_votes * beam_count / self.beams)
        return VoteThresholds(beam_count, present_votes, absent_votes)

    def get_min_votes(self, is_present: bool) -> int:
        """Return the threshold for present phrases if `is_present`, and otherwise that for absent ones."""
        return self.present_votes if is_present else self.absent_votes

    def is_reached(self, votes: int, is_present: bool) -> bool:
        """Return True if a phrase with `votes` passes the filter of Eq. 13."""
        return votes >= self.get_min_votes(is_present)

    def compute_score(self, votes: int) -> float:
        """Return `votes` as a fraction of the hypotheses."""
        return votes / self.beams


class PhraseMatch(NamedTuple):
    """The phrase that a generated string votes for.

    Attributes:
        key: Equal for all spellings of the phrase.
        text: The spelling to output.
        spans: The offsets of its occurrences in the source. Empty for an absent phrase.
    """

    key: Hashable
    text: str
    spans: tuple[Span, ...]


PhraseMatcher = Callable[[str], PhraseMatch | None]


class VotedPhrase(NamedTuple):
    """A distinct phrase of the hypotheses.

    Attributes:
        text: Its spelling in the best hypothesis that contains it.
        spans: The offsets of its occurrences in the source. Empty for an absent phrase.
        votes: The number of hypotheses that contain it.
        best_beam_index: The index of the best hypothesis that contains it, within that hypothesis's window.
    """

    text: str
    spans: tuple[Span, ...]
    votes: int
    best_beam_index: int


def count_votes(
    hypotheses: Iterable[str | Beam],
    source: str | Document,
    *,
    phrase_separator: str = ";",
    match_phrase: PhraseMatcher | None = None,
) -> list[VotedPhrase]:
    """Count the hypotheses that contain each phrase: the frequency in Eq. 13 and 14.

    Args:
        hypotheses: The decoded beams of one document, best first. A truncated `Beam` loses its last phrase. Beams of
            several windows come window by window, and their votes are pooled to the scale of one window.
        source: The document. Spans are offsets into the string, or into `Document.text`.
        phrase_separator: The string between the phrases of a hypothesis.
        match_phrase: Maps a generated string to the phrase that it votes for, or to None to discard it. By default,
            as in the paper, phrases are compared with each other and with `source` by their Porter stems.

    Returns:
        Every distinct phrase, ordered by its best hypothesis and then by its position in that hypothesis.

    Raises:
        InputError: If `hypotheses` is not a sequence of strings or Beams, `source` is neither a string nor a
            Document, or `phrase_separator` is empty.
    """
    windows = _group_by_window(_convert_to_beams(hypotheses))
    document = _convert_to_document(source)
    if not isinstance(phrase_separator, str) or not phrase_separator:
        raise InputError(f"phrase_separator should be a non-empty str, not {phrase_separator!r}.")
    text_format = TextFormat(phrase_separator=phrase_separator)
    match_phrase = match_phrase or _build_stem_matcher(document)

    match_by_phrase: dict[str, PhraseMatch | None] = {}
    window_votes_by_key: dict[Hashable, list[int]] = {}
    best_match_by_key: dict[Hashable, tuple[int, PhraseMatch]] = {}
    for window in windows:
        vote_counts: Counter[Hashable] = Counter()
        for beam_index, beam in enumerate(window):
            phrases = text_format.parse_phrases(beam.text, is_truncated=beam.is_truncated)
            match_by_phrase |= {phrase: match_phrase(phrase) for phrase in phrases if phrase not in match_by_phrase}
            matches = [match for phrase in phrases if (match := match_by_phrase[phrase])]
            vote_counts.update({match.key for match in matches})
            for match in matches:
                if match.key not in best_match_by_key or beam_index < best_match_by_key[match.key][0]:
                    best_match_by_key[match.key] = beam_index, match
        for key, votes in vote_counts.items():
            window_votes_by_key.setdefault(key, []).append(votes)

    title_length = len(get_title(document))
    voted_phrases = []
    for beam_index, (key, text, spans) in best_match_by_key.values():
        is_in_title = bool(spans) and spans[0][0] < title_length
        pooled_votes = pool_over_windows(window_votes_by_key[key], len(windows), is_in_title)
        voted_phrases.append(VotedPhrase(text, spans, max(1, round(pooled_votes)), beam_index))
    return sorted(voted_phrases, key=attrgetter("best_beam_index"))


def select_keyphrases(
    hypotheses: Iterable[str | Beam],
    source: str | Document,
    present_votes: int = PAPER_PRESENT_VOTES,
    absent_votes: int = PAPER_ABSENT_VOTES,
    *,
    phrase_separator: str = ";",
) -> list[Keyphrase]:
    """Filter (Eq. 13) and sort (Eq. 14) the phrases of `hypotheses` by their votes, as `decode --paper` does.

    The thresholds are used as given, and the defaults suit 50 hypotheses. For another number, `--paper` uses those of
    `VoteThresholds().scale_to(len(hypotheses))`.

    Args:
        hypotheses: The decoded beams of one document, best first, such as `["wind farms; turbines", "wind farm"]`.
        source: The document. Spans are offsets into the string, or into `Document.text`.
        present_votes: The minimum votes of a phrase whose Porter stems occur in `source`.
        absent_votes: The minimum votes of any other phrase.
        phrase_separator: The string between the phrases of a hypothesis.

    Returns:
        The phrases with enough votes, most votes first; ties keep the order of `count_votes`. A phrase's score is the
        fraction of the hypotheses that contain it.

    Raises:
        InputError: If a threshold is not a positive integer, or for the reasons of `count_votes`.
    """
    beams = _convert_to_beams(hypotheses)
    beam_count = max(map(len, _group_by_window(beams)), default=1)
    thresholds = VoteThresholds(beam_count, present_votes, absent_votes)
    return sort_by_score(
        Keyphrase(text, thresholds.compute_score(votes), votes, bool(spans), spans)
        for text, spans, votes, _ in count_votes(beams, source, phrase_separator=phrase_separator)
        if thresholds.is_reached(votes, is_present=bool(spans))
    )


class _Scored(Protocol):
    @property
    def score(self) -> float: ...


ScoredT = TypeVar("ScoredT", bound=_Scored)


def sort_by_score(phrases: Iterable[ScoredT]) -> list[ScoredT]:
    """Sort `phrases` by descending score, keeping the order of ties. For vote fractions this is Eq. 14."""
    return sorted(phrases, key=attrgetter("score"), reverse=True)


def pool_over_windows(values: Sequence[float], window_count: int, is_in_title: bool) -> float:
    """Pool a phrase's `values` in a long document's windows to the scale of one window. Missing values count as 0.

    The mean ranks a topic of the entire document first, and the maximum lets the topic of one section be selected.
    The title describes the entire document, so a phrase in it is not averaged with windows on other topics.
    """
    return max(values) if is_in_title else (max(values) + 2 * sum(values) / window_count) / 3


def _build_stem_matcher(document: Document) -> PhraseMatcher:
    stem_index = StemIndex(document.text, len(document.title))

    def match_by_stems(phrase: str) -> PhraseMatch | None:
        stems = stem_phrase(phrase)
        return PhraseMatch(stems, phrase, stem_index.find_spans(stems)) if stems else None

    return match_by_stems


def _group_by_window(beams: Iterable[Beam]) -> list[list[Beam]]:
    return [list(window) for _, window in groupby(beams, attrgetter("window_index"))]


def _convert_to_beams(hypotheses: Iterable[str | Beam]) -> list[Beam]:
    if isinstance(hypotheses, str | bytes | Beam | Mapping) or not isinstance(hypotheses, Iterable):
        raise InputError(f"hypotheses should be a list with one str for each beam, not {type(hypotheses).__name__}.")
    beams = []
    for index, hypothesis in enumerate(hypotheses):
        if not isinstance(hypothesis, str | Beam):
            raise InputError(f"hypotheses[{index}] should be a str or a Beam, not {type(hypothesis).__name__}.")
        beams.append(Beam(hypothesis) if isinstance(hypothesis, str) else hypothesis)
    return beams


def _convert_to_document(source: str | Document) -> Document:
    if not isinstance(source, str | Document):
        raise InputError(f"source should be a str or a Document, not {type(source).__name__}.")
    return Document("source", source) if isinstance(source, str) else source
