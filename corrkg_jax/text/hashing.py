"""64-bit polynomial hashes of spans, so that phrases can be counted in integer arrays.

Saved extractors store these hashes, so their values must not change.
"""

from collections.abc import Sequence

import numpy as np

HASH_BASE = 0x9E3779B97F4A7C15
_MODULUS = 2**64
_INVERSE_BASE = pow(HASH_BASE, -1, _MODULUS)
# Multiplying a code point by this spreads even the last character of a text over all 64 bits.
_CHARACTER_MULTIPLIER = np.uint64(_INVERSE_BASE**2 % _MODULUS)


def _compute_powers(base: int, max_exponent: int) -> np.ndarray:
    powers = np.full(max_exponent + 1, base, np.uint64)
    powers[0] = 1
    return powers.cumprod()


class SpanHasher:
    """Hashes any span of a sequence of items in constant time, given the `hashes` and `lengths` of the items.

    The hash of two items is `first_hash * HASH_BASE ** second_length + second_hash` modulo 2 ** 64, so the hash of a
    span does not depend on how the span is divided into items.
    """

    def __init__(self, hashes: np.ndarray, lengths: np.ndarray) -> None:
        # The operations are in place because the arrays can have an entry for every word of a corpus.
        max_length = int(lengths.max(initial=0))
        self._scales = _compute_powers(HASH_BASE, max_length).take(lengths)
        self._scales.cumprod(out=self._scales)
        self._prefix_sums = np.zeros(len(hashes) + 1, np.uint64)
        terms = _compute_powers(_INVERSE_BASE, max_length).take(lengths, out=self._prefix_sums[1:], mode="clip")
        terms.cumprod(out=terms)
        terms *= hashes
        terms.cumsum(out=terms)

    def hash_spans(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the hashes of the spans from the item indices `first` to `last`, inclusive."""
        return (self._prefix_sums[last + 1] - self._prefix_sums[first]) * self._scales[last]


def hash_texts(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes and the lengths of `texts`, which are the arguments of `SpanHasher`."""
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    # The trailing space keeps the indices valid when every text is empty.
    character_hashes = np.frombuffer(f"{''.join(texts)} ".encode("utf-32-le"), np.uint32) * _CHARACTER_MULTIPLIER
    hasher = SpanHasher(character_hashes, np.ones(len(character_hashes), np.int8))
    ends = lengths.cumsum()
    return hasher.hash_spans(ends - lengths, ends - 1), lengths
