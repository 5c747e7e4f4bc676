"""A classifier over the most frequent author keywords. It suggests absent keywords, and scores present ones.

A document's query vector is the gated sum of the vectors of the keywords that it mentions, passed through one residual
hidden layer. The logits are the query's dot products with the same vectors, plus a bonus for each mentioned keyword.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.text.arrays import get_next
from corrkg_jax.text.matching import KeyIndex
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.segmentation import Words
from corrkg_jax.text.spans import iterate_spans_by_length

MAX_KEYWORD_WORDS = 4
MENTION_FEATURE_COUNT = 3
WEIGHT_NAMES = ("vectors", "biases", "gates", "bonuses", "gate_signs", "bonus_signs", "widen", "narrow")
"""Tensor names in keywords.safetensors. `*_signs` weight the mention features; `widen` and `narrow` are the hidden
layer's up and down projections. The file also has `steps`, the int8 scale of each vector, and `texts`."""

_MAX_ABSENT_KEYWORDS = 40
_LEADING_WORD_COUNT = 16
_BLOCK_SIZE = 16


class KeywordMentions(NamedTuple):
    """Each array is [mention]. Word indices refer to the arrays of `Words`."""

    keyword_index: np.ndarray
    first_word: np.ndarray
    last_word: np.ndarray


def find_keyword_mentions(words: Words, key_index: KeyIndex) -> KeywordMentions:
    """Find the keywords of `key_index` among the spans that start and end with a content word and split no entity."""
    span_groups = iterate_spans_by_length(
        can_start=words.is_content & ~words.continues_entity,
        can_continue=words.continues_phrase,
        can_end=words.is_content & ~get_next(words.continues_entity),
        max_length=MAX_KEYWORD_WORDS,
    )
    return KeywordMentions(*key_index.match_spans(span_groups, words.phrase_hasher.hash_phrases))


