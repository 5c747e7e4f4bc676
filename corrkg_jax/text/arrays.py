"""Operations on arrays that have one entry per word."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

_DOCUMENT_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
"""An odd constant that is unrelated to the hashes' base. Hashes of similar texts can differ by a small integer."""


class InternedStrings(NamedTuple):
    """A sequence of strings that stores each distinct string once."""

    unique: list[str]
    indices: np.ndarray
    """For each element of the sequence, its index in `unique`."""

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> "InternedStrings":
        index_by_string: dict[str, int] = defaultdict(count().__next__)
        indices = np.fromiter(map(index_by_string.__getitem__, strings), np.int32)
        return cls(list(index_by_string), indices)

    def expand(self, values: Sequence[object] | np.ndarray, dtype: type = np.int32) -> np.ndarray:
        """Convert `values`, one per unique string, to an array with one per element of the sequence."""
        return np.asarray(values, dtype)[self.indices]


def get_previous(values: np.ndarray) -> np.ndarray:
    """Return the value of the previous word for each word, and zero for the first."""
    shifted = np.zeros(values.shape, values.dtype)
    shifted[1:] = values[:-1]
    return shifted


def get_next(values: np.ndarray) -> np.ndarray:
    """Return the value of the next word for each word, and zero for the last."""
    shifted = np.zeros(values.shape, values.dtype)
    shifted[:-1] = values[1:]
    return shifted


def number_by_first_occurrence(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending indices at which each of the integer `labels` first occurs, and its rank among those."""
    indices = np.arange(len(labels))
    first_index_by_label = np.full(labels.max(initial=0) + 1, len(labels))
    np.minimum.at(first_index_by_label, labels, indices)
    first_indices = first_index_by_label[labels]
    is_first = first_indices == indices
    return indices[is_first], (is_first.cumsum() - 1)[first_indices]


def combine_with_document(document_index: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return hashes that are equal only if both `document_index` and `hashes` are."""
    return hashes + document_index.astype(np.uint64) * _DOCUMENT_MULTIPLIER


def is_repeated_in_document(document_index: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return a mask of the `hashes` that occur more than once with the same `document_index`."""
    combined_hashes = combine_with_document(document_index, hashes)
    _, inverse, counts = np.unique(combined_hashes, return_inverse=True, return_counts=True)
    return counts[inverse] > 1
