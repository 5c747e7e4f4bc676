"""The string that a model reads, with each character's offset in the document."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corrkg_jax.text.model_format import UNPUNCTUATED_PARAGRAPH_END, TextFormat, convert_to_prose
from corrkg_jax.text.words import SENTENCE_GAP
from corrkg_jax.types import Span


@dataclass(frozen=True)
class SourceText:
    """A string derived from a document's text.

    Attributes:
        text: The string.
        offsets: [len(text) + 1] The non-decreasing document offset of each character, and of the string's end.
    """

    text: str
    offsets: np.ndarray

    @classmethod
    def from_substring(cls, text: str, start_offset: int = 0) -> "SourceText":
        return cls(text, np.arange(start_offset, start_offset + len(text) + 1, dtype=np.int32))

    def select_spans(self, spans: Sequence[Span]) -> "SourceText":
        """Return the concatenation of one or more `spans` of this string."""
        offsets = [self.offsets[start:end] for start, end in spans]
        end_offset = self.offsets[spans[-1][1]]
        return SourceText("".join(self.text[start:end] for start, end in spans), np.hstack([*offsets, end_offset]))

    def strip(self) -> "SourceText":
        stripped = self.text.strip()
        start = self.text.find(stripped)
        return SourceText(stripped, self.offsets[start : start + len(stripped) + 1])

    def to_prose(self) -> "SourceText":
        """Apply `convert_to_prose`. The period that it inserts at a paragraph's end gets the line feed's offset."""
        prose = convert_to_prose(self.text)
        if len(prose) == len(self.text):
            return SourceText(prose, self.offsets)
        line_feeds = [match.start() for match in UNPUNCTUATED_PARAGRAPH_END.finditer(self.text)]
        return SourceText(prose, np.insert(self.offsets, line_feeds, self.offsets[line_feeds]))

    def drop_repeated_sentences(self) -> "SourceText":
        """Keep the first occurrence of each sentence, with the space before it."""
        gap_starts = [gap.start() for gap in SENTENCE_GAP.finditer(self.text)]
        span_by_sentence: dict[str, Span] = {}
        for gap_start, end in zip([-1, *gap_starts], [*gap_starts, len(self.text)], strict=True):
            span_by_sentence.setdefault(self.text[gap_start + 1 : end], (max(gap_start, 0), end))
        return self.select_spans(list(span_by_sentence.values()))

    def map_token_offsets(self, token_offsets: np.ndarray) -> np.ndarray:
        """Convert `token_offsets` [token, 2], the start and end of each token in this string, to document offsets."""
        starts, ends = token_offsets.T
        document_starts = self.offsets[starts]
        document_ends = np.where(ends > starts, self.offsets[ends - 1] + 1, document_starts)
        return np.array([document_starts, document_ends]).T


def join_title_and_body(title: SourceText, body: SourceText, text_format: TextFormat) -> SourceText:
    """Apply `text_format.format_source`. The separator's characters get the offset of the title's end."""
    title, body = title.strip(), body.strip()
    text = text_format.format_source(title.text, body.text)
    prefix_indices = np.minimum(np.arange(len(text) - len(body.text)), len(title.text))
    return SourceText(text, np.concatenate([title.offsets[prefix_indices], body.offsets]))