def compute_mention_features(words: Words, mentions: KeywordMentions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the document index, the keyword index and the features of each distinct pair of them, by document.

    The features [pair, 3] are the log of the mention count, whether a mention is among the document's leading words,
    and the fraction of mentions that are not nested in a longer keyword.
    """
    keyword_indices, first_words, last_words = mentions
    # Entry i + 1 is the last word of the longest mention that starts at word i.
    max_last_words = np.full(len(words.start) + 1, -1)
    np.maximum.at(max_last_words, first_words + 1, last_words)
    is_longest = last_words == max_last_words[first_words + 1]
    is_outermost = is_longest & (last_words > np.maximum.accumulate(max_last_words)[first_words])
    is_leading = words.position[first_words] < _LEADING_WORD_COUNT

    pair_keys = words.document_index[first_words].astype(np.int64) << 32 | keyword_indices
    pairs, pair_indices, counts = np.unique(pair_keys, return_inverse=True, return_counts=True)
    leading_counts = np.bincount(pair_indices, is_leading, len(pairs))
    outermost_counts = np.bincount(pair_indices, is_outermost, len(pairs))
    features = np.stack([np.log(counts), leading_counts > 0, outermost_counts / counts], axis=1)
    return pairs >> 32, pairs & 0xFFFFFFFF, features.astype(np.float32)


def compute_query_and_bonuses(
    weights: Mapping[str, Any], keyword_indices: Any, features: Any, mask: Any
) -> tuple[Any, Any]:
    """Return the query [..., hidden] and the logit bonuses [..., keyword], on NumPy or JAX arrays.

    `keyword_indices` [..., keyword] are the mentioned keywords, and `features` [..., keyword, 3] their mention
    features. Those for which `mask` is 0 are ignored.
    """
    gates = (weights["gates"][keyword_indices] + features @ weights["gate_signs"]).clip(0) * mask
    pooled = (gates[..., None, :] @ weights["vectors"][keyword_indices])[..., 0, :]
    pooled = pooled / ((pooled**2).mean(-1, keepdims=True) + 1e-8) ** 0.5
    query = pooled + (pooled @ weights["widen"]).clip(0) @ weights["narrow"]
    bonuses = (weights["bonuses"][keyword_indices] + features @ weights["bonus_signs"]) * mask
    return query, bonuses


def serialize_classifier(texts: Sequence[str], weights: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the tensors of keywords.safetensors: the vectors in int8, and the other weights in float16."""
    tensors = {name: np.asarray(weights[name], np.float16) for name in WEIGHT_NAMES}
    scales = np.abs(weights["vectors"]).max(axis=1, keepdims=True) / 127
    return tensors | {
        "vectors": np.rint(weights["vectors"] / scales).astype(np.int8),
        "steps": np.asarray(scales, np.float32),
        "texts": np.frombuffer("\n".join(texts).encode(), np.uint8),
    }


class KeywordClassifier:
    """Runs the classifier in NumPy, from the `tensors` of keywords.safetensors."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        if missing_names := [name for name in (*WEIGHT_NAMES, "steps", "texts") if name not in tensors]:
            raise InputError(f"The model's keywords.safetensors is damaged: it lacks {missing_names[0]}.")
        self.texts = tensors["texts"].tobytes().decode().split("\n")
        self._weights = {name: tensors[name].astype(np.float32) for name in WEIGHT_NAMES}
        self._weights["vectors"] *= tensors["steps"]
        self._key_index = KeyIndex(list(map(make_phrase_key, self.texts)))

    def score_keywords(self, words: Words) -> list[dict[str, float]]:
        """Return each document's log-probabilities, best first: of its keywords, and of the best absent ones."""
        mentions = find_keyword_mentions(words, self._key_index)
        document_indices, keyword_indices, features = compute_mention_features(words, mentions)
        offsets = document_indices.searchsorted(np.arange(len(words.documents) + 1)).tolist()
        rows_by_document = list(starmap(slice, pairwise(offsets)))
        queries, bonuses = zip(
            *(
                compute_query_and_bonuses(self._weights, keyword_indices[rows], features[rows], mask=1)
                for rows in rows_by_document
            ),
            strict=True,
        )
        all_logits = _compute_dot_products(np.stack(queries), self._weights["vectors"])
        present_indices = (keyword_indices[rows] for rows in rows_by_document)
        return list(map(self._select_keywords, all_logits, present_indices, bonuses))

    def _select_keywords(
        self, logits: np.ndarray, present_indices: np.ndarray, bonuses: np.ndarray
    ) -> dict[str, float]:
        if not len(present_indices):
            return {}
        logits = logits + self._weights["biases"]
        present_logits = logits[present_indices] + bonuses
        logits[present_indices] = -np.inf
        threshold_index = max(len(logits) - _MAX_ABSENT_KEYWORDS, 0)
        is_selected = logits >= np.partition(logits, threshold_index)[threshold_index]
        is_selected[present_indices] = True
        logits[present_indices] = present_logits

        indices = np.flatnonzero(is_selected)
        logits -= logits[indices].max()
        log_probabilities = logits[indices] - np.log(np.exp(logits).sum())
        order = np.argsort(-log_probabilities, kind="stable")
        texts = map(self.texts.__getitem__, indices[order].tolist())
        return dict(zip(texts, log_probabilities[order].astype(float).round(3).tolist(), strict=True))


def _compute_dot_products(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return `queries @ vectors.T`, in blocks so small that BLAS starts no threads to compete with the encoder's."""
    products = np.empty((len(queries), len(vectors)), np.float32)
    blocked_count = len(vectors) - len(vectors) % _BLOCK_SIZE
    blocks = vectors[:blocked_count].reshape(-1, _BLOCK_SIZE, vectors.shape[1])
    block_products = products[:, :blocked_count].reshape(len(queries), -1, _BLOCK_SIZE)
    np.matmul(queries, blocks.swapaxes(1, 2), out=block_products.swapaxes(0, 1))
    products[:, blocked_count:] = queries @ vectors[blocked_count:].T
    return products
