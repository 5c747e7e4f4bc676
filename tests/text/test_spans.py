"""Span enumeration, against brute force."""

from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corrkg_jax.text.spans import enumerate_maximal_spans, enumerate_spans

UNIT_MASKS = st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), max_size=12).map(
    lambda rows: np.array(rows, bool).reshape(-1, 3).T
)


@given(UNIT_MASKS, st.integers(1, 2), st.integers(2, 5))
def test_enumerate_spans_matches_brute_force(masks, min_length, max_length):
    can_start, can_continue, can_end = masks
    expected = [
        (first, first + length - 1)
        for length in range(min_length, max_length + 1)
        for first in range(len(can_start) - length + 1)
        if can_start[first] and can_continue[first + 1 : first + length].all() and can_end[first + length - 1]
    ]
    actual = enumerate_spans(can_start, can_continue, can_end, max_length, min_length)
    assert list(zip(*actual, strict=True)) == expected


@given(UNIT_MASKS)
def test_enumerate_maximal_spans_matches_grouping(masks):
    is_member, can_continue, _ = masks
    segment_ids = (~can_continue).cumsum()
    groups = groupby(range(len(is_member)), lambda index: (is_member[index], segment_ids[index]))
    member_groups = [list(indices) for (is_member_group, _), indices in groups if is_member_group]
    actual = enumerate_maximal_spans(is_member, can_continue)
    assert list(zip(*actual, strict=True)) == [(indices[0], indices[-1]) for indices in member_groups]
