"""Reuses the model outputs that an earlier run saved. Importing this module needs no JAX."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.saved_predictions import read_saved_beams
from corrkg_jax.models.checkpoint.metadata import load_model_description
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.text_batch import iterate_batches
from corrkg_jax.ranking.model_output import ModelOutput
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.types import Document


class CachedModelOutputs:
    """The outputs that `decode --hypotheses` wrote to `path` for `documents`, and a pipeline for their beam count."""

    def __init__(
        self, model_name: str | Path, settings: DecodeSettings, documents: Sequence[Document], path: Path
    ) -> None:
        self._model_name = model_name
        self._documents = documents
        description = load_model_description(model_name)
        self._saved_predictions, saved_beam_count = read_saved_beams(documents, path)
        self.pipeline = Pipeline(description, settings)
        if saved_beam_count and saved_beam_count != self.pipeline.beam_count:
            if settings.beams or not self.pipeline.uses_span_head:
                raise InputError(f"{path} was decoded with {saved_beam_count} beams. Give --beams {saved_beam_count}.")
            self.pipeline = Pipeline(description, settings.with_beams(saved_beam_count))

    def iterate_outputs(self, start_index: int = 0) -> Iterator[ModelOutput]:
        """Yield the outputs from `start_index` on, in input order.

        The model's weights are loaded only if the span head ranks and the file lacks its scores.
        """
        documents = self._documents[start_index:]
        saved_predictions = self._saved_predictions[start_index:]
        is_evidence_missing = any(saved.evidence is None for saved in saved_predictions)
        computed_scores = (
            self._compute_scores(documents) if self.pipeline.uses_span_head and is_evidence_missing else {}
        )
        preprocessed_documents = chain.from_iterable(map(self.pipeline.preprocess_batch, iterate_batches(documents)))
        for offset, (preprocessed, saved) in enumerate(zip(preprocessed_documents, saved_predictions, strict=True)):
            scores = computed_scores.get(offset)
            if scores is None and saved.evidence is not None:
                scores = DocumentScores.from_evidence(saved.evidence, preprocessed)
            yield ModelOutput(start_index + offset, preprocessed, saved.beams or (), scores)

    def _compute_scores(self, documents: Sequence[Document]) -> dict[int, DocumentScores | None]:
        from corrkg_jax.generator import KeyphraseGenerator

        generator = KeyphraseGenerator.from_pretrained(self._model_name, **dict(self.pipeline.settings))
        outputs = generator.compute_model_outputs(documents, with_beams=False)
        return {output.document_index: output.scores for output in outputs}
