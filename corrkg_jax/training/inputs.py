"""The values of `data.train` and `data.valid`: file names, or documents in memory."""

import hashlib
import json
import os
from collections.abc import Iterable, Set
from functools import cached_property
from typing import Any

from corrkg_jax.types import Document


class InMemoryDocuments:
    """Labelled documents that take the role of an input file. Their repr omits the texts."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self.documents = tuple(documents)

    def __repr__(self) -> str:
        return f"<{len(self.documents):,} documents>"

    @cached_property
    def digest(self) -> str:
        """A hash of the texts and keyphrases, in the format of `io.readers.compute_input_digest`."""
        content_hash = hashlib.sha256()
        for document in self.documents:
            content = [document.title, document.abstract, list(document.keyphrases or ())]
            content_hash.update(json.dumps(content).encode())
        return f"sha256:{content_hash.hexdigest()[:24]}"


DataInput = str | InMemoryDocuments


def parse_data_inputs(value: Any, setting_name: str) -> list[DataInput]:
    """Convert a file name, an iterable of them or an iterable of `Document`s to a list. An iterator is consumed.

    Raises `ValueError`, which pydantic reports, for any other `value`.
    """
    if value is None:
        return []
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    requirement = f"{setting_name} should be a file name, a list of file names or a list of Documents"
    # A set has no reproducible order, and iterating over a mapping or a DataFrame yields only its keys.
    if not isinstance(value, Iterable) or isinstance(value, bytes | Set) or hasattr(value, "keys"):
        raise ValueError(f"{requirement}, not a value of type {type(value).__name__}.")
    items = list(value)
    if all(isinstance(item, str | os.PathLike | InMemoryDocuments) for item in items):
        return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    if not all(isinstance(item, Document) for item in items):
        type_names = sorted({type(item).__name__ for item in items})
        raise ValueError(f"{requirement}, not items of type {' and '.join(type_names)}.")
    for document in items:
        if isinstance(document.keyphrases, str):
            raise ValueError(
                f"Document {document.id!r} in {setting_name} has keyphrases={document.keyphrases!r}; "
                "expected a tuple of phrases."
            )
    if not any(document.keyphrases for document in items):
        raise ValueError(f"No Document in {setting_name} has keyphrases.")
    return [InMemoryDocuments(items)]
