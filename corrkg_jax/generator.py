"""The keyphrase generator: it loads a model, and then runs preprocess -> score -> rank -> select on each text."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, count
from pathlib import Path
from threading import Lock
from typing import Any, overload

import jax
import numpy as np

from corrkg_jax.chunks import iterate_chunks
from corrkg_jax.errors import InputError
from corrkg_jax.host import (
    FinishedDocument,
    HostStages,
    PreparedDocument,
    WindowInput,
    WindowOutput,
    choose_worker_count,
)
from corrkg_jax.inference.batching import Source
from corrkg_jax.inference.runners import Runners, check_search_limits, create_runners
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, compute_model_fingerprint, make_portable_name
from corrkg_jax.models.span_head import check_head_weights
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.text_batch import BATCH_DOCUMENT_COUNT, compute_document_weight, iterate_batches
from corrkg_jax.ranking.model_output import ModelOutput
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.ranking.stages import resolve_search_config
from corrkg_jax.runtime.compilation import check_not_forked, enable_compilation_cache
from corrkg_jax.types import (
    Beam,
    Document,
    Evidence,
    Keyphrase,
    Prediction,
    Text,
    collect_keyphrases,
    iterate_documents,
)
from corrkg_jax.workers import WorkerPool, close_at_exit, count_available_cores

_MIN_DOCUMENTS_TO_START_WORKERS = 512
"""Processing this many abstracts takes about as long as starting the workers."""


class KeyphraseGenerator:
    """Generates keyphrases with a fine-tuned BART, and with its span head and keyword classifier if it has them.

    Create one with `from_pretrained`. Threads can share it, and it pickles without its weights.

    Args:
        bundle: The loaded model.
        settings: The decoding and selection options.

    Raises:
        InputError: If `settings` exceed the model's limits, or its span head does not match its encoder.
    """

    def __init__(self, bundle: ModelBundle, settings: DecodeSettings | None = None) -> None:
        self.settings = settings or DecodeSettings()
        self.pipeline = Pipeline(bundle, self.settings)
        check_search_limits(bundle.config, self.pipeline.beam_count, self.settings.max_new_tokens)
        if self.pipeline.uses_span_head:
            check_head_weights(bundle.head_weights, bundle.config.hidden_size)
        self._host_stages = HostStages(self.pipeline, bundle.keyword_weights if self.pipeline.uses_span_head else {})
        self._worker_pool = WorkerPool(self._host_stages, partial(_choose_worker_count, self.settings))
        self._model_name: str | None = None
        # The runners replace the bundle on first use, which frees the host's copy of the weights.
        self._model: ModelBundle | Runners = bundle
        self._model_lock = Lock()

    @classmethod
    def from_pretrained(cls, name: str | Path = DEFAULT_MODEL, **options: Any) -> "KeyphraseGenerator":
        """Load a model, and enable JAX's persistent compilation cache.

        Args:
            name: "default" for the bundled model, or the directory or hub name of a fine-tuned BART or its adapter.
            **options: Fields of `DecodeSettings`, such as `top=5` or `fast=True`.

        Returns:
            The generator.

        Raises:
            InputError: If the model cannot be found or used, or an option is invalid.
        """
        settings = DecodeSettings(**options)
        enable_compilation_cache()
        bundle = ModelBundle.load(name, lambda model: resolve_search_config(model, settings).beam_count > 0)
        generator = cls(bundle, settings)
        generator._model_name = DEFAULT_MODEL if name == DEFAULT_MODEL else make_portable_name(str(name))
        return generator

    def __reduce__(self) -> tuple[Callable[..., "KeyphraseGenerator"], tuple[str, bytes]]:
        """Pickle the model's name and the settings, but not the weights."""
        if not self._model_name:
            raise InputError("Only a generator that from_pretrained created can be pickled.")
        options = self.settings.model_dump(exclude_unset=True, warnings=False)
        return _unpickle_generator, (self._model_name, pickle.dumps(options))

    @property
    def runners(self) -> Runners:
        """The model on the devices. It is built on first use."""
        check_not_forked()
        with self._model_lock:
            if isinstance(self._model, ModelBundle):
                search = self.pipeline.search_config
                self._model = create_runners(
                    self._model,
                    beam_count=search.beam_count,
                    fast=search.is_fast,
                    dtype=search.dtype,
                    max_new_tokens=search.max_new_tokens,
                    length_penalty=search.length_penalty,
                    batch_size=search.batch_size,
                    with_span_head=self.pipeline.uses_span_head,
                    phrase_separator=self.pipeline.text_format.phrase_separator,
                )
            return self._model

    @overload
    def generate(self, texts: Text, **options: Any) -> list[Keyphrase]: ...  # type: ignore[overload-overlap]

    @overload
    def generate(self, texts: Iterable[Text], **options: Any) -> list[list[Keyphrase]]: ...

    def generate(self, texts: Text | Iterable[Text], **options: Any) -> list[Keyphrase] | list[list[Keyphrase]]:
        """Generate the keyphrases of one text or of several. A text's warnings are issued as `UserWarning`.

        Args:
            texts: A string or `Document`, or an iterable of them. None and NaN are empty texts.
            **options: Selection settings for this call only, such as `top=3`.

        Returns:
            The text's keyphrases, best first, or one such list for each text.

        Raises:
            InputError: If a text or an option is invalid, or the model's scores are not finite.
            RuntimeError: If this process was forked after a model had run.
        """
        options = self.pipeline.validate_call_options(options) if options else {}
        return collect_keyphrases(
            texts, lambda documents: _restore_order(close_at_exit(self._run_pipeline(documents, options)))
        )

    def predict(self, texts: Iterable[Text], *, on_finished: Callable[[], None] | None = None) -> Iterator[Prediction]:
        """Stream full output records, reading a bounded number of texts ahead.

        Args:
            texts: Strings or `Document`s. The iterable may be infinite.
            on_finished: Called once for each text when it finishes, which may be out of order.

        Returns:
            An iterator over each text's `Prediction`, in input order.

        Raises:
            InputError: If a text is invalid, after the records of the texts before it, or if the model's scores are
                not finite.
            RuntimeError: If this process was forked after a model had run.
        """
        return _restore_order(self.predict_unordered(texts), on_finished)

    def predict_unordered(self, texts: Iterable[Text]) -> Iterator[tuple[int, Prediction]]:
        """Like `predict`, but yield each text's index and `Prediction` in completion order."""
        return close_at_exit(self._run_pipeline(texts, {}))

    def revote(self, document: Document, beams: Iterable[Beam], evidence: Evidence | None = None) -> Prediction:
        """Rank and select again from an earlier prediction's model outputs, without a search.

        Args:
            document: The document of the earlier prediction.
            beams: Its `beams`.
            evidence: Its `evidence`. If this is None and the span head ranks, the encoder runs to compute it.

        Returns:
            The prediction under this generator's settings.

        Raises:
            InputError: If the encoder runs and its scores are not finite.
        """
        if self.pipeline.uses_span_head and evidence is None:
            (output,) = self.compute_model_outputs([document], with_beams=False)
            return self.pipeline.predict(output.preprocessed, tuple(beams), output.scores)
        return self.pipeline.revote(document, tuple(beams), evidence)

    def compute_model_outputs(self, texts: Iterable[Text], with_beams: bool = True) -> Iterator[ModelOutput]:
        """Preprocess and score `texts`, and yield each one's output as soon as all its windows have finished.

        Without `with_beams`, the decoder does not run.
        """
        batches = map(self._host_stages.prepare_documents, iterate_batches(iterate_documents(texts)))
        finished_documents = self._run_model(chain.from_iterable(batches), self._host_stages.warm_up, with_beams)
        return map(self._host_stages.build_model_output, finished_documents)

    def _run_pipeline(self, texts: Iterable[Text], call_options: dict[str, Any]) -> Generator[tuple[int, Prediction]]:
        """Run the host's stages in this process, and in the workers once the input has proved large enough."""
        pool, uses_workers = self._worker_pool, False

        def read_batches() -> Iterator[list[Document]]:
            nonlocal uses_workers
            is_startup_accepted = pool.is_started or self.settings.workers is not None
            remaining_weight = BATCH_DOCUMENT_COUNT if is_startup_accepted else _MIN_DOCUMENTS_TO_START_WORKERS
            for batch in iterate_batches(iterate_documents(texts)):
                remaining_weight -= sum(map(compute_document_weight, batch))
                uses_workers = remaining_weight <= 0 and pool.start_workers()
                yield batch

        def warm_up() -> None:
            if not uses_workers:
                self._host_stages.warm_up()

        prepared_batches = pool.map_tasks(HostStages.prepare_documents, read_batches(), lambda: uses_workers)
        finished_batches = iterate_chunks(
            self._run_model(chain.from_iterable(prepared_batches), warm_up),
            # In this process, a document still has the analyses of its first batch, and need not wait for others.
            lambda: BATCH_DOCUMENT_COUNT if uses_workers else 1,
            lambda finished: compute_document_weight(finished.preprocessed.document),
        )
        predict_documents = partial(HostStages.predict_documents, call_options=call_options)
        for predictions in pool.map_tasks(predict_documents, finished_batches, lambda: uses_workers):
            yield from predictions

    def _run_model(
        self, documents: Iterable[PreparedDocument], warm_up: Callable[[], None], with_beams: bool = True
    ) -> Iterator[FinishedDocument]:
        """Yield each of `documents` as soon as all its windows have finished. `warm_up` overlaps with the devices."""
        runners = self.runners
        window_by_source: dict[int, tuple[int, PreparedDocument, int, dict[int, WindowOutput]]] = {}

        def iterate_sources() -> Iterator[Source]:
            source_indices = count()
            for document_index, document in enumerate(documents):
                output_by_window: dict[int, WindowOutput] = {}
                # Without windows, an empty source keeps the document in the stream.
                for window_index, window in enumerate(document.window_inputs or [WindowInput(np.empty(0, np.int32))]):
                    window_by_source[next(source_indices)] = document_index, document, window_index, output_by_window
                    yield Source(window.token_ids, window.span_table, window.required_token_ids)

        for source_index, output in runners.run_model(iterate_sources(), warm_up, with_beams):
            document_index, (preprocessed, inputs), window_index, output_by_window = window_by_source.pop(source_index)
            if inputs:
                output.check_finite(expects_hypotheses=bool(with_beams and runners.decoder))
                hypotheses = [(hypothesis.token_ids, hypothesis.is_truncated) for hypothesis in output.hypotheses]
                first_spans = inputs[window_index].first_spans
                logits = output.phrase_logits[: len(first_spans)]
                output_by_window[window_index] = WindowOutput(hypotheses, first_spans, logits)
            if len(output_by_window) == len(inputs):
                window_outputs = [output_by_window[index] for index in range(len(inputs))]
                yield FinishedDocument(document_index, preprocessed, window_outputs)


