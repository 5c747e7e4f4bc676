"""The keyword classifier's training data: the most frequent keywords, and each document's mentions and labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.metadata import MIN_SAVED_DOCUMENT_FREQUENCY
from corrkg_jax.models.keyword_classifier import (
    MAX_KEYWORD_WORDS,
    KeywordMentions,
    compute_mention_features,
    find_keyword_mentions,
)
from corrkg_jax.text.matching import KeyIndex
from corrkg_jax.text.normalization.normalize import normalize_document, normalize_text
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.phrase_rules import is_well_formed, trim_phrase
from corrkg_jax.text.segmentation import Words, segment_documents
from corrkg_jax.types import Document

_MAX_MENTIONED_KEYWORDS = 96
_MAX_LABELS = 8
_CHUNK_SIZE = 2000
_SPELLING_SAMPLE_SIZE = 20
_MIN_LOWERCASE_FRACTION = 0.25


class KeywordDataset(NamedTuple):
    """Keyword indices refer to `texts`, and -1 is padding."""

    texts: list[str]
    mentioned_keywords: np.ndarray
    """[document, mention]"""
    mention_features: np.ndarray
    """[document, mention, feature]"""
    labels: np.ndarray
    """[document, label]"""


def _extract_labels(document: Document) -> dict[str, str]:
    """Return the document's keywords by phrase key. They are lower-cased, because authors' casing is unreliable."""
    forms = (trim_phrase(normalize_text(phrase)).lower() for phrase in document.keyphrases or ())
    return {
        make_phrase_key(form): form for form in forms if form.count(" ") < MAX_KEYWORD_WORDS and is_well_formed(form)
    }


def _select_frequent_keywords(documents: Iterable[Document], max_count: int) -> dict[str, str]:
    """Return the most frequent form of the keywords with the highest document frequency, by phrase key."""
    form_counts: dict[str, Counter[str]] = defaultdict(Counter)
    text_hashes = set()
    for document in documents:
        if hash(document.text) in text_hashes:  # A record that is in several exports counts once.
            continue
        text_hashes.add(hash(document.text))
        for key, form in _extract_labels(document).items():
            form_counts[key][form] += 1
    top_keys = sorted(form_counts, key=lambda key: -form_counts[key].total())[:max_count]
    return {
        key: form_counts[key].most_common(1)[0][0]
        for key in top_keys
        if form_counts[key].total() >= MIN_SAVED_DOCUMENT_FREQUENCY
    }


def _collect_spellings(words: Words, mentions: KeywordMentions, spellings: list[list[str]]) -> None:
    """Append the mid-sentence mentions to the `spellings` of each keyword whose sample is incomplete."""
    needs_spellings = np.array([len(sample) < _SPELLING_SAMPLE_SIZE for sample in spellings])
    is_mid_sentence = ~(words.flags.starts_sentence | words.is_in_title)
    is_sampled = needs_spellings[mentions.keyword_index] & is_mid_sentence[mentions.first_word]
    keyword_indices, first_words, last_words = (array[is_sampled] for array in mentions)
    columns = keyword_indices, words.document_index[first_words], words.start[first_words], words.end[last_words]
    for keyword_index, document_index, start, end in zip(*(column.tolist() for column in columns), strict=True):
        spellings[keyword_index].append(words.documents[document_index].document.text[start:end])


def _choose_spelling(label: str, spellings: list[str]) -> str:
    """Keep the capitals of a keyword that nearly always has them in mid-sentence, because it is a proper name."""
    if sum(spelling.islower() for spelling in spellings) >= _MIN_LOWERCASE_FRACTION * len(spellings):
        return label
    return Counter(spelling for spelling in spellings if not spelling.islower()).most_common(1)[0][0]


def _scatter_into_rows(row_indices: np.ndarray, values: np.ndarray, row_count: int, padding: int) -> np.ndarray:
    """Group `values` by their sorted `row_indices`, and truncate or pad each row to `_MAX_MENTIONED_KEYWORDS`."""
    rows = np.full((row_count, _MAX_MENTIONED_KEYWORDS, *values.shape[1:]), padding, values.dtype)
    column_indices = np.arange(len(row_indices)) - row_indices.searchsorted(row_indices)
    is_in_bounds = column_indices < _MAX_MENTIONED_KEYWORDS
    rows[row_indices[is_in_bounds], column_indices[is_in_bounds]] = values[is_in_bounds]
    return rows


def _build_mention_rows(words: Words, mentions: KeywordMentions) -> tuple[np.ndarray, np.ndarray]:
    document_indices, keyword_indices, features = compute_mention_features(words, mentions)
    # The rarest keywords come first, so that truncation drops the most general ones.
    order = np.lexsort((-keyword_indices, document_indices))
    document_count = len(words.documents)
    return (
        _scatter_into_rows(document_indices, keyword_indices[order].astype(np.int32), document_count, padding=-1),
        _scatter_into_rows(document_indices, features[order].astype(np.float16), document_count, padding=0),
    )


def _build_label_rows(documents: list[Document], index_by_key: dict[str, int]) -> np.ndarray:
    rows = np.full((len(documents), _MAX_LABELS), -1, np.int32)
    for row, document in zip(rows, documents, strict=True):
        indices = [index_by_key[key] for key in _extract_labels(document) if key in index_by_key][:_MAX_LABELS]
        row[: len(indices)] = indices
    return rows


def build_keyword_dataset(read_documents: Callable[[], Iterator[Document]], max_keyword_count: int) -> KeywordDataset:
    """Build the dataset in two passes over the documents.

    A keyword that no text mentions in mid-sentence is dropped, as it is likely a misspelling or a catalogue code.
    """
    form_by_key = _select_frequent_keywords(read_documents(), max_keyword_count)
    if len(form_by_key) < 2:
        raise InputError(
            f"keywords.count needs keywords that at least {MIN_SAVED_DOCUMENT_FREQUENCY} training documents share."
        )
    index_by_key = {key: index for index, key in enumerate(form_by_key)}
    key_index = KeyIndex(list(form_by_key))
    spellings: list[list[str]] = [[] for _ in form_by_key]
    chunk_arrays = []
    documents = read_documents()
    while chunk := list(islice(documents, _CHUNK_SIZE)):
        words = segment_documents(list(map(normalize_document, chunk)))
        mentions = find_keyword_mentions(words, key_index)
        _collect_spellings(words, mentions, spellings)
        chunk_arrays.append((*_build_mention_rows(words, mentions), _build_label_rows(chunk, index_by_key)))
    mentioned_keywords, mention_features, labels = map(np.concatenate, zip(*chunk_arrays, strict=True))

    is_kept = np.array([bool(sample) for sample in spellings])
    # The appended entry maps the padding index, -1, to itself.
    new_indices = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1).astype(np.int32)
    texts = [
        _choose_spelling(form, sample) for form, sample in zip(form_by_key.values(), spellings, strict=True) if sample
    ]
    return KeywordDataset(texts, new_indices[mentioned_keywords], mention_features, new_indices[labels])
