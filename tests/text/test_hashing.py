import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corrkg_jax.text.hashing import HASH_BASE, SpanHasher, hash_texts


@given(st.lists(st.text("ab", max_size=5), min_size=1, max_size=8), st.data())
def test_span_hash_equals_polynomial_of_concatenated_text(texts, data):
    first = data.draw(st.integers(0, len(texts) - 1))
    last = data.draw(st.integers(first, len(texts) - 1))
    (multiplier,) = hash_texts(["\1"])[0].tolist()
    code_points = map(ord, reversed("".join(texts[first : last + 1])))
    expected = sum(multiplier * code_point * HASH_BASE**exponent for exponent, code_point in enumerate(code_points))
    actual = SpanHasher(*hash_texts(texts)).hash_spans(np.array([first]), np.array([last]))
    assert actual.tolist() == [expected % 2**64]


def test_hash_texts_matches_stored_values():
    hashes, _ = hash_texts(["windfarm", ""])
    assert hashes.tolist() == [8758244174597683268, 0]
