"""Aligns a generated phrase with the document: it votes for a present phrase, for an absent phrase, or for nothing.

BART spells a rare name with several tokens and may not repeat a trigram, so it often misspells a name ("tf-a" for
TNF-a) or truncates it ("type" for type 2 diabetes). Such a vote goes to the name in the document.
"""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import regex

from corrkg_jax.freqfs import PhraseMatch
from corrkg_jax.models.checkpoint.metadata import ModelDescription
from corrkg_jax.models.token_frequency import is_single_token, is_usually_capitalized
from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.absent_phrases import AbsentPhraseFilter
from corrkg_jax.text.english.lexicon import is_english_word
from corrkg_jax.text.english.word_classes import is_proper_noun
from corrkg_jax.text.matching import Mention, PhraseIndex
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.phrase_rules import choose_spelling, is_well_formed, trim_phrase
from corrkg_jax.text.vocabulary import Vocabulary
from corrkg_jax.text.words import split_compound, split_words

_MIN_CORRECTION_SIMILARITY = 0.75
"""An unknown word with this difflib ratio to a source word is corrected to it."""
_MIN_MISSPELLING_SIMILARITY = 0.85
"""A word outside the dictionary with this ratio to a source word is rejected as a misspelling."""
_MIN_DOTTED_PREFIX_LENGTH = 3
_GREEK_LETTER = re.compile("[\u03b1-\u03c9]")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_REPEATED_WORD = regex.compile(r"(?<![\w-])(\w+) \1(?![\w-])", regex.IGNORECASE)


class ModelLexicon:
    """The words that `model` knows. It relies on BART's vocabulary, and is used only for generated phrases."""

    def __init__(self, model: ModelDescription) -> None:
        self._model = model

    @cached_property
    def _label_words(self) -> set[str]:
        return set(self._model.metadata.label_words)

    def is_known_word(self, word: str) -> bool:
        return word in self._label_words or is_single_token(self._model.tokenizer, word) or is_english_word(word)

    def is_name(self, word: str) -> bool:
        """Return True if the lower-case `word` is nearly always capitalized."""
        return is_proper_noun(word) or is_usually_capitalized(self._model.tokenizer, word)


def match_mentions(phrase_index: PhraseIndex, phrase: str, mentions: Sequence[Mention]) -> PhraseMatch | None:
    """Return the present phrase at the `mentions` of `phrase`, keyed by its spans, or None if none is usable.

    A phrase that occurs only as a part of entities is replaced by the most frequent of those entities.
    """
    text = phrase_index.text
    spans = [mention.span for mention in mentions if mention.span == mention.entity_span and not mention.is_ignored]
    if not spans and (mentions := [mention for mention in mentions if not mention.is_ignored]):
        entity_counts = Counter(text[slice(*mention.entity_span)] for mention in mentions)
        ((phrase, _),) = entity_counts.most_common(1)
        entity_mentions = [mention for mention in phrase_index.find_mentions(phrase) if not mention.is_ignored]
        spans = [mention.entity_span for mention in entity_mentions or mentions]
    if not spans:
        return None
    unique_spans = tuple(dict.fromkeys(spans))
    spelling = choose_spelling([text[start:end] for start, end in unique_spans], phrase)
    return PhraseMatch(unique_spans, spelling, unique_spans) if is_well_formed(spelling) else None


@lru_cache(maxsize=2**16)
def _make_fuzzy_key(text: str) -> str:
    """Return the lower-case letters and digits of `text`, with Greek letters spelled out."""
    alphanumeric = _NON_ALPHANUMERIC.sub("", text).casefold()
    return _GREEK_LETTER.sub(lambda match: unicodedata.name(match[0]).split()[-1].lower(), alphanumeric)


def _find_closest_form(text: str, form_by_fuzzy_key: Mapping[str, str]) -> str | None:
    """Return the form that `text` most likely misspells. It must have the same first letter."""
    fuzzy_key = _make_fuzzy_key(text)
    same_initial_keys = [key for key in form_by_fuzzy_key if key[:1] == fuzzy_key[:1]]
    closest_keys = difflib.get_close_matches(fuzzy_key, same_initial_keys, 1, _MIN_CORRECTION_SIMILARITY)
    return form_by_fuzzy_key[closest_keys[0]] if closest_keys else None


