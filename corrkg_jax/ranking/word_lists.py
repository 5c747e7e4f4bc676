"""Applies the user's controlled vocabulary, excluded phrases and stop words to a ranking."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.settings import PhraseSettings
from corrkg_jax.text.model_format import lowercase_all_caps
from corrkg_jax.text.normalization.normalize import normalize_text
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.vocabulary import Vocabulary, VocabularyEntries, list_spellings
from corrkg_jax.text.words import find_words, split_compound
from corrkg_jax.types import Span


class WordLists:
    """The three lists of `settings`. `vocabulary` is the loaded form of `settings.vocabulary`."""

    def __init__(self, settings: PhraseSettings, vocabulary: VocabularyEntries | Vocabulary) -> None:
        self.vocabulary = vocabulary if isinstance(vocabulary, Vocabulary) else Vocabulary(vocabulary)
        self.stop_words = frozenset(normalize_text(word).strip().lower() for word in settings.stop_words)
        self._stop_word_counts = {len(entry.split()) for entry in self.stop_words} - {0, 1}
        """The lengths of the entries that have several words."""
        self._is_vocabulary_only = settings.vocabulary_only
        self._excluded_keys = {make_phrase_key(form) for phrase in settings.exclude for form in list_spellings(phrase)}
        # A lower-case entry also excludes the acronym with the same letters.
        self._excluded_keys |= {normalize_text(phrase) for phrase in settings.exclude if phrase.islower()}

    def is_allowed(self, phrase: str, preferred_form: str | None) -> bool:
        """Return True if `phrase` may be output. `preferred_form` is None unless it is a vocabulary term."""
        if self._is_vocabulary_only and not preferred_form:
            return False
        if self._excluded_keys and any(map(self._is_excluded, {phrase, preferred_form or phrase})):
            return False
        return not self.stop_words or not self._has_stop_word_at_edge(phrase)

    def _has_stop_word_at_edge(self, phrase: str) -> bool:
        words = phrase.lower().split()
        edges = (" ".join(edge) for count in self._stop_word_counts for edge in (words[:count], words[-count:]))
        return not self.stop_words.isdisjoint([*_find_boundary_words(phrase), *edges])

    def filter_candidates(
        self, ranking: Iterable[Candidate], term_candidates: Iterable[Candidate] | None = None
    ) -> Iterable[Candidate]:
        """Drop disallowed candidates, and merge terms with one preferred form into the best of them.

        If the terms of `ranking` are also passed as `term_candidates`, `ranking` is consumed lazily.
        """
        if not (self.vocabulary or self._is_vocabulary_only or self._excluded_keys or self.stop_words):
            return ranking
        if self.vocabulary and term_candidates is None:
            return self._merge_synonyms(ranking).values()
        merged_terms = self._merge_synonyms(term_candidates or ())
        return merged_terms.values() if self._is_vocabulary_only else self._substitute_terms(ranking, merged_terms)

    def _is_excluded(self, phrase: str) -> bool:
        key = make_phrase_key(lowercase_all_caps(normalize_text(phrase)))
        return not self._excluded_keys.isdisjoint({key, key.lower(), phrase.lower()})

    def _merge_synonyms(self, ranking: Iterable[Candidate]) -> dict[str, Candidate]:
        """Return the allowed candidates by output text. A term gets the spans of all its synonyms."""
        candidate_by_text: dict[str, Candidate] = {}
        for candidate in ranking:
            preferred_form = self.vocabulary.get_preferred_form(candidate.text, candidate.is_term)
            if self.is_allowed(candidate.text, preferred_form):
                text = preferred_form or candidate.text
                best = candidate_by_text.setdefault(text, candidate)
                spans = tuple(_drop_nested_spans({*best.spans, *candidate.spans})) if preferred_form else best.spans
                uri = self.vocabulary.uris.get(preferred_form or "")
                candidate_by_text[text] = replace(best, text=text, spans=spans, is_term=bool(preferred_form), uri=uri)
        return candidate_by_text

    def _substitute_terms(
        self, ranking: Iterable[Candidate], merged_terms: dict[str, Candidate]
    ) -> Iterator[Candidate]:
        """Yield the allowed candidates, with each of `merged_terms` at the rank of its best synonym."""
        for candidate in ranking:
            if candidate.is_term:
                preferred_form = self.vocabulary.get_preferred_form(candidate.text, is_matched_term=True)
                if merged_term := merged_terms.pop(preferred_form or "", None):
                    yield merged_term
            elif self.is_allowed(candidate.text, None):
                yield candidate


def _find_boundary_words(phrase: str) -> set[str]:
    """Return the first and the last word of `phrase` and, if they are hyphenated, their outer parts."""
    words = find_words(phrase.lower()) or [phrase]
    first_word, last_word = words[0], words[-1]
    first_start, first_end, _ = split_compound(first_word)[0]
    last_start, last_end, _ = split_compound(last_word)[-1]
    return {first_word, last_word, first_word[first_start:first_end], last_word[last_start:last_end]}


def _drop_nested_spans(spans: Iterable[Span]) -> Iterator[Span]:
    """Yield, in order, those of `spans` that lie inside no other."""
    max_end = -1
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > max_end:
            max_end = end
            yield start, end
