"""A quick, seeded run of `fuzzing`. It compares CPU times at two input lengths, and so needs no absolute limit."""

import re

import fuzzing
import pytest

pytestmark = pytest.mark.slow


def test_fuzzer_detects_a_quadratic_pattern():
    assert fuzzing.is_superlinear(re.compile(r"(?:a|b)+c").findall, "", "a", "", character_count=5000)
    assert not fuzzing.is_superlinear(re.compile(r"(?<![ab])(?:a|b)+c").findall, "", "a", "")


@pytest.mark.parametrize(
    ("fuzz", "input_count"), [(fuzzing.fuzz_patterns, 25), (fuzzing.fuzz_extraction, 40), (fuzzing.fuzz_readers, 8)]
)
def test_no_input_takes_superlinear_time(fuzz, input_count):
    assert list(fuzz(seed=0, input_count=input_count)) == []
