"""Word frequency heuristics that are valid only for BART's vocabulary, whose token ids are ordered by frequency."""

from corrkg_jax.models.tokenizer import Tokenizer

_WORD_PREFIX = "\u0120"
"""A leading space in byte-level BPE."""
_MIN_RANK_RATIO = 8
_UNKNOWN_RANK_FACTOR = 4
"""A word that is not one token is ranked at this multiple of the vocabulary size."""


def is_single_token(tokenizer: Tokenizer, word: str) -> bool:
    """Return whether `word` is frequent enough to be one token, as written, in upper case or capitalized."""
    return any(tokenizer.get_token_id(_WORD_PREFIX + form) for form in (word, word.upper(), word.capitalize()))


def is_usually_capitalized(tokenizer: Tokenizer, word: str) -> bool:
    """Return whether the lower-case `word` is far more frequent in title case or in upper case."""
    lowercase_rank = tokenizer.get_token_id(_WORD_PREFIX + word) or _UNKNOWN_RANK_FACTOR * tokenizer.config.vocab_size
    capitalized_ranks = (tokenizer.get_token_id(_WORD_PREFIX + form) for form in (word.title(), word.upper()))
    return any(rank and _MIN_RANK_RATIO * rank < lowercase_rank for rank in capitalized_ranks)
