from types import SimpleNamespace

from corrkg_jax.hub import describe_hub_error


def test_status_401_is_described_as_a_missing_or_private_repository():
    error = OSError("401 Client Error.")
    error.response = SimpleNamespace(status_code=401)
    assert "Check the spelling" in describe_hub_error(error)


def test_other_errors_are_described_by_their_first_line():
    assert describe_hub_error(OSError("Timed out.\nDetails")) == "Timed out."


def test_rate_limit_inside_another_error_is_named():
    cause = OSError("429 Client Error.")
    cause.response = SimpleNamespace(status_code=429)
    error = OSError("Cannot find a cached snapshot.")
    error.__cause__ = cause
    assert "too many requests" in describe_hub_error(error)
