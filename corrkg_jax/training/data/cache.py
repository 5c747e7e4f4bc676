"""The token cache: examples are tokenized once, by several processes, and then memory-mapped."""

import hashlib
import json
import logging
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.metadata import MIN_SAVED_DOCUMENT_FREQUENCY
from corrkg_jax.models.span_columns import SPAN_COLUMN_COUNT
from corrkg_jax.storage import read_json, write_directory_atomically, write_json
from corrkg_jax.training.data.encoding import ExampleEncoder
from corrkg_jax.training.data.example import MENTION_COLUMN_COUNT, EncodedChunk, Example, ExampleMetadata
from corrkg_jax.types import Document

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 10e9
MAX_UNUSED_DAYS = 30

_CACHE_VERSION = 5
"""Increment it whenever the example of any document, or the file layout, changes."""
_KEY_LENGTH = 32
_CHUNK_SIZE = 2000
_MIN_PARALLEL_CHUNKS = 3
_MAX_WORKERS = 16
_SECONDS_PER_DAY = 86_400
_SUMMARY_FILE = "summary.json"
_TOKENS_FILE = "tokens.bin"
_METADATA_FILE = "metadata.bin"
_TOKEN_DTYPE = np.dtype("<i4")
_METADATA_DTYPE = np.dtype([(name, "<i8") for name in ExampleMetadata._fields])


class ExampleStore:
    """One entry of the cache. Only `metadata`, 56 bytes per example, is loaded into memory."""

    def __init__(self, directory: Path) -> None:
        summary = read_json(directory / _SUMMARY_FILE)
        self.key = directory.name
        self.counts: Counter[str] = Counter(summary["counts"])
        self.label_words: list[str] = summary["label_words"]
        self.metadata = np.fromfile(directory / _METADATA_FILE, _METADATA_DTYPE)
        field_sizes = [
            self.metadata["source_length"],
            self.metadata["target_length"],
            self.metadata["mention_count"] * MENTION_COLUMN_COUNT,
            self.metadata["span_count"] * SPAN_COLUMN_COUNT,
        ]
        self._offsets = np.concatenate([[0], np.stack(field_sizes, axis=1).cumsum()])
        tokens_path = directory / _TOKENS_FILE
        expected_bytes = self._offsets[-1] * _TOKEN_DTYPE.itemsize
        if len(self.metadata) != self.counts["examples"] or tokens_path.stat().st_size != expected_bytes:
            raise InputError(f"The token cache {directory} is damaged. Delete it, and it will be rebuilt.")
        self._tokens = np.memmap(tokens_path, _TOKEN_DTYPE, "r").view(np.ndarray)

    def __len__(self) -> int:
        return len(self.metadata)

    def __getitem__(self, index: int) -> Example:
        field_count = len(Example._fields)
        offsets = self._offsets[field_count * index :][: field_count + 1]
        source_ids, target_ids, mentions, spans = (self._tokens[start:end] for start, end in pairwise(offsets))
        return Example(
            source_ids, target_ids, mentions.reshape(-1, MENTION_COLUMN_COUNT), spans.reshape(-1, SPAN_COLUMN_COUNT)
        )

    def find_overlap(self, other: "ExampleStore") -> np.ndarray:
        """Return the indices of the examples whose title or abstract also occurs in `other`."""
        has_same_title, has_same_abstract = (
            np.isin(self.metadata[name], other.metadata[name]) & (self.metadata[name] > 0)
            for name in ("title_hash", "abstract_hash")
        )
        return np.flatnonzero(has_same_title | has_same_abstract)


def load_cached_examples(
    name: str,
    read_documents: Callable[[], Iterable[Document]],
    content_key: Any,
    encoder: ExampleEncoder,
    cache_directory: Path,
) -> ExampleStore:
    """Return the examples of the documents that `content_key` identifies. `read_documents` is called on a cache miss.

    `name` is the setting that messages refer to.
    """
    identity = json.dumps([_CACHE_VERSION, content_key, encoder.describe_settings()], default=str)
    entry_directory = cache_directory / hashlib.sha256(identity.encode()).hexdigest()[:_KEY_LENGTH]
    cache_directory.mkdir(parents=True, exist_ok=True, mode=0o700)  # The tokens can be decoded to the user's texts.
    with FileLock(entry_directory.with_suffix(".lock")):
        if not entry_directory.exists():
            logger.info("Tokenizing %s into %s.", name, entry_directory)
            with write_directory_atomically(entry_directory) as temporary_directory:
                write_examples(name, _encode_in_parallel(iter(read_documents()), encoder), temporary_directory)
        with suppress(OSError):  # Another user may own the entries.
            (entry_directory / _SUMMARY_FILE).touch()
            remove_unused_entries(cache_directory)
        return ExampleStore(entry_directory)


def remove_unused_entries(cache_directory: Path) -> None:
    """Evict the least recently used entries beyond the size and age limits. Entries used in the last day are kept."""
    summary_paths = cache_directory.glob(f"{'[0-9a-f]' * _KEY_LENGTH}/{_SUMMARY_FILE}")
    entries = sorted(((path.stat().st_mtime, path.parent) for path in summary_paths), reverse=True)
    total_bytes = 0
    for last_use_time, directory in entries:
        total_bytes += sum(path.stat().st_size for path in directory.iterdir())
        unused_days = (time.time() - last_use_time) / _SECONDS_PER_DAY
        if unused_days > (1 if total_bytes > MAX_CACHE_BYTES else MAX_UNUSED_DAYS):
            shutil.rmtree(directory)
            directory.with_suffix(".lock").unlink(missing_ok=True)


def _encode_in_parallel(documents: Iterator[Document], encoder: ExampleEncoder) -> Iterator[EncodedChunk]:
    from joblib import Parallel, cpu_count, delayed

    chunks = iter(lambda: list(islice(documents, _CHUNK_SIZE)), [])
    first_chunks = list(islice(chunks, _MIN_PARALLEL_CHUNKS))
    worker_count = min(cpu_count(), _MAX_WORKERS) if len(first_chunks) == _MIN_PARALLEL_CHUNKS else 1
    return Parallel(worker_count, return_as="generator", batch_size=1, idle_worker_timeout=5)(
        delayed(encoder.encode_documents)(chunk) for chunk in chain(first_chunks, chunks)
    )


def write_examples(name: str, chunks: Iterable[EncodedChunk], directory: Path) -> None:
    """Write the files that `ExampleStore` reads. `name` is the setting that the error message refers to."""
    counts: Counter[str] = Counter()
    word_counts: Counter[str] = Counter()
    word_set_hashes: set[int] = set()
    with (directory / _TOKENS_FILE).open("wb") as tokens_file, (directory / _METADATA_FILE).open("wb") as metadata_file:
        for chunk in chunks:
            arrays = chain.from_iterable(chunk.examples)
            tokens_file.write(b"".join(array.astype(_TOKEN_DTYPE).tobytes() for array in arrays))
            metadata_file.write(np.array(chunk.metadata, _METADATA_DTYPE).tobytes())
            counts.update(chunk.counts, examples=len(chunk.examples))
            for words in chunk.label_word_sets:
                if hash(words) not in word_set_hashes:  # A repeated record, or a part of one, counts once.
                    word_set_hashes.add(hash(words))
                    word_counts.update(words)
    if not counts["examples"]:
        raise InputError(f"No document in {name} has both a text and keyphrases.")
    label_words = sorted(word for word, count in word_counts.items() if count >= MIN_SAVED_DOCUMENT_FREQUENCY)
    write_json(directory / _SUMMARY_FILE, {"counts": counts, "label_words": label_words})
