"""The records that tokenization produces and that the token cache stores."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from corrkg_jax.preprocessing.span_table import EMPTY_SPAN_TABLE

MENTION_COLUMN_COUNT = 3


class Example(NamedTuple):
    """A tokenized document. `source_ids` and `target_ids` include `<s>` and `</s>`."""

    source_ids: np.ndarray
    target_ids: np.ndarray
    mentions: np.ndarray
    """[mention, 3]: the index of a phrase in the target, and the start and end of its tokens in the source."""
    spans: np.ndarray = EMPTY_SPAN_TABLE
    """The span table, with labels."""


class ExampleMetadata(NamedTuple):
    """What batching and the overlap check need of an example, without reading its tokens."""

    source_length: int
    target_length: int
    mention_count: int
    span_count: int
    distinct_source_token_count: int
    title_hash: int
    abstract_hash: int


class EncodedChunk(NamedTuple):
    """The result of encoding one list of documents."""

    examples: list[Example]
    metadata: list[ExampleMetadata]
    counts: Counter[str]
    """The numbers of skipped_documents, truncated_sources and truncated_targets."""
    label_word_sets: list[frozenset[str]]
    """The words in each document's keyphrases."""
