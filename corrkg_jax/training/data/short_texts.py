"""Data augmentation with parts of documents, so that a model also learns titles and single sentences."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from corrkg_jax.text.words import SENTENCE_GAP
from corrkg_jax.types import Document

_MAX_SENTENCE_COUNT = 3


def add_short_texts(documents: Iterable[Document], fraction: float) -> Iterator[Document]:
    """Yield `documents`, and after a `fraction` of them a part of that document, as plain text with the same labels.

    The choices depend only on each document's text.
    """
    for document in documents:
        yield document
        rng = np.random.default_rng(zlib.crc32(document.text.encode()))
        if rng.random() < fraction and (part := _sample_part(document, rng)) != document.text:
            yield replace(document, title="", abstract=part)


def _sample_part(document: Document, rng: np.random.Generator) -> str:
    """Return, with equal probability, the title, one sentence, a few sentences, or the abstract without its title."""
    sentences = SENTENCE_GAP.split(document.abstract)
    start_index = rng.integers(len(sentences))
    parts = (
        document.title or sentences[0],
        sentences[start_index],
        " ".join(sentences[start_index : start_index + _MAX_SENTENCE_COUNT]),
        document.abstract,
    )
    return parts[rng.integers(len(parts))]
