"""A controlled vocabulary: terms, their preferred forms, and their mentions in a text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.text.matching import Mention, PhraseIndex, TermIndex
from corrkg_jax.text.model_format import lowercase_all_caps
from corrkg_jax.text.normalization.normalize import normalize_text
from corrkg_jax.text.phrase_keys import make_phrase_key

# ASCII words with at most an initial capital, which normalization leaves unchanged.
_NORMALIZED_TERM = re.compile(r"[A-Za-z][a-z]*(?:[ -][A-Za-z][a-z]*)*")


class VocabularyEntries(NamedTuple):
    """The contents of a vocabulary file."""

    pairs: Sequence[tuple[str, str]]
    """Pairs of a term and its preferred form."""
    uris: dict[str, str]
    """The URI of each preferred form that has one."""


def list_spellings(term: str, is_all_caps_vocabulary: bool = False) -> list[str]:
    """Return the spellings that `term` may have in normalized text.

    In an all-caps vocabulary, case does not tell acronyms from other words, so both spellings are returned.
    """
    if not is_all_caps_vocabulary and _NORMALIZED_TERM.fullmatch(term):
        return [term]
    normalized = normalize_text(term)
    lowercase = normalized.lower() if is_all_caps_vocabulary else lowercase_all_caps(normalized)
    return list(dict.fromkeys([normalized, lowercase]))


class Vocabulary:
    """Maps terms to their preferred forms. A preferred form is itself a term."""

    def __init__(self, entries: VocabularyEntries) -> None:
        self.preferred_by_term = dict(entries.pairs)
        self.uris = entries.uris
        # Maps a phrase key, then a lowercase spelling, to the preferred form: "Fair" and "Fairs" share a key.
        self._preferred_by_key: dict[str, dict[str, str]] = {}
        self._spelling_by_key: dict[str, str] = {}
        terms = self.preferred_by_term.keys()
        is_all_caps = all(term.isupper() for term in terms) and any(" " in term for term in terms)
        for term, preferred_form in entries.pairs:
            stored_form = self._add_term(term, preferred_form, is_all_caps)
            if stored_form.lower() != preferred_form.lower():
                raise InputError(
                    f"The vocabulary gives {term!r} two preferred forms: {stored_form!r} and {preferred_form!r}."
                )
        for preferred_form in dict.fromkeys(self.preferred_by_term.values()):
            if preferred_form not in terms:
                self._add_term(preferred_form, preferred_form, is_all_caps)
        self._term_index = TermIndex(self._spelling_by_key)

    def _add_term(self, term: str, preferred_form: str, is_all_caps_vocabulary: bool) -> str:
        """Register `term` and return its stored preferred form, which an earlier entry may have set."""
        for spelling in reversed(list_spellings(term, is_all_caps_vocabulary)):
            key = make_phrase_key(spelling)
            self._spelling_by_key.setdefault(key, spelling)
            stored_form = self._preferred_by_key.setdefault(key, {}).setdefault(spelling.lower(), preferred_form)
        return stored_form

    def __bool__(self) -> bool:
        return bool(self.preferred_by_term)

    def get_preferred_form(self, phrase: str, is_matched_term: bool = False) -> str | None:
        """Return the preferred form of `phrase`, or None if it is not a term.

        Set `is_matched_term` for a phrase from `find_term_mentions`. It then also matches in lowercase, because it may
        have been copied from an all-caps title.
        """
        if not self._preferred_by_key:
            return None
        preferred_by_spelling = self._preferred_by_key.get(make_phrase_key(phrase))
        if not preferred_by_spelling:
            lowercase = phrase.lower() if is_matched_term else lowercase_all_caps(phrase)
            preferred_by_spelling = self._preferred_by_key.get(make_phrase_key(lowercase))
        if not preferred_by_spelling:
            return None
        return preferred_by_spelling.get(phrase.lower(), next(iter(preferred_by_spelling.values())))

    def find_term_mentions(self, phrase_index: PhraseIndex) -> dict[str, list[Mention]]:
        """Return the mentions of each term in the text of `phrase_index`, by phrase key.

        Mentions in boilerplate are excluded, as are those that split a word, like "SARS" in "SARS-CoV-2".
        """
        mentions_by_key: dict[str, list[Mention]] = {}
        for key, mention in phrase_index.find_terms(self._term_index):
            if not (mention.is_ignored or mention.splits_word):
                mentions_by_key.setdefault(key, []).append(mention)
        return mentions_by_key
