"""The columns of the integer table [span, column] that `SpanHead` reads. This module needs no JAX."""

FIRST_TOKEN = 0
LAST_TOKEN = 1
"""Inclusive."""
SPAN_KIND = 2
PHRASE_INDEX = 3
"""The same for all spans of one phrase, and -1 for padding."""
SPAN_LABEL = 4
"""1 for a span of a gold keyphrase. Only the loss reads it."""
SPAN_COLUMN_COUNT = 5

SPAN_KIND_COUNT = 24
"""A kind encodes the word count (1 to 6), whether the span is in the first sentence, and whether it splits a word."""
