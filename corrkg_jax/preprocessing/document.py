"""The first stage of the pipeline: normalizes a document and tokenizes it into windows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.preprocessing.text_batch import Result, TextBatch, WordAnalysis
from corrkg_jax.preprocessing.windows import SourceWindow, encode_windows
from corrkg_jax.text.english.language import is_non_english
from corrkg_jax.text.english.lexicon import has_content_word
from corrkg_jax.text.matching import PhraseIndex
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.text.normalization.normalize import NormalizedDocument, normalize_document
from corrkg_jax.text.phrase_spans import PhraseSpans
from corrkg_jax.text.words import has_words
from corrkg_jax.types import Document

_NO_OFFSETS = np.zeros((0, 2), int)
_NON_ENGLISH_WARNING = (
    "The text does not seem to be in English, the model's only language, so these phrases may be few and poor. "
    "`corrkg extract` does not depend on a model of English."
)


@dataclass
class PreprocessedDocument:
    """A document's encoder inputs, and the analyses of its text. They are computed on first use, and not pickled."""

    normalized: NormalizedDocument
    windows: list[SourceWindow]
    """Empty for a text without content words, for which a model could only hallucinate phrases."""
    is_non_english: bool = False
    warnings: tuple[str, ...] = ()
    batch_entry: tuple[TextBatch, int] | None = field(default=None, compare=False, repr=False)
    """The batch that analyzes this document, and its index there. See `share_analyses`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.normalized, self.windows, self.is_non_english, self.warnings)

    @property
    def document(self) -> Document:
        """The normalized document."""
        return self.normalized.document

    @cached_property
    def phrase_index(self) -> PhraseIndex:
        batch, index = self._get_batch_entry()
        return PhraseIndex(batch.parts, index)

    @property
    def phrase_spans(self) -> PhraseSpans:
        batch, index = self._get_batch_entry()
        return batch.phrase_spans[index]

    def run_analysis(self, analysis: WordAnalysis[Result]) -> Result:
        """Return this document's result of `analysis`, which runs once for its entire batch."""
        batch, index = self._get_batch_entry()
        return batch.run_analysis(analysis)[index]

    def _get_batch_entry(self) -> tuple[TextBatch, int]:
        self.batch_entry = self.batch_entry or (TextBatch([self.normalized]), 0)
        return self.batch_entry


def share_analyses(documents: Iterable[PreprocessedDocument]) -> None:
    """Put those of `documents` that have no batch into one, which is much faster than analyzing each alone."""
    unbatched_documents = [document for document in documents if document.batch_entry is None]
    batch = TextBatch([document.normalized for document in unbatched_documents])
    for index, document in enumerate(unbatched_documents):
        document.batch_entry = batch, index


def preprocess_with_windows(
    document: Document, tokenizer: Tokenizer, text_format: TextFormat, max_tokens: int
) -> PreprocessedDocument:
    """Normalize `document` and, if it has more than `max_tokens` tokens, split it into windows."""
    normalized = normalize_document(document)
    document = normalized.document
    if not has_content_word(document.text):
        return PreprocessedDocument(normalized, [])
    windows = encode_windows(document, tokenizer, text_format, max_tokens)
    if is_non_english(document.text):
        return PreprocessedDocument(normalized, windows, is_non_english=True, warnings=(_NON_ENGLISH_WARNING,))
    return PreprocessedDocument(normalized, windows)


def preprocess_verbatim(
    document: Document, tokenizer: Tokenizer, text_format: TextFormat, max_tokens: int
) -> PreprocessedDocument:
    """Tokenize `document` as the paper does: without normalization, truncated to `max_tokens`, and without offsets."""
    source = text_format.format_source(document.title, document.abstract)
    (encoded,) = tokenizer.encode([source], max_tokens)
    window = SourceWindow(encoded.token_ids, _NO_OFFSETS, 0, encoded.full_length)
    windows = [window] if has_words(source) else []
    warning = f"Only the first {len(window.token_ids)} of the text's {window.full_length} tokens were read."
    return PreprocessedDocument(NormalizedDocument(document), windows, warnings=(warning,) * window.is_truncated)


def find_window_phrases(normalized: NormalizedDocument, window: SourceWindow) -> PhraseSpans:
    """Enumerate the spans of the text that `window`, from `encode_source`, covers. Any truncated text is skipped."""
    if window.is_truncated:
        document, end_offset = normalized.document, int(window.token_offsets[-1, 1])
        abstract_start = len(document.text) - len(document.abstract)
        abstract = document.text[abstract_start:end_offset]
        truncated = replace(document, title=document.title[:end_offset], abstract=abstract)
        normalized = replace(normalized, document=truncated)
    return TextBatch([normalized]).phrase_spans[0]