def _choose_worker_count(settings: DecodeSettings) -> int:
    if settings.workers is not None:
        return settings.workers
    return choose_worker_count(count_available_cores(), is_accelerated=jax.default_backend() != "cpu")


def _restore_order(
    indexed_predictions: Iterable[tuple[int, Prediction]], on_finished: Callable[[], None] | None = None
) -> Iterator[Prediction]:
    """Yield the predictions by ascending index, buffering those that arrive early."""
    buffered_predictions: dict[int, Prediction] = {}
    next_index = 0
    for index, prediction in indexed_predictions:
        buffered_predictions[index] = prediction
        if on_finished:
            on_finished()
        while next_index in buffered_predictions:
            yield buffered_predictions.pop(next_index)
            next_index += 1


def _unpickle_generator(model_name: str, pickled_options: bytes) -> KeyphraseGenerator:
    return _load_cached_generator(model_name, pickled_options, tuple(compute_model_fingerprint(model_name)))


@lru_cache(maxsize=1)
def _load_cached_generator(model_name: str, pickled_options: bytes, fingerprint: object) -> KeyphraseGenerator:
    """A worker unpickles the generator for every task, but loads the weights again only if `fingerprint` changes."""
    return KeyphraseGenerator.from_pretrained(model_name, **pickle.loads(pickled_options))
