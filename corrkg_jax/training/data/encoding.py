"""Conversion of labelled documents to examples. Worker processes run this module, so it must not import JAX."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN, PHRASE_INDEX, SPAN_LABEL
from corrkg_jax.models.tokenizer import EncodedText, Tokenizer
from corrkg_jax.preprocessing.document import find_window_phrases
from corrkg_jax.preprocessing.span_table import EMPTY_SPAN_TABLE, align_spans
from corrkg_jax.preprocessing.windows import SourceWindow, build_source_text, encode_source
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.text.normalization.normalize import NormalizedDocument, normalize_document, normalize_text
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.phrase_rules import trim_phrase
from corrkg_jax.text.stemming import StemIndex, stem_phrase
from corrkg_jax.text.words import LETTERS, has_words
from corrkg_jax.training.data.example import MENTION_COLUMN_COUNT, EncodedChunk, Example, ExampleMetadata
from corrkg_jax.types import Document

_NON_LETTERS = re.compile(r"[\W\d_]+")
_EMPTY_TARGET = EncodedText(np.zeros(0, np.int32), full_length=0)
_MIN_TITLE_LETTERS = 25
"""A shorter title does not identify a document."""


def _hash_letters(text: str, min_length: int) -> int:
    """Return a hash of the lower-cased letters of `text`, or 0 if it has fewer than `min_length`."""
    letters = _NON_LETTERS.sub("", text.lower()).encode()
    return int.from_bytes(hashlib.blake2b(letters, digest_size=7).digest()) if len(letters) >= min_length else 0


def _normalize_labelled_document(document: Document) -> Document:
    labels = [normalize_text(phrase) for phrase in document.keyphrases or ()]
    # Upper-case labels that are all single words may be acronyms.
    if "".join(labels).isupper() and any(" " in label for label in labels):
        labels = [label.lower() for label in labels]
    return replace(normalize_document(document).document, keyphrases=tuple(labels))


def _find_mentions(document: Document, window: SourceWindow, phrases: list[str]) -> np.ndarray:
    """Return the stemmed matches of `phrases` that start inside `window`, as `Example.mentions`."""
    stem_index = StemIndex(document.text, len(document.title))
    token_starts, token_ends = window.token_offsets.T
    mentions = []
    for phrase_index, phrase in enumerate(phrases):
        for start_offset, end_offset in stem_index.find_spans(stem_phrase(phrase)):
            start_token = token_ends.searchsorted(start_offset, "right")
            end_token = token_starts.searchsorted(end_offset)
            if start_token < end_token:
                mentions.append((phrase_index, start_token + 1, end_token + 1))  # <s> has no offsets.
    return np.array(mentions, np.int32).reshape(-1, MENTION_COLUMN_COUNT)


def _build_span_table(document: Document, window: SourceWindow, phrases: list[str], mentions: np.ndarray) -> np.ndarray:
    """Label a span positive if it is one of `phrases`, or a stemmed match of a phrase that has no exact match."""
    phrase_spans = find_window_phrases(NormalizedDocument(document), window)
    table, document_phrase_indices, _ = align_spans(phrase_spans, window)
    window_phrase_indices = {index: window_index for window_index, index in enumerate(document_phrase_indices.tolist())}
    gold_indices = [
        window_phrase_indices.get(phrase_spans.find_phrase(make_phrase_key(trim_phrase(phrase))), -1)
        for phrase in phrases
    ]
    for phrase_index, start_token, end_token in mentions.tolist():
        if gold_indices[phrase_index] < 0:
            matches = table[(table[:, FIRST_TOKEN] == start_token) & (table[:, LAST_TOKEN] == end_token - 1)]
            if len(matches):
                gold_indices[phrase_index] = matches[0, PHRASE_INDEX]
    table[:, SPAN_LABEL] = np.isin(table[:, PHRASE_INDEX], gold_indices)
    return table


def _compute_metadata(document: Document, example: Example) -> ExampleMetadata:
    return ExampleMetadata(
        source_length=len(example.source_ids),
        target_length=len(example.target_ids),
        mention_count=len(example.mentions),
        span_count=len(example.spans),
        distinct_source_token_count=len(set(example.source_ids.tolist())),
        title_hash=_hash_letters(document.title, _MIN_TITLE_LETTERS),
        abstract_hash=_hash_letters(document.abstract, min_length=1),
    )


@dataclass(frozen=True)
class ExampleEncoder:
    """Converts documents to examples. Its fields are all the settings that affect the result."""

    tokenizer: Tokenizer
    text_format: TextFormat
    max_source_tokens: int
    max_target_tokens: int
    is_normalized: bool = True
    has_mentions: bool = False
    has_spans: bool = False
    has_targets: bool = True
    """False for a model without a decoder. Its targets are empty, and it has no label words."""

    def describe_settings(self) -> dict[str, Any]:
        """Return the fields as JSON values, for the cache key."""
        return vars(self) | {"tokenizer": self.tokenizer.serialize(), "text_format": vars(self.text_format)}

    def encode_documents(self, documents: list[Document]) -> EncodedChunk:
        """Encode the `documents` that have both a text and keyphrases, and count the others."""
        usable_documents = [
            document
            for document in (map(_normalize_labelled_document, documents) if self.is_normalized else documents)
            if has_words(document.text) and any(map(has_words, document.keyphrases or ()))
        ]
        sources = self._encode_sources(usable_documents)
        phrase_lists = [self.text_format.order_target_phrases(document) for document in usable_documents]
        target_texts = list(map(self.text_format.format_target, phrase_lists)) if self.has_targets else []
        targets = self.tokenizer.encode(target_texts, self.max_target_tokens) or [_EMPTY_TARGET] * len(sources)
        examples = [
            self._build_example(document, source, phrases, target.token_ids)
            for document, source, phrases, target in zip(usable_documents, sources, phrase_lists, targets, strict=True)
        ]
        counts = Counter(
            skipped_documents=len(documents) - len(usable_documents),
            truncated_sources=sum(source.is_truncated for source in sources),
            truncated_targets=sum(target.is_truncated for target in targets),
        )
        label_word_sets = [frozenset(LETTERS.findall(" ".join(phrases).lower())) for phrases in phrase_lists]
        metadata = list(map(_compute_metadata, usable_documents, examples))
        return EncodedChunk(examples, metadata, counts, label_word_sets if self.has_targets else [])

    def _encode_sources(self, documents: list[Document]) -> Sequence[EncodedText | SourceWindow]:
        """Compute token offsets only if mentions or spans need them, because that doubles the tokenization time."""
        text_format, max_tokens, as_prose = self.text_format, self.max_source_tokens, self.is_normalized
        if self.has_mentions or self.has_spans:
            return [
                encode_source(document, self.tokenizer, text_format, max_tokens, as_prose) for document in documents
            ]
        texts = [build_source_text(document, text_format, as_prose).text for document in documents]
        return self.tokenizer.encode(texts, max_tokens)

    def _build_example(
        self, document: Document, source: EncodedText | SourceWindow, phrases: list[str], target_ids: np.ndarray
    ) -> Example:
        if not isinstance(source, SourceWindow):
            return Example(
                source.token_ids, target_ids, np.zeros((0, MENTION_COLUMN_COUNT), np.int32), EMPTY_SPAN_TABLE
            )
        mentions = _find_mentions(document, source, phrases)
        spans = _build_span_table(document, source, phrases, mentions) if self.has_spans else EMPTY_SPAN_TABLE
        return Example(source.token_ids, target_ids, mentions, spans)
