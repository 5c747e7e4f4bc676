"""Tokenizes a document into one window, or into balanced windows that each start with its title."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.preprocessing.source_text import SourceText, join_title_and_body
from corrkg_jax.text.model_format import TextFormat, get_title
from corrkg_jax.text.words import SENTENCE_GAP
from corrkg_jax.types import Document

_SPECIAL_TOKEN_COUNT = 2
_WORD_GAP = re.compile(" ")
_TARGET_FILL_RATIO = 0.8
"""Windows are planned at this fraction of their capacity, so that each can be extended to a sentence boundary."""


class SourceWindow(NamedTuple):
    """One input sequence of the encoder.

    Attributes:
        token_ids: [token] Starts and ends with a special token.
        token_offsets: [token - 2, 2] The start and end of each other token in the document's text.
        first_sentence_end: The document offset at which the window's first sentence, usually the title, ends.
        full_length: The length that `token_ids` would have without truncation.
    """

    token_ids: np.ndarray
    token_offsets: np.ndarray
    first_sentence_end: int
    full_length: int

    @property
    def is_truncated(self) -> bool:
        return self.full_length > len(self.token_ids)


def _find_first_sentence_end(source: SourceText) -> int:
    gap = SENTENCE_GAP.search(source.text)
    return int(source.offsets[gap.start() if gap else -1])


def build_source_text(document: Document, text_format: TextFormat, as_prose: bool = True) -> SourceText:
    """Return the string that a model reads for `document`. `as_prose` applies `convert_to_prose` first."""
    title = SourceText.from_substring(document.title)
    body = SourceText.from_substring(document.abstract, len(document.text) - len(document.abstract))
    if as_prose:
        title, body = title.to_prose(), body.to_prose()
    return join_title_and_body(title, body, text_format)


def encode_source(
    document: Document, tokenizer: Tokenizer, text_format: TextFormat, max_tokens: int, as_prose: bool = True
) -> SourceWindow:
    """Tokenize the result of `build_source_text` into one window, truncated to `max_tokens`."""
    source = build_source_text(document, text_format, as_prose)
    encoded, token_offsets = tokenizer.encode_with_offsets(source.text, max_tokens)
    return SourceWindow(
        encoded.token_ids,
        source.map_token_offsets(token_offsets),
        _find_first_sentence_end(source),
        encoded.full_length,
    )


def encode_windows(
    document: Document, tokenizer: Tokenizer, text_format: TextFormat, max_tokens: int
) -> list[SourceWindow]:
    """Tokenize a normalized `document` into one window if it fits, and otherwise into several."""
    # Each word has a token, so a text with more words than `max_tokens` need not be tokenized twice.
    if document.abstract.count(" ") <= max_tokens:
        window = encode_source(document, tokenizer, text_format, max_tokens)
        if not window.is_truncated:
            return [window]
    return _split_into_windows(document, tokenizer, text_format, max_tokens)


def _split_title_and_body(document: Document, tokenizer: Tokenizer, max_tokens: int) -> tuple[SourceText, SourceText]:
    """Return the title and the body. A title of over a quarter of `max_tokens` counts as part of the body."""
    title = get_title(document)
    (encoded_title,) = tokenizer.encode([title], max_tokens // 4 + _SPECIAL_TOKEN_COUNT)
    if encoded_title.is_truncated or not document.text[len(title) :].strip():
        title = ""
    return SourceText.from_substring(title), SourceText.from_substring(document.text[len(title) :], len(title)).strip()


def _choose_boundaries(start: int, end: int, capacity: int, preferred_boundaries: list[np.ndarray]) -> list[int]:
    """Split the tokens from `start` to `end` into ranges of similar length, each of at most `capacity`.

    Each boundary comes from the first array of `preferred_boundaries` that has one near the balanced position.
    """
    boundaries = [start]
    while (remaining_count := end - boundaries[-1]) > capacity:
        window_start = boundaries[-1]
        window_count = max(2, round(remaining_count / (_TARGET_FILL_RATIO * capacity)))
        balanced_length = remaining_count // max(window_count, math.ceil(remaining_count / capacity))
        boundary = window_start + balanced_length
        allowed_range = [window_start + balanced_length // 2, window_start + capacity]
        for positions in preferred_boundaries:
            allowed_positions = positions[slice(*positions.searchsorted(allowed_range, "right"))]
            if len(allowed_positions):
                boundary = int(allowed_positions[np.abs(allowed_positions - boundary).argmin()])
                break
        boundaries.append(boundary)
    return [*boundaries, end]


def _split_into_windows(
    document: Document, tokenizer: Tokenizer, text_format: TextFormat, max_tokens: int
) -> list[SourceWindow]:
    """Split a normalized `document` of more than `max_tokens` tokens. A repeated sentence is included once."""
    title, body = _split_title_and_body(document, tokenizer, max_tokens)
    body = body.to_prose().drop_repeated_sentences()
    source = join_title_and_body(title.to_prose(), body, text_format)
    encoded, token_offsets = tokenizer.encode_with_offsets(source.text)
    token_ids, token_ends = encoded.token_ids[1:-1], token_offsets[:, 1]
    document_offsets = source.map_token_offsets(token_offsets)

    title_length = len(source.text.removesuffix(body.text).rstrip())
    title_token_count = int(token_ends.searchsorted(title_length, "right"))
    preferred_boundaries = [
        token_ends.searchsorted(np.array([gap.start() for gap in pattern.finditer(source.text)], int), "right")
        for pattern in (SENTENCE_GAP, _WORD_GAP)
    ]
    capacity = max_tokens - _SPECIAL_TOKEN_COUNT - title_token_count
    boundaries = _choose_boundaries(title_token_count, len(token_ids), capacity, preferred_boundaries)

    windows = []
    character_boundaries = np.append(0, token_ends)
    for start, end in pairwise(boundaries):
        indices = np.r_[:title_token_count, start:end]
        window_ids = np.concatenate([encoded.token_ids[:1], token_ids[indices], encoded.token_ids[-1:]])
        window_text = source.select_spans([(0, title_length), (character_boundaries[start], character_boundaries[end])])
        first_sentence_end = _find_first_sentence_end(window_text)
        windows.append(SourceWindow(window_ids, document_offsets[indices], first_sentence_end, len(window_ids)))
    return windows
