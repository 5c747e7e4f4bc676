"""A document's table of candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, combinations

import numpy as np

from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.text.arrays import InternedStrings
from corrkg_jax.text.phrase_keys import make_word_key
from corrkg_jax.text.words import find_words

_WORD_PART_SEPARATOR = re.compile("[-/']")


@dataclass(frozen=True)
class CandidateTable:
    """The output of the proposers, with one row for each candidate.

    Attributes:
        document: The document of the candidates.
        candidates: Those of the beams in beam order, and then the others.
        beam_count: The beam width, or 1 if there was no search.
        feature_cache: The feature columns that have been computed, by key.
    """

    document: PreprocessedDocument
    candidates: Sequence[Candidate]
    beam_count: int
    feature_cache: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def word_keys(self) -> list[tuple[str, ...]]:
        """The keys of each candidate's words. Each part of a hyphenated word counts as a word."""
        return [_list_word_keys(candidate.text) for candidate in self.candidates]

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.fromiter(map(len, self.word_keys), int)

    @cached_property
    def words(self) -> tuple[InternedStrings, np.ndarray]:
        """The concatenation of `word_keys`, and the row of each word."""
        rows = np.arange(len(self.candidates)).repeat(self.word_counts)
        return InternedStrings.from_strings(chain.from_iterable(self.word_keys)), rows

    @cached_property
    def nested_pairs(self) -> np.ndarray:
        """[2, pair] The outer and inner rows for which the inner candidate's words are a proper part of the outer's."""
        row_by_keys = {keys: row_index for row_index, keys in enumerate(self.word_keys)}
        pairs = [
            (outer_row, row_by_keys[keys[part]])
            for outer_row, keys in enumerate(self.word_keys)
            for part in _list_proper_slices(len(keys))
            if keys[part] in row_by_keys
        ]
        return np.fromiter(chain.from_iterable(pairs), int).reshape(-1, 2).T


@lru_cache(maxsize=2**14)
def _list_word_keys(phrase: str) -> tuple[str, ...]:
    return tuple(map(make_word_key, find_words(_WORD_PART_SEPARATOR.sub(" ", phrase))))


@lru_cache(maxsize=2**5)
def _list_proper_slices(length: int) -> list[slice]:
    return [slice(start, end) for start, end in combinations(range(length + 1), 2) if end - start < length]
