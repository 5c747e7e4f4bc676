"""Phrases as sequences of Porter stems, which is how the paper and the standard evaluators compare them.

`--paper` counts votes by stems, training orders its targets by them, and `corrkg evaluate` scores by them. Stems are
too coarse for deduplicating output, since they merge "organ" with "organization". `phrase_keys` serves that purpose.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import regex

from corrkg_jax.types import Span

Stems = tuple[str, ...]

TOKEN_PATTERN = regex.compile(r"""[\p{L}\p{N}\p{M}#&+*]+|[^\s\p{Pd}\p{Pi}\p{Pf}\p{Cf}/'"]""")
"""Hyphens, slashes and quotes only separate tokens. Other punctuation is a token, so a match cannot span it."""


@cache
def load_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # NLTK is slow to import.

    return PorterStemmer().stem


@lru_cache(maxsize=2**18)
def stem_word(word: str) -> str:
    """Return NLTK's Porter stem of the lowercased `word`."""
    return load_stemmer()(unicodedata.normalize("NFC", word))


@lru_cache(maxsize=2**16)
def stem_phrase(phrase: str) -> Stems:
    return tuple(map(stem_word, TOKEN_PATTERN.findall(phrase)))


class NgramIndex:
    """An inverted index for finding n-grams in a token sequence."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._tokens = tuple(tokens)
        self._indices_by_token = defaultdict(list)
        for index, token in enumerate(self._tokens):
            self._indices_by_token[token].append(index)

    def find_starts(self, ngram: Stems) -> list[int]:
        """Return the index of the first token of every occurrence of `ngram`."""
        starts = self._indices_by_token.get(ngram[0], []) if ngram else []
        return [start for start in starts if self._tokens[start : start + len(ngram)] == ngram]


class StemIndex:
    """Finds phrases in `text` by their stems. An occurrence cannot cross the offset `title_length`."""

    def __init__(self, text: str, title_length: int = 0) -> None:
        self._tokens = list(TOKEN_PATTERN.finditer(text))
        self._ngram_index = NgramIndex([stem_word(token.group()) for token in self._tokens])
        self._title_length = title_length

    def find_spans(self, stems: Stems) -> tuple[Span, ...]:
        """Return the character span of every occurrence of `stems`."""
        spans = (
            (self._tokens[index].start(), self._tokens[index + len(stems) - 1].end())
            for index in self._ngram_index.find_starts(stems)
        )
        return tuple((start, end) for start, end in spans if not start < self._title_length < end)
