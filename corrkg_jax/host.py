"""All the generator's work on the host, as two functions of a batch: one before the model runs, and one after it.

Their arguments and results can be pickled, and nothing here imports JAX, so worker processes can run them.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corrkg_jax.models.keyword_classifier import KeywordClassifier
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.document import PreprocessedDocument, share_analyses
from corrkg_jax.preprocessing.required_tokens import collect_required_tokens
from corrkg_jax.preprocessing.span_table import EMPTY_SPAN_TABLE, align_spans
from corrkg_jax.preprocessing.windows import SourceWindow
from corrkg_jax.ranking.model_output import ModelOutput
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.types import Beam, Document, Prediction

_NO_SPANS = np.zeros(0, int)
_MAIN_PROCESS_CORE_COUNT = 2
"""One core feeds the accelerators, and one exchanges data with the workers."""
_MAX_DEFAULT_WORKERS = 16
_CPU_CORES_PER_WORKER = 8
_MIN_DEFAULT_WORKERS = 2
"""A single worker is no faster than the main process."""


def choose_worker_count(core_count: int, is_accelerated: bool) -> int:
    """Return the default number of workers for `core_count` cores, which also run a model that is not accelerated."""
    spare_count = core_count - _MAIN_PROCESS_CORE_COUNT if is_accelerated else core_count // _CPU_CORES_PER_WORKER
    return min(spare_count, _MAX_DEFAULT_WORKERS) if spare_count >= _MIN_DEFAULT_WORKERS else 0


class WindowInput(NamedTuple):
    token_ids: np.ndarray
    span_table: np.ndarray = EMPTY_SPAN_TABLE
    first_spans: np.ndarray = _NO_SPANS
    """The fields of `WindowSpans`. They are empty unless the span head is used."""
    required_token_ids: np.ndarray | None = None
    """None unless the search uses a shortlist."""


class WindowOutput(NamedTuple):
    hypotheses: list[tuple[list[int], bool]]
    """Each hypothesis's token ids, and whether it is truncated."""
    first_spans: np.ndarray
    phrase_logits: np.ndarray


class PreparedDocument(NamedTuple):
    preprocessed: PreprocessedDocument
    window_inputs: list[WindowInput]


class FinishedDocument(NamedTuple):
    document_index: int
    preprocessed: PreprocessedDocument
    window_outputs: list[WindowOutput]


class HostStages:
    """The stages of `pipeline`, and the keyword classifier that has `keyword_weights`, if they are not empty."""

    def __init__(self, pipeline: Pipeline, keyword_weights: Mapping[str, np.ndarray]) -> None:
        self._pipeline = pipeline
        self._keyword_weights = keyword_weights
        self._last_call: tuple[dict[str, Any], Pipeline] = {}, pipeline

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._pipeline, self._keyword_weights)

    def warm_up(self) -> None:
        """Load the data that scoring and ranking need. The generator calls this while the devices are busy."""
        self._pipeline.warm_up()
        _ = self._keyword_classifier

    def prepare_documents(self, documents: Sequence[Document]) -> list[PreparedDocument]:
        """Preprocess `documents`, and return the model's input for each of their windows."""
        return [
            PreparedDocument(document, [self._build_window_input(document, window) for window in document.windows])
            for document in self._pipeline.preprocess_batch(documents)
        ]

    def predict_documents(
        self, documents: Sequence[FinishedDocument], call_options: dict[str, Any]
    ) -> list[tuple[int, Prediction]]:
        """Return the index and the record of each of `documents`. `call_options` override the pipeline's settings."""
        last_options, pipeline = self._last_call
        if call_options != last_options:
            pipeline = self._pipeline.with_call_options(call_options)
            self._last_call = call_options, pipeline
        share_analyses(document.preprocessed for document in documents)
        outputs = map(self.build_model_output, documents)
        return [(index, pipeline.predict(document, beams, scores)) for index, document, beams, scores in outputs]

    def build_model_output(self, document: FinishedDocument) -> ModelOutput:
        """Convert the hypotheses to text, pool the span head's logits, and run the keyword classifier."""
        document_index, preprocessed, window_outputs = document
        beams = tuple(beam for index, output in enumerate(window_outputs) for beam in self._decode_beams(output, index))
        if not self._pipeline.uses_span_head:
            return ModelOutput(document_index, preprocessed, beams, None)
        classifier = self._keyword_classifier
        keyword_scores = preprocessed.run_analysis(classifier.score_keywords) if classifier and window_outputs else {}
        window_logits = [(output.first_spans, output.phrase_logits) for output in window_outputs]
        scores = DocumentScores.from_windows(preprocessed, window_logits, keyword_scores)
        return ModelOutput(document_index, preprocessed, beams, scores)

    def _build_window_input(self, document: PreprocessedDocument, window: SourceWindow) -> WindowInput:
        pipeline, required_ids = self._pipeline, None
        if pipeline.beam_count and pipeline.search_config.is_fast:
            separator = pipeline.text_format.phrase_separator
            required_ids = collect_required_tokens(pipeline.tokenizer, window.token_ids, separator)
        if not pipeline.uses_span_head:
            return WindowInput(window.token_ids, required_token_ids=required_ids)
        spans = align_spans(document.phrase_spans, window)
        return WindowInput(window.token_ids, spans.table, spans.first_spans, required_ids)

    def _decode_beams(self, output: WindowOutput, window_index: int) -> list[Beam]:
        if not output.hypotheses:
            return []
        token_id_lists, truncation_flags = zip(*output.hypotheses, strict=True)
        texts = self._pipeline.tokenizer.decode(token_id_lists)
        return [Beam(*fields, window_index) for fields in zip(texts, truncation_flags, strict=True)]

    @cached_property
    def _keyword_classifier(self) -> KeywordClassifier | None:
        return KeywordClassifier(self._keyword_weights) if self._keyword_weights else None
