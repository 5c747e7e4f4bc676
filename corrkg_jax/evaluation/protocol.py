"""Converts texts and phrases to the stemmed tokens that the evaluation protocol compares.

This tokenizer discards non-ASCII letters, as the one in published evaluations does. It is not used to find spans.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from corrkg_jax.text.stemming import Stems, stem_word

_RAW_TOKEN_PATTERN = re.compile(r"<digit>|<unk>|[a-z0-9#&+*]+|[_<>,().'%]")
_BRACKETED_PATTERN = re.compile(r"\(.{0,500}?\)|\[.{0,500}?\]|\{.{0,500}?\}")
_SPECIAL_TOKEN_PATTERN = re.compile(r"<(?:eos|eot|peos|p_start|a_start)>")
_INVALID_PREDICTION_TOKENS = {",", ".", "<unk>"}


class StemmedDocument(NamedTuple):
    """A document's stemmed text and phrases. The phrases are in their original order, without duplicates."""

    source: Stems
    gold: list[Stems]
    predicted: list[Stems]


def _split_tokens(text: str, is_tokenized: bool) -> list[str]:
    if is_tokenized:
        return _SPECIAL_TOKEN_PATTERN.sub(" ", text.lower()).split()
    return ["<digit>" if token.isdigit() else token for token in _RAW_TOKEN_PATTERN.findall(text.lower())]


def _deduplicate_phrases(phrases: Iterable[Iterable[str]]) -> list[Stems]:
    """Return the distinct non-empty token sequences of `phrases`, in order."""
    return [phrase for phrase in dict.fromkeys(map(tuple, phrases)) if phrase]


def stem_predictions(phrases: Iterable[str], tokenized: bool = False) -> list[Stems]:
    """Return the stems of the distinct, valid predictions among `phrases`."""
    token_lists = (_split_tokens(phrase, tokenized) for phrase in phrases)
    valid_token_lists = filter(_INVALID_PREDICTION_TOKENS.isdisjoint, token_lists)
    return _deduplicate_phrases(map(stem_word, tokens) for tokens in valid_token_lists)


def stem_document(
    text: str, gold: Iterable[str], predicted: Iterable[str], *, tokenized: bool = False, stemmed_gold: bool = False
) -> StemmedDocument:
    """Tokenize and stem a document.

    With `tokenized`, all strings are split only at whitespace. With `stemmed_gold`, `gold` is not stemmed again,
    because Porter stemming is not idempotent.
    """
    if not tokenized:
        gold = (_BRACKETED_PATTERN.sub("", phrase) for phrase in gold)
    gold_token_lists = (_split_tokens(phrase, tokenized) for phrase in gold)
    return StemmedDocument(
        source=tuple(map(stem_word, _split_tokens(text, tokenized))),
        gold=_deduplicate_phrases(tokens if stemmed_gold else map(stem_word, tokens) for tokens in gold_token_lists),
        predicted=stem_predictions(predicted, tokenized),
    )
