"""The unsupervised extractor behind the Python API and `corrkg extract`.

It has the generator's four stages, on arrays: `text.segmentation` splits the words, `candidates` enumerates the
phrases, the method's module scores them, and `ranking.selection` selects each document's list.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, overload

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.extraction import tfidf
from corrkg_jax.extraction.candidates import MAX_BATCH_DOCUMENTS, CandidateBatch, find_candidates
from corrkg_jax.extraction.kl import scoring as kl_scoring
from corrkg_jax.extraction.predictions import build_predictions
from corrkg_jax.extraction.serialization import load_extractor, save_extractor
from corrkg_jax.extraction.settings import ExtractSettings, Method
from corrkg_jax.extraction.statistics import CorpusStatistics
from corrkg_jax.extraction.terms import rank_candidate_terms
from corrkg_jax.io.vocabularies import load_vocabulary
from corrkg_jax.ranking.settings import PER_CALL_SETTING_NAMES
from corrkg_jax.ranking.word_lists import WordLists
from corrkg_jax.types import Document, Keyphrase, Prediction, Term, Text, collect_keyphrases, iterate_documents

_DEFAULT_PHRASE_COUNT = 10
_MAX_BATCH_CHARACTERS = 3_000_000


class KeyphraseExtractor:
    """Extracts keyphrases without labels or a pretrained model.

    Until `fit` is called, each call computes its corpus statistics from its own texts and does not keep them.

    Args:
        method: "tfidf", "textrank", "closed-kl" or "variational-kl".
        **options: Any other field of `ExtractSettings`, such as `top=5`.

    Raises:
        InputError: If an option is invalid, or has no effect on `method`.
    """

    def __init__(self, method: Method = "tfidf", **options: Any) -> None:
        self.settings = ExtractSettings(method=method, **options)
        vocabulary_entries = load_vocabulary(self.settings.vocabulary, self.settings.vocabulary_language)
        self._word_lists = WordLists(self.settings, vocabulary_entries)
        self._statistics: CorpusStatistics | None = None

    def fit(self, texts: Iterable[Text]) -> "KeyphraseExtractor":
        """Compute the document frequencies or the embeddings that all later calls use. TextRank needs neither.

        Args:
            texts: The corpus, as strings or `Document`s.

        Returns:
            This extractor.

        Raises:
            InputError: If `texts` is empty, or too small for a KL method.
        """
        self._statistics = self._fit_statistics(list(self._iterate_batches(texts)))
        return self

    @overload
    def extract(self, texts: Text, **options: Any) -> list[Keyphrase]: ...  # type: ignore[overload-overlap]

    @overload
    def extract(self, texts: Iterable[Text], **options: Any) -> list[list[Keyphrase]]: ...

    def extract(self, texts: Text | Iterable[Text], **options: Any) -> list[Keyphrase] | list[list[Keyphrase]]:
        """Extract keyphrases. A document's warnings are issued as `UserWarning`s.

        Args:
            texts: One string or `Document`, or an iterable of them.
            **options: Selection settings for this call only, such as `top=3`.

        Returns:
            The keyphrases of one text, best first, or one such list for each of several texts.

        Raises:
            InputError: If an option is invalid or is not a selection setting.
        """
        extractor = copy(self)
        if options:
            extractor.settings = self.settings.with_call_options(options, PER_CALL_SETTING_NAMES)
            extractor._word_lists = WordLists(extractor.settings, self._word_lists.vocabulary)
        return collect_keyphrases(texts, extractor.predict)

    def predict(self, texts: Iterable[Text]) -> Iterator[Prediction]:
        """Extract complete output records. TextRank and fitted extractors read `texts` one batch at a time.

        Args:
            texts: Strings or `Document`s.

        Yields:
            One `Prediction` for each text, in input order.

        Raises:
            InputError: If an unfitted KL method gets too little text.
        """
        settings, statistics = self.settings, self._statistics
        batches: Iterable[CandidateBatch] = self._iterate_batches(texts)
        if statistics is None and settings.method != "textrank":
            batches = list(batches)
            if not batches:
                return
            statistics = self._fit_statistics(batches)
        for batch in batches:
            scores = self._score_candidates(batch, statistics)
            if settings.min_count and not settings.is_kl_method:
                scores[batch.occurrence_counts < settings.min_count] = np.nan
            yield from build_predictions(batch, scores, self._word_lists, settings.top or _DEFAULT_PHRASE_COUNT)

    def terms(self, texts: Iterable[Text]) -> list[Term]:
        """Rank the phrases that several documents share, by the sum of their scores in those documents.

        With `plain=True`, a KL divergence is the same in every document, and is not summed.

        Args:
            texts: The corpus, as strings or `Document`s.

        Returns:
            Up to `top` terms (default 100), best first.

        Raises:
            InputError: If an unfitted KL method gets too little text.
        """
        batches = list(self._iterate_batches(texts))
        if not batches:
            return []
        statistics = self._statistics or self._fit_statistics(batches)
        batch_scores = [self._score_candidates(batch, statistics) for batch in batches]
        if self.settings.method == "tfidf" and not self.settings.plain:
            batch_scores = tfidf.downweight_short_documents(batches, batch_scores)
        return rank_candidate_terms(batches, batch_scores, self.settings, self._word_lists)

    def save(self, directory: str | Path) -> None:
        """Save the settings and the corpus statistics. Phrases are stored as hashes, without the corpus's text.

        Args:
            directory: A new or empty directory.

        Raises:
            InputError: If the extractor is not fitted, or `directory` is not empty.
        """
        if self._statistics is None:
            raise InputError("Only a fitted extractor can be saved. Call fit first.")
        save_extractor(Path(directory), self.settings, self._word_lists.vocabulary, self._statistics)

    @classmethod
    def load(cls, directory: str | Path, method: Method | None = None, **options: Any) -> "KeyphraseExtractor":
        """Load a saved extractor.

        Args:
            directory: A directory that `save` wrote.
            method: The saved method by default. Either KL method may replace the other.
            **options: Replacements for settings that only affect ranking.

        Returns:
            A fitted extractor.

        Raises:
            InputError: If `directory` is missing or damaged, or an option conflicts with the saved statistics.
        """
        overrides = options | ({"method": method} if method else {})
        settings, statistics, uris = load_extractor(Path(directory), overrides)
        extractor = cls(**{name: getattr(settings, name) for name in settings.model_fields_set})
        extractor._statistics = statistics
        extractor._word_lists.vocabulary.uris |= uris
        return extractor

    def _iterate_batches(self, texts: Iterable[Text]) -> Iterator[CandidateBatch]:
        documents: list[Document] = []
        character_count = 0
        for document in iterate_documents(texts):
            documents.append(document)
            character_count += len(document.abstract)
            if len(documents) == MAX_BATCH_DOCUMENTS or character_count > _MAX_BATCH_CHARACTERS:
                yield find_candidates(documents, self.settings, self._word_lists)
                documents, character_count = [], 0
        if documents:
            yield find_candidates(documents, self.settings, self._word_lists)

    def _fit_statistics(self, batches: Sequence[CandidateBatch]) -> CorpusStatistics:
        if not batches:
            raise InputError("There are no documents to fit the extractor on.")
        if self.settings.method == "textrank":
            return CorpusStatistics(document_count=0, keys=np.zeros(0, np.uint64), values=np.zeros((0, 1)))
        if self.settings.is_kl_method:
            return kl_scoring.fit_statistics(batches, self.settings)
        return tfidf.fit_statistics(batches)

    def _score_candidates(self, batch: CandidateBatch, statistics: CorpusStatistics | None) -> np.ndarray:
        if self.settings.method == "textrank":
            from corrkg_jax.extraction import textrank  # SciPy is slow to import.

            return textrank.score_candidates(batch, self.settings)
        assert statistics is not None
        if self.settings.is_kl_method:
            return kl_scoring.score_candidates(batch, statistics, self.settings)
        return tfidf.score_candidates(batch, statistics, self.settings)
