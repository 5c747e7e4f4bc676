"""Resumable jobs that predict the keyphrases of input files, by decoding or by extraction."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corrkg_jax.io.readers import compute_input_digest, log_input_summary, read_entries
from corrkg_jax.io.records import InputEntry, InputName, OutputRecord
from corrkg_jax.io.resume_log import open_resume_log
from corrkg_jax.io.writers import TableLayout, serialize_prediction, write_predictions
from corrkg_jax.progress import track_progress
from corrkg_jax.ranking.settings import DecodeSettings, PhraseSettings
from corrkg_jax.types import Document, Prediction

if TYPE_CHECKING:
    from corrkg_jax.extraction.extractor import KeyphraseExtractor

logger = logging.getLogger(__name__)

_MAX_LOGGED_WARNINGS = 10


@dataclass(frozen=True)
class PredictionJob:
    """A prediction run over an input collection.

    Attributes:
        read_entries: Reads the input from its start. It is called several times.
        layout: The layout of a table output.
        identity: Everything besides the documents that determines the records. It is hashed into the resume log.
        predict: Maps the remaining documents and the completed count to predictions. It must consume each document
            before it yields that document's prediction, because the resume log fingerprints documents as they are read.
        include_hypotheses: Whether the records contain the beams.
    """

    read_entries: Callable[[], Iterable[InputEntry]]
    layout: TableLayout
    identity: object
    predict: Callable[[Iterator[Document], int], Iterable[Prediction]]
    include_hypotheses: bool = False

    def read_documents(self) -> Iterator[Document]:
        return (entry.document for entry in self.read_entries())

    def compute_records(self, documents: Iterator[Document], completed_count: int = 0) -> Iterator[OutputRecord]:
        """Yield the record of each of the remaining `documents`, and log the first `_MAX_LOGGED_WARNINGS` warnings."""
        if completed_count:
            logger.info(f"Continuing after {completed_count:,} documents.")
        warning_count = 0
        for prediction in self.predict(documents, completed_count):
            if prediction.warnings:
                warning_count += 1
                if warning_count <= _MAX_LOGGED_WARNINGS:
                    logger.warning(f"document {prediction.id!r}: {' '.join(prediction.warnings)}")
            yield serialize_prediction(prediction, include_hypotheses=self.include_hypotheses)
        if warning_count > _MAX_LOGGED_WARNINGS:
            logger.warning(f"{warning_count - _MAX_LOGGED_WARNINGS:,} more documents have warnings.")

    def run_resumably(self, output_path: Path) -> AbstractContextManager[Iterator[OutputRecord]]:
        """Return a context that completes the resume log of `output_path`, and then provides all records."""
        run_identity = self.identity, self.include_hypotheses
        return open_resume_log(output_path, run_identity, self.read_documents(), self.compute_records)

    def write_output(self, output_path: Path) -> None:
        with self.run_resumably(output_path) as records:
            write_predictions(output_path, records, self.read_entries(), self.layout)


def _build_settings_identity(settings: PhraseSettings) -> dict[str, Any]:
    """Return the settings in field order, without the values that cannot affect the records."""
    values = dict(settings)
    values.pop("workers", None)
    if settings.vocabulary is None:
        del values["vocabulary_language"]
    if "batch_size" in values:
        values["batch_size"] = None
    return values


def _compute_file_digests(*sources: object) -> list[str]:
    return [compute_input_digest(source) for source in sources if isinstance(source, Path)]


def create_decoding_job(
    model_name: str | Path,
    settings: DecodeSettings,
    read_input: Callable[[], Iterable[InputEntry]],
    reuse_path: Path | None = None,
    include_hypotheses: bool = False,
) -> PredictionJob:
    """Return a job that runs the model or, without importing JAX, ranks the model outputs saved in `reuse_path`."""
    from corrkg_jax.models.checkpoint.files import compute_model_fingerprint
    from corrkg_jax.models.checkpoint.metadata import load_model_description

    # This first pass over the input also reports a malformed record before the model is loaded.
    layout = TableLayout.from_entries(log_input_summary(read_input()))
    if (
        include_hypotheses
        and settings.fast
        and not (settings.beams or reuse_path)
        and load_model_description(model_name).has_decoder
    ):
        settings = settings.with_beams(settings.beam_count)

    def rank_saved_outputs(documents: Iterator[Document], completed_count: int) -> Iterator[Prediction]:
        from corrkg_jax.model_outputs import CachedModelOutputs

        assert reuse_path
        cache = CachedModelOutputs(model_name, settings, [entry.document for entry in read_input()], reuse_path)
        for _, output in zip(documents, cache.iterate_outputs(completed_count), strict=True):
            yield cache.pipeline.predict(output.preprocessed, output.beams, output.scores)

    def decode_documents(documents: Iterator[Document], completed_count: int) -> Iterator[Prediction]:
        from corrkg_jax.generator import KeyphraseGenerator

        generator = KeyphraseGenerator.from_pretrained(model_name, **dict(settings))
        with track_progress("Decoding", layout.document_count, completed_count) as progress_bar:
            yield from generator.predict(documents, on_finished=progress_bar.advance)

    file_digests = _compute_file_digests(settings.vocabulary, reuse_path)
    identity = compute_model_fingerprint(model_name), _build_settings_identity(settings), file_digests
    predict = rank_saved_outputs if reuse_path else decode_documents
    return PredictionJob(read_input, layout, identity, predict, include_hypotheses)


def decode_file(
    model_name: str | Path,
    settings: DecodeSettings,
    input_name: InputName,
    output_path: Path,
    reuse_path: Path | None,
    include_hypotheses: bool,
) -> None:
    """Decode the documents of `input_name` into `output_path`, continuing an interrupted attempt."""
    job = create_decoding_job(model_name, settings, partial(read_entries, [input_name]), reuse_path, include_hypotheses)
    job.write_output(output_path)


def create_extraction_job(
    extractor: "KeyphraseExtractor", entries: Sequence[InputEntry], source_paths: Iterable[Path | None]
) -> PredictionJob:
    """Return a job that runs `extractor`, which was built from `source_paths`: a vocabulary or a saved extractor.

    A document's phrases depend on the entire collection, so a resumed job recomputes and skips the completed ones.
    """
    all_documents = [entry.document for entry in entries]

    def extract_phrases(documents: Iterator[Document], completed_count: int) -> Iterator[Prediction]:
        predictions = islice(extractor.predict(all_documents), completed_count, None)
        return (prediction for _, prediction in zip(documents, predictions, strict=True))

    texts = [document.text for document in all_documents]
    identity = _build_settings_identity(extractor.settings), _compute_file_digests(*source_paths), texts
    layout = TableLayout.from_entries(entries, has_absent_column=False)
    return PredictionJob(lambda: entries, layout, identity, extract_phrases)
