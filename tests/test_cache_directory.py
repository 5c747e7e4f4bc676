"""The user's cache directory."""

from corrkg_jax.storage import get_cache_directory


def test_get_cache_directory_returns_none_if_not_writable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert get_cache_directory("jax") is None
