"""The division of the labelled documents into a training split and a validation split."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers import log_input_summary, read_entries
from corrkg_jax.io.records import ReadOptions
from corrkg_jax.training.config import DataSettings
from corrkg_jax.training.data.short_texts import add_short_texts
from corrkg_jax.training.inputs import DataInput, InMemoryDocuments
from corrkg_jax.types import Document

_SPLIT_SEED = 0
"""Independent of the run's seed, so that runs with different seeds use the same documents."""


class DataSplits:
    """Streams the documents of each split. With `log_summary`, the first pass over a list of files is logged."""

    def __init__(self, settings: DataSettings, log_summary: bool = False) -> None:
        self._settings = settings
        self._log_summary = log_summary
        self._held_out_fraction = settings.valid if isinstance(settings.valid, float) else 0
        self._summarized_inputs: list[list[str]] = []

    def read_all_train(self) -> Iterator[Document]:
        """Yield the documents of `data.train` that are not held out, ignoring `data.most_documents`."""
        documents = self._read_inputs(self._settings.train)
        return compress(documents, self._shuffled_ranks >= 0) if self._held_out_fraction else documents

    def read_train(self) -> Iterator[Document]:
        sample_size = self._settings.most_documents
        if not sample_size:
            return self.read_all_train()
        is_sampled = (self._shuffled_ranks >= 0) & (self._shuffled_ranks < sample_size)
        return compress(self._read_inputs(self._settings.train), is_sampled)

    def read_augmented_train(self) -> Iterator[Document]:
        """Yield the documents of `read_train`, and the parts of them that `data.short_texts` adds."""
        fraction = self._settings.short_texts
        return add_short_texts(self.read_train(), fraction) if fraction else self.read_train()

    def read_valid(self) -> Iterator[Document]:
        if isinstance(self._settings.valid, list):
            return self._read_inputs(self._settings.valid)
        return compress(self._read_inputs(self._settings.train), self._shuffled_ranks < 0)

    def _read_inputs(self, inputs: list[DataInput]) -> Iterator[Document]:
        for data_input in inputs:
            if isinstance(data_input, InMemoryDocuments):
                yield from data_input.documents
        file_names = [data_input for data_input in inputs if isinstance(data_input, str)]
        entries = read_entries(file_names, ReadOptions(**self._settings.read_options), labelled=True)
        if file_names and self._log_summary and file_names not in self._summarized_inputs:
            self._summarized_inputs.append(file_names)
            entries = log_input_summary(entries)
        yield from (entry.document for entry in entries)

    @cached_property
    def _shuffled_ranks(self) -> np.ndarray:
        """Each `data.train` document's rank in a shuffled order: negative if held out, and last if unlabelled."""
        documents = self._read_inputs(self._settings.train)
        is_labelled = np.array([bool(document.keyphrases) for document in documents], bool)
        labelled_count = int(is_labelled.sum())
        held_out_count = max(1, round(self._held_out_fraction * labelled_count)) if self._held_out_fraction else 0
        if held_out_count and held_out_count >= labelled_count:
            raise InputError(
                f"data.valid={self._held_out_fraction} leaves none of the {labelled_count} labelled documents "
                "to train on."
            )
        ranks = np.full(len(is_labelled), labelled_count)
        ranks[is_labelled] = np.random.default_rng(_SPLIT_SEED).permutation(labelled_count) - held_out_count
        return ranks
