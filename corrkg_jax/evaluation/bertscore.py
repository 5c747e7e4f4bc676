"""BERTScore (Zhang et al., 2020) between a document and its keyphrases, as in the paper's Table 4.

The score is the F1 at layer 9 of bert-base-uncased, without idf weights or rescaling. The paper does not specify how
the phrases are joined; here the separator is "; ".
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from corrkg_jax.models.attention import build_padding_mask
from corrkg_jax.models.bert import Bert
from corrkg_jax.models.config import BertConfig
from corrkg_jax.models.layers import Weights
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.types import Document

_TOKENS_PER_BATCH = 2048
_BUCKET_WIDTHS = (32, 64, 128, 192, 256, 384)
"""Texts are padded to one of these widths or to the model's limit, which bounds the number of compiled shapes."""
_TEXTS_PER_CHUNK = 512
"""Bounds the memory of the token embeddings."""
_SPECIAL_TOKEN_COUNT = 2


@partial(jax.jit, static_argnames="config")
def _compute_unit_embeddings(
    config: BertConfig, weights: Weights, token_ids: Int[Array, "batch token"], lengths: Int[Array, " batch"]
) -> Float[Array, "batch token hidden"]:
    states = Bert(config, weights)(token_ids, *build_padding_mask(token_ids.shape[1], lengths))
    return states / jnp.linalg.norm(states, axis=-1, keepdims=True)


def _compute_greedy_match_f1(reference: np.ndarray, candidate: np.ndarray) -> float:
    """Return the F1 of two texts' [token, hidden] unit embeddings, or 0 if either text is empty."""
    if min(len(reference), len(candidate)) <= _SPECIAL_TOKEN_COUNT:
        return 0.0
    similarities = candidate @ reference.T
    # [CLS] and [SEP] can be matched by other tokens, but are excluded from the means.
    precision = similarities[1:-1].max(axis=1).mean()
    recall = similarities[:, 1:-1].max(axis=0).mean()
    return float(2 * precision * recall / (precision + recall))


class BertScorer:
    """Computes BERTScore from the states after layer `layer_count` of the BERT checkpoint `name`."""

    def __init__(self, name: str | Path = "google-bert/bert-base-uncased", layer_count: int = 9) -> None:
        self._model = Bert.from_pretrained(name, layer_count)
        self._tokenizer = Tokenizer.from_pretrained(name)

    def _embed_sequences(self, sequences: Sequence[np.ndarray], width: int) -> list[np.ndarray]:
        """Return the [token, hidden] embeddings of token id `sequences`, computed in batches of `width` columns."""
        config, weights = self._model.config, self._model.get_weights()
        batch_size = _TOKENS_PER_BATCH // width
        embeddings = []
        for start in range(0, len(sequences), batch_size):
            batch = sequences[start : start + batch_size]
            token_ids, lengths = np.zeros((batch_size, width), np.int32), np.ones(batch_size, np.int32)
            for row, sequence in enumerate(batch):
                token_ids[row, : len(sequence)] = sequence
                lengths[row] = len(sequence)
            padded_embeddings = np.asarray(_compute_unit_embeddings(config, weights, token_ids, lengths))
            embeddings += [padded_embeddings[row, : lengths[row]].copy() for row in range(len(batch))]
        return embeddings

    def _embed_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        max_tokens = self._model.config.max_position_embeddings
        sequences = [encoded.token_ids for encoded in self._tokenizer.encode(texts, max_tokens)]
        indices_by_width = defaultdict(list)
        for index, sequence in enumerate(sequences):
            width = min(width for width in (*_BUCKET_WIDTHS, max_tokens) if len(sequence) <= width <= max_tokens)
            indices_by_width[width].append(index)
        embeddings_by_index: dict[int, np.ndarray] = {}
        for width, indices in indices_by_width.items():
            embeddings = self._embed_sequences([sequences[index] for index in indices], width)
            embeddings_by_index.update(zip(indices, embeddings, strict=True))
        return [embeddings_by_index[index] for index in range(len(texts))]

    def compute_f1(self, references: Sequence[str], candidates_by_run: Sequence[Sequence[str]]) -> np.ndarray:
        """Return the [run, text] scores against `references`. Texts are truncated to the model's token limit."""
        scores = np.zeros((len(candidates_by_run), len(references)))
        for start in range(0, len(references), _TEXTS_PER_CHUNK):
            chunk = slice(start, start + _TEXTS_PER_CHUNK)
            reference_embeddings = self._embed_texts(references[chunk])
            for run_index, candidates in enumerate(candidates_by_run):
                pairs = zip(reference_embeddings, self._embed_texts(candidates[chunk]), strict=True)
                scores[run_index, chunk] = [_compute_greedy_match_f1(*pair) for pair in pairs]
        return scores

    def score_keyphrases(self, documents: Sequence[Document], runs: Sequence[Sequence[Sequence[str]]]) -> list[float]:
        """Return the mean score over `documents` for each of `runs`, which have one phrase list for each document."""
        candidates_by_run = [["; ".join(phrases) for phrases in phrase_lists] for phrase_lists in runs]
        scores = self.compute_f1([document.text for document in documents], candidates_by_run)
        return [fmean(run_scores) for run_scores in scores]
