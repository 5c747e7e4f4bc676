"""The corpus statistics of a fitted extractor, indexed by stem hash."""

from typing import NamedTuple

import numpy as np


class CorpusStatistics(NamedTuple):
    document_count: int
    keys: np.ndarray
    """[key]: the phrases' stem hashes, sorted."""
    values: np.ndarray
    """[key, column]: TF-IDF's document frequency, or the four KL divergences."""

    def get_values(self, keys: np.ndarray, column: int, default: float) -> np.ndarray:
        """Return the value in `column` for each of `keys`, or `default` for a key that is not in the corpus."""
        indices, is_found = search_keys(self.keys, keys)
        values = np.full(len(keys), default, float)
        values[is_found] = self.values[indices[is_found], column]
        return values


def search_keys(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `sorted_keys` of each of `keys`, and a mask of the keys that were found."""
    indices = sorted_keys.searchsorted(keys)
    is_found = indices < len(sorted_keys)
    is_found[is_found] = sorted_keys[indices[is_found]] == keys[is_found]
    return indices, is_found
