"""The validation of `DecodeSettings`."""

import pytest

from corrkg_jax import DecodeSettings, InputError


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("beams", 0),
        ("beams", 501),
        ("top", -1),
        ("beams", 2.5),
        ("dtype", "float16"),
        ("selection", "x"),
        ("exclude", "abc"),
        ("present_votes", 51),
        ("max_new_tokens", 513),
        ("vocabulary_only", True),
        ("vocabulary", ["a"]),
        ("beam", 5),
    ],
)
def test_invalid_setting_is_named_in_the_error(name, value):
    with pytest.raises(InputError, match=name):
        DecodeSettings(**{name: value})
