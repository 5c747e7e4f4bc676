"""Removes candidates that are only part of a term. The span head scores them highly, as they share its context."""

from collections.abc import Sequence
from math import log

from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.selection import contains_all_spans
from corrkg_jax.text.english.word_classes import is_adjective, is_compound_modifier
from corrkg_jax.text.noun_phrases import PhraseEndings

_MIN_COMPLETION_LOGIT_DIFFERENCE = log(0.5)
"""A longer phrase replaces its prefix if it has at least half the prefix's odds."""
_MIN_MODIFIER_TERM_LOGIT = log(0.01)
_UNSCORED_LOGIT = -99
_MIN_NOUN_INDICATOR_COUNT = 2


def remove_fragments(candidates: Sequence[Candidate], endings: PhraseEndings) -> list[Candidate]:
    """Drop modifiers and incomplete prefixes. The completion of a prefix gets the higher of their two logits."""
    kept, prefixes = [], []
    for candidate in candidates:
        noun_count, final_count = endings.count_endings(candidate.spans)
        if not _is_modifier(candidate, noun_count, final_count):
            kept.append(candidate)
            if not final_count and _needs_completion(candidate):
                prefixes.append(candidate)
    for prefix in sorted(prefixes, key=lambda prefix: len(prefix.text)):
        if completion := _find_completion(prefix, kept):
            completion.head_logit = max(_get_logit(completion), _get_logit(prefix))
            kept = [candidate for candidate in kept if candidate is not prefix]
    return kept


def _get_logit(candidate: Candidate) -> float:
    return _UNSCORED_LOGIT if candidate.head_logit is None else candidate.head_logit


def _is_modifier(candidate: Candidate, noun_count: int, final_count: int) -> bool:
    """Return True if `candidate` only modifies other words, as "martensitic" and "high-precision" do.

    The counts are those of `PhraseEndings.count_endings`. A vocabulary term must also have a very low logit, as "Fair"
    has in "Fair Work Act".
    """
    ends_noun_phrase = final_count > 0
    if candidate.is_term:
        return not ends_noun_phrase and _get_logit(candidate) < _MIN_MODIFIER_TERM_LOGIT
    last_word = candidate.text.rpartition(" ")[2]
    # Any adjective occasionally ends a noun phrase, as in "this is optimal", so the majority of mentions decides.
    if 2 * final_count < len(candidate.spans) and is_adjective(last_word):
        return True
    if noun_count or not candidate.spans:
        return False
    if "-" in last_word:
        return not ends_noun_phrase and is_compound_modifier(last_word)
    # The lexicon has one class for each word, so other indicators decide for a last word such as "concrete" or "set".
    noun_indicators = ends_noun_phrase, " " in candidate.text, candidate.keyword_log_probability is not None
    return sum(noun_indicators) < _MIN_NOUN_INDICATOR_COUNT


def _needs_completion(prefix: Candidate) -> bool:
    """A term or a keyword of the classifier is complete by itself: "deep learning" does not need "model"."""
    is_complete = prefix.is_term or prefix.keyword_log_probability is not None
    return prefix.is_present and prefix.head_logit is not None and not is_complete


def _find_completion(prefix: Candidate, candidates: Sequence[Candidate]) -> Candidate | None:
    """Return the best longer candidate that contains every mention of `prefix`."""
    min_logit = _get_logit(prefix) + _MIN_COMPLETION_LOGIT_DIFFERENCE
    completions = (
        candidate
        for candidate in candidates
        if _get_logit(candidate) >= min_logit and contains_all_spans(candidate.spans, prefix.spans)
    )
    return max(completions, key=_get_logit, default=None)
