from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from corrkg_jax import Document, InputError
from corrkg_jax.training.data import cache

DOCUMENTS = [Document(str(size), f"Text {'x' * size}.", keyphrases=("text", "y" * size)) for size in range(1, 40)]


@pytest.fixture
def load_examples(example_encoder, tmp_path):
    def load_entry(documents, content_key, encoder=example_encoder):
        return cache.load_cached_examples("data", lambda: documents, content_key, encoder, tmp_path)

    return load_entry


@pytest.mark.slow
def test_worker_processes_write_the_examples_once(example_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CHUNK_SIZE", 7)
    read_documents = Mock(return_value=DOCUMENTS)
    expected = example_encoder.encode_documents(DOCUMENTS).examples
    for _ in range(2):
        examples = cache.load_cached_examples("data", read_documents, "key", example_encoder, tmp_path)
        np.testing.assert_equal([examples[index] for index in range(len(examples))], expected)
    read_documents.assert_called_once()


def test_cache_key_depends_on_content_key_and_encoder_settings(load_examples, example_encoder):
    load_examples(DOCUMENTS, "first")
    assert len(load_examples(DOCUMENTS[:5], "first")) == len(DOCUMENTS)
    assert len(load_examples(DOCUMENTS[:5], "second")) == 5
    assert len(load_examples(DOCUMENTS[:5], "first", replace(example_encoder, max_source_tokens=9))) == 5


def test_find_overlap_returns_the_indices_of_duplicate_documents(load_examples):
    overlap = load_examples(DOCUMENTS, "all").find_overlap(load_examples(DOCUMENTS[:5], "subset"))
    assert overlap.tolist() == [0, 1, 2, 3, 4]


def test_truncated_cache_entry_is_reported(load_examples, tmp_path):
    key = load_examples(DOCUMENTS, "key").key
    (tmp_path / key / "tokens.bin").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        load_examples(DOCUMENTS, "key")
