"""Eviction from the cache of tokenized training data."""

import os
import time

from corrkg_jax.training.data import cache

SECONDS_PER_DAY = 86_400


def test_remove_unused_entries_evicts_by_age_and_size_and_keeps_foreign_files(tmp_path, monkeypatch):
    new_entry, recent_entry, expired_entry, foreign_name = "a" * 32, "b" * 32, "c" * 32, "unrelated"
    for name, age_in_days in {new_entry: 0, recent_entry: 2, expired_entry: 31, foreign_name: 99}.items():
        summary_path = tmp_path / name / "summary.json"
        summary_path.parent.mkdir()
        summary_path.write_text("{}")
        timestamp = time.time() - age_in_days * SECONDS_PER_DAY
        os.utime(summary_path, (timestamp, timestamp))

    for max_bytes, expected in ((100, {new_entry, recent_entry, foreign_name}), (1, {new_entry, foreign_name})):
        monkeypatch.setattr(cache, "MAX_CACHE_BYTES", max_bytes)
        cache.remove_unused_entries(tmp_path)
        assert {path.name for path in tmp_path.iterdir()} == expected
