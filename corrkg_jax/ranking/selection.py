"""The selection stage of the generator and the extractors: from a ranking of candidates to the output list."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import NamedTuple

from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.text.normalization.normalize import NormalizedDocument
from corrkg_jax.types import Keyphrase, Span

_MIN_EXTENSION_SCORE_RATIO = 0.15
"""A phrase that extends a selected word needs this fraction of the word's score."""
_ABBREVIATION_DEFINITION = re.compile(r" \((?=[^\s()]*[A-Z])([^\s()]{2,12})[);,]")


class SelectionLimits(NamedTuple):
    """Bounds on the output list. By default it takes every candidate that is not redundant.

    Attributes:
        max_count: The maximum number of phrases.
        is_filtered: Whether a candidate must pass its ranker's threshold. The remaining fields are exceptions to that.
        min_present_count: A list with fewer present phrases is padded from the ranking.
        min_padding_score: The minimum score for padding a list that already has a present phrase.
        title_length: The length of the title, in characters.
        min_title_votes: The votes that suffice for a phrase that is in the title and occurs again.
        max_count_with_terms: Vocabulary terms are added until the list has this many phrases.
    """

    max_count: float = inf
    is_filtered: bool = False
    min_present_count: int = 0
    min_padding_score: float = -inf
    title_length: int = 0
    min_title_votes: float = inf
    max_count_with_terms: float = 0


def select_candidates(ranking: Iterable[Candidate], text: str, limits: SelectionLimits) -> list[Candidate]:
    """Select non-redundant candidates of the normalized `text`, in the order of `ranking`.

    Unless `limits.is_filtered`, `ranking` is consumed only until the list is full.
    """
    selection = _NonRedundantSelection(text)
    ranked: Iterable[tuple[int, Candidate]] = enumerate(ranking)
    if limits.is_filtered:
        ranked = sorted(ranked, key=lambda item: (not item[1].passes_threshold, not item[1].is_term))
    for rank, candidate in ranked:
        if not limits.is_filtered or _is_eligible(candidate, selection.candidate_by_rank.values(), limits):
            selection.add_candidate(rank, candidate)
            if len(selection.candidate_by_rank) >= limits.max_count:
                break
    return [candidate for _, candidate in sorted(selection.candidate_by_rank.items())]


def select_by_threshold(ranking: Iterable[Candidate], _text: str, limits: SelectionLimits) -> list[Candidate]:
    """Select as the paper does: redundant phrases are kept, and only vocabulary terms pad the list."""
    selected: list[Candidate] = []
    term_limits = SelectionLimits(max_count_with_terms=limits.max_count_with_terms)
    for candidate in ranking:
        if len(selected) >= limits.max_count:
            break
        if not limits.is_filtered or _is_eligible(candidate, selected, term_limits):
            selected.append(candidate)
    return selected


def _is_eligible(candidate: Candidate, selected: Collection[Candidate], limits: SelectionLimits) -> bool:
    """Return True if `candidate` passes its threshold, or if one of the exceptions in `limits` applies."""
    if candidate.passes_threshold or not candidate.is_present:
        return candidate.passes_threshold
    recurs_after_title = len(candidate.spans) > 1 and candidate.spans[0][0] < limits.title_length
    if recurs_after_title and candidate.votes >= limits.min_title_votes:
        return True
    present_count = sum(other.is_present for other in selected)
    has_padding_score = candidate.score >= limits.min_padding_score or present_count == 0
    if present_count < limits.min_present_count and has_padding_score:
        return True
    return candidate.is_term and len(selected) < limits.max_count_with_terms


def convert_to_keyphrases(candidates: Iterable[Candidate], normalized: NormalizedDocument) -> list[Keyphrase]:
    """Return the output records of `candidates`, with spans mapped from the `normalized` text to the original."""
    to_original_span = normalized.to_original_span
    keyphrases = []
    for candidate in candidates:
        spans = tuple(to_original_span(*span) for span in candidate.spans) if to_original_span else candidate.spans
        keyphrases.append(
            Keyphrase(candidate.text, candidate.score, candidate.votes, bool(spans), spans, candidate.uri)
        )
    return keyphrases