class PhraseAligner:
    """Aligns generated phrases with one `document`. The terms of `vocabulary` count as correctly spelled."""

    def __init__(
        self,
        document: PreprocessedDocument,
        absent_filter: AbsentPhraseFilter,
        lexicon: ModelLexicon,
        vocabulary: Vocabulary,
    ) -> None:
        self._phrase_index = document.phrase_index
        self._absent_filter = absent_filter
        self._lexicon = lexicon
        self._vocabulary = vocabulary
        # An ordered set of the document's words, followed by the parts of its compounds.
        self._forms = dict.fromkeys(self._phrase_index.forms)
        compounds = [word for word in self._forms if not (word.isascii() and word.isalnum())]
        self._forms |= dict.fromkeys(word[start:end] for word in compounds for start, end, _ in split_compound(word))
        self._form_by_casefolded = {form.casefold(): form for form in reversed(self._forms)}

    def match_phrase(self, generated_phrase: str) -> PhraseMatch | None:
        """Return the phrase that `generated_phrase` votes for, trying increasingly approximate matches."""
        phrase = trim_phrase(generated_phrase)
        for rewrite in (self._restore_case, str, self._correct_words, self._find_closest_entity):
            form = rewrite(phrase)
            if mentions := self._phrase_index.find_mentions(form):
                return match_mentions(self._phrase_index, form, mentions)
        return PhraseMatch(make_phrase_key(phrase), phrase, ()) if self._is_allowed_absent_phrase(phrase) else None

    def _restore_case(self, phrase: str) -> str:
        """Give each word the document's capitals, so that a generated "aids" matches "AIDS" and not "aid"."""
        pieces = split_words(phrase)
        pieces[1::2] = [
            word if word in self._forms else self._form_by_casefolded.get(word.casefold(), word)
            for word in pieces[1::2]
        ]
        return "".join(pieces)

    def _correct_words(self, phrase: str) -> str:
        pieces = split_words(self._restore_case(phrase))
        pieces[1::2] = [self._correct_word(word) for word in pieces[1::2]]
        return "".join(pieces)

    def _correct_word(self, word: str) -> str:
        """Return the source word that `word` misspells, or `word`. A known word needs an equal fuzzy key."""
        if form := self._word_by_fuzzy_key.get(_make_fuzzy_key(word)):
            return form
        parts = re.split("[-/]", word.lower())
        if self._absent_filter.is_source_word(word) or all(map(self._lexicon.is_known_word, parts)):
            return word
        return _find_closest_form(word, self._word_by_fuzzy_key) or word

    def _find_closest_entity(self, phrase: str) -> str:
        """Return the entity of equal word count that `phrase` misspells ("gash disease", "Graves' disease"), or ""."""
        if " " not in phrase or not self._entity_by_fuzzy_key:
            return ""
        entity = _find_closest_form(phrase, self._entity_by_fuzzy_key)
        return entity if entity and entity.count(" ") == phrase.count(" ") else ""

    @cached_property
    def _word_by_fuzzy_key(self) -> dict[str, str]:
        """A word such as "Vue.js" is also listed under the part before its period."""
        dotted_forms = [form for form in self._forms if form.find(".") >= _MIN_DOTTED_PREFIX_LENGTH]
        form_by_prefix = {_make_fuzzy_key(form.partition(".")[0]): form for form in dotted_forms}
        return form_by_prefix | {_make_fuzzy_key(form): form for form in reversed(self._forms)}

    @cached_property
    def _entity_by_fuzzy_key(self) -> dict[str, str]:
        entities = (self._phrase_index.text[start:end] for start, end in self._phrase_index.find_entity_spans())
        return {_make_fuzzy_key(entity): entity for entity in entities if " " in entity}

    def _is_allowed_absent_phrase(self, phrase: str) -> bool:
        """Apply the absent-phrase filter, and also reject misspelled words and names generated in lower case."""
        if _REPEATED_WORD.search(phrase) or not self._absent_filter.is_allowed(phrase):
            return False
        new_words = [word.lower() for word in self._absent_filter.find_new_words(phrase)]
        if any(map(self._lexicon.is_name, new_words)):
            return False
        return bool(self._vocabulary.get_preferred_form(phrase)) or all(map(self._is_correctly_spelled, new_words))

    def _is_correctly_spelled(self, word: str) -> bool:
        """Labels and BART's tokens contain misspellings too, so only a dictionary word may resemble a source word."""
        if is_english_word(word):
            return True
        same_initial_keys = [key for key in self._absent_filter.casefolded_word_keys if key[0] == word[0]]
        return self._lexicon.is_known_word(word) and not difflib.get_close_matches(
            word, same_initial_keys, 1, _MIN_MISSPELLING_SIMILARITY
        )
