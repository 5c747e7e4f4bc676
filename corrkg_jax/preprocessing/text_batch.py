"""The analyses of a batch of texts. Each runs once, on arrays that cover the entire batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from corrkg_jax.chunks import iterate_chunks
from corrkg_jax.text.normalization.normalize import NormalizedDocument
from corrkg_jax.text.phrase_spans import PhraseSpans, find_phrase_spans
from corrkg_jax.text.segmentation import Words, segment_documents
from corrkg_jax.text.word_parts import WordParts, split_word_parts
from corrkg_jax.types import Document

BATCH_DOCUMENT_COUNT = 64
_CHARACTERS_PER_DOCUMENT = 4096
"""A longer document counts as several, which bounds the memory of a batch."""

Result = TypeVar("Result")
WordAnalysis = Callable[[Words], Sequence[Result]]
"""Maps the words of a batch to one result for each document, which must not depend on the other documents."""


def compute_document_weight(document: Document) -> int:
    """Return the number of abstracts that `document` counts as in a batch."""
    return 1 + (len(document.title) + len(document.abstract)) // _CHARACTERS_PER_DOCUMENT


def iterate_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Group `documents` into lists that are large enough to amortize the overhead of NumPy's calls."""
    return iterate_chunks(documents, lambda: BATCH_DOCUMENT_COUNT, compute_document_weight)


class TextBatch:
    """Computes each analysis of `documents` on first use."""

    def __init__(self, documents: Sequence[NormalizedDocument]) -> None:
        self._documents = documents
        self._results_by_analysis: dict[WordAnalysis[Any], Sequence[Any]] = {}

    @cached_property
    def words(self) -> Words:
        return segment_documents(self._documents)

    @cached_property
    def parts(self) -> WordParts:
        return split_word_parts(self.words)

    @cached_property
    def phrase_spans(self) -> list[PhraseSpans]:
        return find_phrase_spans(self.parts)

    def run_analysis(self, analysis: WordAnalysis[Result]) -> Sequence[Result]:
        if analysis not in self._results_by_analysis:
            self._results_by_analysis[analysis] = analysis(self.words)
        return self._results_by_analysis[analysis]
