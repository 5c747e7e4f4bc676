"""Hashes of a phrase's Porter stems: the keys of `CorpusStatistics`.

Stems are too coarse to identify a phrase, but adequate for statistics. Saved extractors store these hashes, so they
must never change.
"""

import hashlib
from itertools import chain

import numpy as np
import Stemmer

from corrkg_jax.text.arrays import InternedStrings
from corrkg_jax.text.hashing import SpanHasher
from corrkg_jax.text.segmentation import PhraseHasher, Words
from corrkg_jax.text.stemming import TOKEN_PATTERN

# NLTK's stemmer, which evaluation requires, is ten times slower.
_PORTER_STEMMER = Stemmer.Stemmer("porter", 0)
_MIN_STEMMED_LENGTH = 3


def _hash_token_stems(tokens: list[str]) -> np.ndarray:
    stems = [
        stem if len(token) >= _MIN_STEMMED_LENGTH else token
        for token, stem in zip(tokens, _PORTER_STEMMER.stemWords(tokens), strict=True)
    ]
    digest_by_stem = {stem: hashlib.blake2b(stem.encode(), digest_size=8).digest() for stem in set(stems)}
    return np.frombuffer(b"".join(map(digest_by_stem.__getitem__, stems)), ">u8").astype(np.uint64)


def _hash_string_stems(strings: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the stem hash and the token count of each word or gap in `strings`."""
    token_lists = [(text.lower(),) if text.isalpha() else TOKEN_PATTERN.findall(text.lower()) for text in strings]
    token_counts = np.fromiter(map(len, token_lists), np.int32, len(token_lists))
    # The sentinel token keeps the indices of a string without tokens in range.
    tokens = InternedStrings.from_strings([*chain.from_iterable(token_lists), ""])
    token_hashes = _hash_token_stems(tokens.unique)[tokens.indices]
    hasher = SpanHasher(token_hashes, np.ones(len(token_hashes), np.int8))
    ends = token_counts.cumsum()
    return hasher.hash_spans(ends - token_counts, ends - 1), token_counts


def build_stem_hasher(words: Words) -> PhraseHasher:
    """Return a hasher of the stems of any span of `words`."""
    word_hashes, gap_hashes = _hash_string_stems(words.forms.unique), _hash_string_stems(words.gaps.unique)
    return PhraseHasher(words.forms, words.gaps, word_hashes, gap_hashes)