def contains_all_spans(outer_spans: Sequence[Span], inner_spans: Sequence[Span]) -> bool:
    """Return True if each of `inner_spans` lies inside a longer one of the sorted `outer_spans`."""
    for span in inner_spans:
        index = bisect_right(outer_spans, (span[0], inf)) - 1
        if index < 0 or outer_spans[index][1] < span[1] or outer_spans[index] == span:
            return False
    return True


def _is_subsumed(inner: Candidate, others: Iterable[Candidate]) -> bool:
    """Return True if one of `others` contains every occurrence of `inner`. Only a term can subsume a term."""
    if inner.spans:
        for outer in others:
            if (outer.is_term or not inner.is_term) and contains_all_spans(outer.spans, inner.spans):
                return True
    return False


def _is_abbreviation(short_form: str, long_form: str) -> bool:
    """Return True if the letters of `short_form` are a subsequence of `long_form` with the same first letter."""
    initials = [letter for letter in short_form.removesuffix("s").lower() if letter.isalpha()]
    remaining_letters = iter(long_form.lower())
    return initials[:1] == [long_form[:1].lower()] and all(letter in remaining_letters for letter in initials)


class _NonRedundantSelection:
    """The phrases selected so far from one `text`."""

    def __init__(self, text: str) -> None:
        self.candidate_by_rank: dict[int, Candidate] = {}
        self._text = text
        self._coverage_mask = bytearray(len(text))
        definitions = _ABBREVIATION_DEFINITION.finditer(text) if "(" in text else ()
        # Each abbreviation's span, keyed by the end offset of its long form.
        self._abbreviation_spans = {match.start(): match.span(1) for match in definitions}
        self._definition_ends = {*self._abbreviation_spans, *(end for _, end in self._abbreviation_spans.values())}

    def add_candidate(self, rank: int, candidate: Candidate) -> None:
        """Add `candidate`, unless it is redundant with a selected phrase.

        Of a phrase and the abbreviation that the text defines for it, the first is kept. Of two phrases of which one
        occurs only inside the other, the longer is kept. A candidate that is below its threshold and occurs only once
        may overlap selected phrases only by extending a single word.
        """
        if self._definition_ends and any(end in self._definition_ends for _, end in candidate.spans):
            for other_rank, other in list(self.candidate_by_rank.items()):
                if self._is_defined_as(candidate, other) or self._is_defined_as(other, candidate):
                    if other.is_term or not candidate.is_term:
                        return
                    del self.candidate_by_rank[other_rank]
        is_uncovered = [self._coverage_mask.find(1, start, end) < 0 for start, end in candidate.spans]
        if not all(is_uncovered):
            if _is_subsumed(candidate, self.candidate_by_rank.values()):
                return
            can_overlap = candidate.passes_threshold or candidate.is_term or len(candidate.spans) > 1
            if not (can_overlap or self._extends_selected_word(candidate)):
                return
            self.candidate_by_rank = {
                other_rank: other
                for other_rank, other in self.candidate_by_rank.items()
                if (other.passes_threshold and not candidate.passes_threshold) or not _is_subsumed(other, [candidate])
            }
        self.candidate_by_rank[rank] = candidate
        for start, end in candidate.spans:
            self._coverage_mask[start:end] = b"\1" * (end - start)

    def _extends_selected_word(self, candidate: Candidate) -> bool:
        """Return True if `candidate` overlaps only one selected word ("organ donation", "organ") and scores near it."""
        ((start, end),) = candidate.spans
        overlaps = [
            (other, span)
            for other in self.candidate_by_rank.values()
            for span in other.spans
            if span[0] < end and start < span[1]
        ]
        if len(overlaps) != 1:
            return False
        ((word, (word_start, word_end)),) = overlaps
        is_inner_word = start <= word_start and word_end <= end and " " not in self._text[word_start:word_end]
        return is_inner_word and candidate.score >= _MIN_EXTENSION_SCORE_RATIO * word.score

    def _is_defined_as(self, long_form: Candidate, short_form: Candidate) -> bool:
        """Return True if the text contains "long_form (short_form)" and the second abbreviates the first."""
        short_spans = set(short_form.spans)
        for start, end in long_form.spans:
            span = self._abbreviation_spans.get(end)
            if span and span in short_spans and _is_abbreviation(self._text[slice(*span)], self._text[start:end]):
                return True
        return False
